// Reads a register of the sampled thread.
#pragma once

#include "sampler/unwind/types.h"

// `index` is a DWARF number. Returns 0 if the sample lacks that register.
static inline uint64_t unwind_input_get_register(const struct unwind_input *input,
                                                 unwind_register index)
{
    const struct unwind_abi *abi = abi_find(input->machine, input->is_32_bit);
    if (!abi || !input->registers || index > abi->pc)
        return 0;
    uint64_t bit = abi_get_perf_bit(abi, index);
    return input->register_mask & bit
               ? input->registers[__builtin_popcountll(input->register_mask & (bit - 1))]
               : 0;
}
