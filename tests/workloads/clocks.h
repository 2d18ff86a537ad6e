// Clocks for workloads that consume or measure a known amount of time.
#pragma once

#include <time.h>

static inline double read_milliseconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

// Inlined, so that the time is the caller's self time.
static inline __attribute__((always_inline)) void consume_cpu(double milliseconds)
{
    double end = read_milliseconds(CLOCK_THREAD_CPUTIME_ID) + milliseconds;
    while (read_milliseconds(CLOCK_THREAD_CPUTIME_ID) < end)
        for (int i = 0; i < 1000000; i++)
            __asm__ volatile("");
}
