// Set-up errors: one line that gives the cause and the remedy. Only ui/ prints them.
#pragma once

#include "base/types.h"

// The values are the exit statuses.
enum error_kind : uint8_t { ERROR_NONE = 0, ERROR_FAILED = 1, ERROR_USAGE = 2 };

struct error {
    enum error_kind kind;
    char message[512];
};

// Both return false, so that a caller can write `return error_fail(...)`. "%m" gives errno's text.
bool error_fail(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
bool error_usage(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
