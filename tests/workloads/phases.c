// Uses 500 ms of CPU time in one thread, then as much in each of two threads on separate CPUs.
// Prints the percentage of its CPU time during which both threads ran, which depends on the load.
#include "clocks.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

static struct worker {
    _Alignas(128) atomic_long step_count;
    long overlapped_count; // Steps during which the other worker advanced.
} workers[2];

static __attribute__((noinline)) void serial(void)
{
    consume_cpu(500);
}

static void *parallel(void *argument)
{
    struct worker *self = argument, *other = &workers[self == workers];
    while (read_milliseconds(CLOCK_THREAD_CPUTIME_ID) < 500) {
        long other_count = other->step_count;
        for (int step = 0; step < 4; step++, self->step_count++)
            for (int i = 0; i < 20000; i++)
                __asm__ volatile("");
        self->overlapped_count += other->step_count != other_count ? 4 : 0;
    }
    return NULL;
}

int main(void)
{
    serial();
    cpu_set_t allowed, single;
    pthread_t threads[2];
    int count = 0;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE && count < 2; cpu++) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        CPU_ZERO(&single);
        CPU_SET(cpu, &single);
        pthread_create(&threads[count], NULL, parallel, &workers[count]);
        pthread_setaffinity_np(threads[count++], sizeof single, &single);
    }
    double percent = 0;
    while (count--) {
        pthread_join(threads[count], NULL);
        percent += 100.0 / 3 * workers[count].overlapped_count / workers[count].step_count;
    }
    return printf("%f\n", percent) < 0;
}
