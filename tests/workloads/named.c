// Spins in a function whose name is given with -DHOT=NAME: for ever, or for argv[1] milliseconds of
// CPU. It makes the file $READY once it runs. With -DLIBRARY it has no main, and with -DCALLER
// nothing else.
#include <fcntl.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifndef HOT
#define HOT hot_function
#endif

unsigned named_entry(unsigned value);

#ifndef CALLER
static inline __attribute__((always_inline)) unsigned inlined_step(unsigned value)
{
    for (int i = 0; i < 1000000; i++)
        __asm__ volatile("" : "+r"(value));
    return value;
}

static __attribute__((noinline)) unsigned HOT(unsigned value)
{
    return inlined_step(value) + 1;
}

__attribute__((noinline)) unsigned named_entry(unsigned value)
{
    return HOT(value) + 1;
}
#endif

#ifndef LIBRARY
int main(int argc, char **argv)
{
    const char *ready = getenv("READY");
    if (ready)
        close(open(ready, O_WRONLY | O_CREAT, 0600));
    long limit = argc > 1 ? strtol(argv[1], NULL, 10) * (CLOCKS_PER_SEC / 1000) : -1;
    unsigned value = 0;
    while (limit < 0 || clock() < limit)
        value = named_entry(value);
    return value == 1;
}
#endif
