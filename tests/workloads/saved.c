// Spends three quarters of its time under `big` and the rest under `small`, partly in an inlined
// function. Its argument is the CPU time to use, in milliseconds.
#include <stdlib.h>
#include <time.h>

static volatile unsigned long sum;

static inline __attribute__((always_inline)) void mix(unsigned long value)
{
    sum = sum * value % 1000003;
}

static __attribute__((noinline)) void leaf(unsigned long rounds)
{
    for (unsigned long i = 0; i < rounds; i++)
        mix(i);
}

static __attribute__((noinline)) void big(void)
{
    leaf(30000);
    sum++;
}

static __attribute__((noinline)) void small(void)
{
    leaf(10000);
    sum++;
}

int main(int count, char **arguments)
{
    long milliseconds = count > 1 ? strtol(arguments[1], NULL, 10) : 1000;
    while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000)) {
        big();
        small();
    }
    return 0;
}
