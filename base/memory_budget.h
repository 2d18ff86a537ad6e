// The memory that the symbol tables and the histogram share. The tables have a cap of their own and
// record what they use, and the histogram gets the remainder.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

struct memory_budget {
    size_t size;
    atomic_size_t used;
};
