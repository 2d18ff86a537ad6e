// brief MICROSECONDS: consumes at least that much CPU time in brief_work, and prints the exact
// amount in milliseconds.
#include "clocks.h"

#include <stdio.h>
#include <stdlib.h>

static __attribute__((noinline)) void brief_work(double milliseconds)
{
    consume_cpu(milliseconds);
}

int main(int argc, char **argv)
{
    double milliseconds = argc == 2 ? strtod(argv[1], NULL) / 1000 : 0;
    double start = read_milliseconds(CLOCK_THREAD_CPUTIME_ID);
    brief_work(milliseconds);
    return printf("%f\n", read_milliseconds(CLOCK_THREAD_CPUTIME_ID) - start) < 0;
}
