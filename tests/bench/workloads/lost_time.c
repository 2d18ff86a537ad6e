// lost_time SECONDS: spins, and prints the percentage of that time for which it was kept from
// running. Summing the gaps between readings of the clock is far steadier than comparing rates of
// work on a shared machine. It misses only what an interrupt costs afterwards, in cold caches.
#include "tests/workloads/clocks.h"

#include <stdio.h>
#include <stdlib.h>

int main(int count, char **arguments)
{
    const double minimum_gap = 0.0005; // All times are in milliseconds.
    double duration = (count > 1 ? strtod(arguments[1], NULL) : 1) * 1000;
    double start = read_milliseconds(CLOCK_MONOTONIC), previous = start, lost = 0;
    while (previous - start < duration) {
        double now = read_milliseconds(CLOCK_MONOTONIC);
        if (now - previous > minimum_gap)
            lost += now - previous;
        previous = now;
    }
    printf("%.4f\n", 100 * lost / duration);
    return 0;
}
