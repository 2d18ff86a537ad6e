// Assertions on what the readers of profiles make of an input.
#pragma once

#include "tests/support/imported.h"

// `expected` is the first event as folded stacks.
void assert_bytes_read_as(const void *data, size_t size, const char *expected);
void assert_reads_as(const char *text, const char *expected);

void assert_bytes_rejected(const void *data, size_t size, const char *reason);
#define ASSERT_REJECTED(literal, reason) assert_bytes_rejected(literal, sizeof(literal) - 1, reason)

// Fails the test if `text` is rejected.
struct imported import_text(const char *text);

bool imported_has_notice(const struct imported *imported, const char *text);

// The Self percentage of the row that has `text` under the sort key `key`, or -1 without one.
double imported_get_self(const struct imported *imported, enum sort_key key, const char *text);
