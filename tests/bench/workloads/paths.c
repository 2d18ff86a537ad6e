// paths COUNT|endless: spins under COUNT distinct stacks 14 deep, or under ever new ones 40 deep.
#include "tests/bench/workloads/hot_spot.h"

#include <stdint.h>
#include <stdlib.h>

enum { LEVELS = 12, ENDLESS_LEVELS = 38 }; // Between main and hot_spot.

static void left(uint64_t path, int levels);
static void right(uint64_t path, int levels);

__attribute__((always_inline)) static inline void descend(uint64_t path, int levels)
{
    if (!levels)
        hot_spot();
    else if (path & 1)
        left(path >> 1, levels - 1);
    else
        right(path >> 1, levels - 1);
}

__attribute__((noinline)) static void left(uint64_t path, int levels)
{
    descend(path, levels);
}

__attribute__((noinline)) static void right(uint64_t path, int levels)
{
    descend(path, levels);
}

int main(int count, char **arguments)
{
    uint64_t paths = count > 1 ? strtoull(arguments[1], NULL, 10) : 0;
    for (;;) {
        uint64_t path = (uint64_t)random() << 31 | (uint64_t)random();
        descend(paths ? path % paths : path, paths ? LEVELS : ENDLESS_LEVELS);
    }
}
