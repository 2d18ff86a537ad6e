#pragma once

// The function that the benchmark looks for on each screen. It spins for some microseconds.
__attribute__((noinline)) static void hot_spot(void)
{
    for (volatile int turn = 0; turn < 10000; turn++)
        continue;
}
