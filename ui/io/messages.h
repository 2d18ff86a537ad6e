// All that goes to standard error: errors, notices and a line of progress. One thread at a time.
#pragma once

#include "base/id_table.h"
#include "base/notices.h"

// The zero value is ready for use.
struct messages {
    struct identity_table notices_shown;
    bool progress_shown;
};

void messages_deinit(struct messages *messages);

// Prints "stacktop: " and one line of clean text.
void messages_print(struct messages *messages, const char *format, ...) PRINTF_LIKE(2, 3);

// Prints the notices that are new. One whose figures alone have changed is not.
void messages_show_notices(struct messages *messages, struct notices *notices);

// Replaces the line of progress, if standard error is a terminal and we are in its foreground.
void messages_show_progress(struct messages *messages, const char *format, ...) PRINTF_LIKE(2, 3);
void messages_clear_progress(struct messages *messages);
