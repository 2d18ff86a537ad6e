// Decodes the tables that map a code object's bytecode to source lines.
#pragma once

#include "base/bytes.h"
#include "sampler/runtime/python/layout.h"

// It ends at the next range's `offset`.
struct python_line_range {
    uint32_t offset; // In the bytecode, in bytes.
    uint32_t line;   // 0 for instructions without one.
};

// Returns an stb_ds array in ascending order. Decoding stops at the first malformed entry.
[[nodiscard]] struct python_line_range *
python_line_table_decode(enum python_line_format format, struct bytes table, int32_t first_line);

// 0 if the instruction at `offset` has no line.
uint32_t python_line_table_find_line(const struct python_line_range *ranges, size_t range_count,
                                     uint32_t offset);
