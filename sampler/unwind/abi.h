// Register conventions for each architecture. Registers are identified by their DWARF numbers.
#pragma once

#include "base/types.h"

constexpr int UNWIND_REGISTER_COUNT = 33;

typedef uint8_t unwind_register;
typedef uint64_t unwind_register_set;

#define UNWIND_REGISTER_BIT(index) ((unwind_register_set)1 << (index))

struct unwind_abi {
    enum machine machine;
    uint8_t word_size;
    unwind_register sp, fp;
    unwind_register pc; // The highest number in use.
    // The one register besides `fp` that rules restore: the link register where there is one, or
    // else the base register, from which ld.so's lazy binder finds its frame.
    unwind_register extra;
    bool has_link_register;
    uint8_t perf_number[UNWIND_REGISTER_COUNT]; // Each register's bit in sample_regs_user.
};

// nullptr for an unsupported architecture.
const struct unwind_abi *abi_find(enum machine machine, bool is_32_bit);

// The bytes that a call instruction pushes.
static inline int32_t abi_get_pushed_size(const struct unwind_abi *abi)
{
    return abi->has_link_register ? 0 : abi->word_size;
}

static inline uint64_t abi_get_perf_bit(const struct unwind_abi *abi, unwind_register index)
{
    return (uint64_t)1 << abi->perf_number[index];
}
