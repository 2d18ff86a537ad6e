// Without a capture, finds the running function from the registers of a sample that was taken in
// the evaluation loop. There, a register usually points at the current instruction.
#pragma once

#include "sampler/runtime/python/code.h"
#include "sampler/unwind/types.h"

// The zero value is empty.
struct python_leaf_finder {
    struct python_bytecode_range *ranges; // An stb_ds array of disjoint ranges, in ascending order.
    uint32_t miss_count;
};

void python_leaf_finder_clear(struct python_leaf_finder *finder);
size_t python_leaf_finder_get_size(const struct python_leaf_finder *finder);

// Returns nullptr unless the registers point into the bytecode of exactly one code object. `*line`
// is 0 if they do not show the instruction.
const struct python_code *python_leaf_finder_find_code(struct python_leaf_finder *finder,
                                                       struct python_code_cache *cache,
                                                       const struct unwind_input *input,
                                                       uint32_t *line);
