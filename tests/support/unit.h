// cmocka, with the headers that it needs before it, and seeded random numbers.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

// Declares a test. cmocka passes a state that few tests use.
#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_near(value, expected, tolerance)                                                    \
    do {                                                                                           \
        double actual_ = (value);                                                                  \
        if (!(actual_ >= (expected) - (tolerance) && actual_ <= (expected) + (tolerance)))         \
            fail_msg("%s is %g, not %g", #value, actual_, (double)(expected));                     \
    } while (0)

struct random {
    uint64_t state; // The seed.
};

// SplitMix64.
static inline uint64_t random_next(struct random *random)
{
    uint64_t value = random->state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

static inline uint32_t random_below(struct random *random, uint32_t limit)
{
    return (uint32_t)(random_next(random) % limit);
}
