// What the user should know about a run that goes on: a cause and, where there is one, a remedy.
// Any thread may post or read.
#pragma once

#include "base/types.h"

// If more topics are posted, the last notice counts the dropped ones.
constexpr int NOTICES_MAX = 64;

struct notice {
    uint64_t serial;   // Increases with each new or changed notice, from 1.
    char text[400];    // Clean text.
    bool is_transient; // It applies only while the program runs, and is not saved.
};

struct notices;

struct notices *notices_create(void);
void notices_destroy(struct notices *notices);

// A later notice on the same topic replaces the earlier one.
void notices_post(struct notices *notices, const char *topic, const char *format, ...)
    PRINTF_LIKE(3, 4);
void notices_mark_transient(struct notices *notices, const char *topic); // Once it is posted.
void notices_move_to_front(struct notices *notices, const char *topic);  // Likewise.
void notices_withdraw(struct notices *notices, const char *topic);

// Copies the notices in the order of their first posting, and returns their number.
size_t notices_read(struct notices *notices, struct notice out[NOTICES_MAX]);

struct json_t *notices_to_json(struct notices *notices); // An array of their texts, for a file.
