// Names from targets are arbitrary bytes. Clean text is valid UTF-8 without terminal controls.
#pragma once

#include "base/types.h"

// Whether text_clean would leave `text` as it is.
bool text_is_clean(const char *text);

// A copy, to free, with each byte of a control character, a direction override or invalid UTF-8
// escaped as \xNN. Cleaning clean text changes nothing.
char *text_clean(const char *text);

// Decodes the character at `text`. Returns its length in bytes, or 0 if it is not valid UTF-8.
size_t text_decode(const char *text, uint32_t *code_point);

// Copies as many whole characters as fit, always with a NUL.
void text_copy(char *out, size_t size, const char *text);
#define TEXT_COPY(array, text) text_copy(array, sizeof(array), text)
