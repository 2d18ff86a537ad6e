// The folded stacks format.
#pragma once

#include "agg/query/call_tree/grouped.h"

#include <stdio.h>

struct import_lines;

[[nodiscard]] bool folded_read(struct import_lines *lines);

// Writes the profile's own event. It stops at a write error, for which the caller must check
// `stream`.
void folded_write(FILE *stream, const struct grouped_call_tree *commands);
