// Source position tables, which map offsets in machine code or bytecode to offsets in scripts.
#pragma once

#include "sampler/runtime/v8/heap.h"

// Each member is V8's value plus one, so the zero value is an unknown position.
struct v8_position {
    uint32_t script_offset;
    uint32_t inlining_id; // 0 in the outermost function.
};

constexpr uint32_t V8_INLINING_ID_MAX = 4095;

// From the bits of V8's SourcePosition.
struct v8_position v8_position_decode(uint64_t bits);

// The zero value is empty.
struct v8_position_table {
    uint64_t *entries; // A sorted stb_ds array of packed code offsets and positions.
};

// The table is empty if `encoded` is malformed. Code from `end_offset` on has no position.
void v8_position_table_init(struct v8_position_table *table, struct bytes encoded,
                            enum v8_position_encoding encoding, uint32_t end_offset);
// The same from the byte array at `pointer`, and from the table of a BytecodeArray.
void v8_position_table_read(struct v8_position_table *table, struct v8_heap *heap, v8_value pointer,
                            uint32_t end_offset);
void v8_position_table_read_bytecode(struct v8_position_table *table, struct v8_heap *heap,
                                     const struct v8_object *bytecode);
void v8_position_table_deinit(struct v8_position_table *table);
size_t v8_position_table_get_size(const struct v8_position_table *table);

// `code_offset` must not decrease. If it or `position` is out of range, the result is false and the
// table must be discarded.
[[nodiscard]] bool v8_position_table_append(struct v8_position_table *table, int64_t code_offset,
                                            struct v8_position position);

// The position of the last entry at or before `code_offset`. A function's entry is at -1.
struct v8_position v8_position_table_find(const struct v8_position_table *table,
                                          int32_t code_offset);

// Converts a table for `bytecode` into one for its Sparkplug code. `code_sizes` has the ULEB128
// size of the prologue and of each bytecode's machine code. `bytecode_sizes` has each opcode's size
// at each of the three operand scales. The table becomes empty if they do not correspond.
void v8_position_table_convert_to_baseline(struct v8_position_table *table, struct bytes bytecode,
                                           struct bytes code_sizes, struct bytes bytecode_sizes);
