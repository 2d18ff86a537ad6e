// steady [MILLISECONDS]: spins in main -> outer_work -> inner_work, indefinitely or until the
// process has used that much CPU time.
#include "clocks.h"

#include <math.h>
#include <stdlib.h>

__attribute__((noinline)) static int inner_work(void)
{
    volatile int iteration = 0;
    while (iteration < 1000000)
        iteration++;
    return iteration;
}

__attribute__((noinline)) static int outer_work(void)
{
    return inner_work() + 1;
}

int main(int argc, char **argv)
{
    double limit = argc > 1 ? strtod(argv[1], NULL) : INFINITY;
    while (outer_work() && read_milliseconds(CLOCK_THREAD_CPUTIME_ID) < limit)
        continue;
    return 0;
}
