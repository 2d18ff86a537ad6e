#pragma once

#include "base/types.h"

#include <time.h>

static inline nanos clock_read(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

// The clock of every live sample.
static inline nanos clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

static inline struct timespec clock_timespec(nanos time)
{
    return (struct timespec){.tv_sec = time / SECOND, .tv_nsec = time % SECOND};
}

static inline double clock_seconds(nanos time)
{
    return (double)time / (double)SECOND;
}
