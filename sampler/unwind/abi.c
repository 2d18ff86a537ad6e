#include "sampler/unwind/abi.h"

static const struct unwind_abi x86_64 = {
    .machine = MACHINE_X86_64,
    .word_size = 8,
    .sp = 7,
    .fp = 6,
    .pc = 16,
    .extra = 3,
    .perf_number = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
};

static const struct unwind_abi x86_32 = {
    .machine = MACHINE_I386,
    .word_size = 4,
    .sp = 4,
    .fp = 5,
    .pc = 8,
    .extra = 3,
    .perf_number = {0, 2, 3, 1, 7, 6, 4, 5, 8},
};

static const struct unwind_abi aarch64 = {
    .machine = MACHINE_AARCH64,
    .word_size = 8,
    .sp = 31,
    .fp = 29,
    .pc = 32,
    .extra = 30,
    .has_link_register = true,
    .perf_number = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                    17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
};

const struct unwind_abi *abi_find(enum machine machine, bool is_32_bit)
{
    switch (machine) {
    case MACHINE_X86_64:
        return is_32_bit ? &x86_32 : &x86_64;
    case MACHINE_I386:
        return &x86_32;
    case MACHINE_AARCH64:
        return is_32_bit ? nullptr : &aarch64;
    default:
        return nullptr;
    }
}
