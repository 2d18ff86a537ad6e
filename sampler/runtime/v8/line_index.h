// Finds the line of an offset in a script. V8 computes lines only for a stack trace or a debugger.
#pragma once

#include "sampler/runtime/v8/source.h"

// The zero value is empty. It takes slightly over a byte a line.
struct v8_line_index {
    uint8_t *lengths; // An stb_ds array of the ULEB128 length of each terminated line.
    // An stb_ds array. For every 64th line: its offset << 32 | its index in `lengths`.
    uint64_t *checkpoints;
};

struct v8_source_location {
    uint32_t line, column; // From 1. Both are 0 if the index is empty.
};

// Leaves `index` empty if the source cannot be read.
[[nodiscard]] bool v8_line_index_init(struct v8_line_index *index, const struct v8_source *source);
void v8_line_index_deinit(struct v8_line_index *index);
size_t v8_line_index_get_size(const struct v8_line_index *index);
struct v8_source_location v8_line_index_find(const struct v8_line_index *index, uint32_t offset);
