// Converts V8's UTF-16 text.
#pragma once

#include <stddef.h>
#include <uchar.h>

// Writes as many whole characters as fit in `size` bytes (at least 1), in UTF-8 with a NUL. An
// unpaired surrogate or a NUL becomes U+FFFD.
void v8_utf16_convert(const char16_t *units, size_t count, char *out, size_t size);
