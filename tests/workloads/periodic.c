// periodic PATTERN SECONDS: repeats a pattern that a profiler can mismeasure. Prints lines of a
// name and a value, ending with the CPU seconds of all its tasks as "total".
#include "clocks.h"

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define NOT_MERGED __attribute__((noinline))
#else
#define NOT_MERGED __attribute__((noipa))
#endif

static double end_time; // All times are milliseconds of CLOCK_MONOTONIC.
static cpu_set_t allowed_cpus;

static double read_time(void)
{
    return read_milliseconds(CLOCK_MONOTONIC);
}

static inline __attribute__((always_inline)) void spin_until(double time)
{
    while (read_time() < time)
        for (int i = 0; i < 2000; i++)
            __asm__ volatile("");
}

static void sleep_until(double time)
{
    long long nanoseconds = (long long)(time * 1e6);
    struct timespec deadline = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
}

// In each interval, runs from `start` to `stop`. The kernel's tick is at the start of an interval.
static void run_duty_cycle(long interval, double start, double stop)
{
    for (long base = (long)read_time() / interval * interval; read_time() < end_time;
         base += interval) {
        sleep_until((double)base + start);
        spin_until((double)base + stop);
    }
}

static void run_short_processes(void)
{
    while (read_time() < end_time) {
        if (fork() == 0) {
            spin_until(read_time() + 0.5);
            _exit(0);
        }
        wait(NULL);
        usleep(500);
    }
}

static inline __attribute__((always_inline)) void fault_page(char *page)
{
    *(volatile char *)page = 1;
    madvise(page, 1, MADV_DONTNEED);
}

static char *map_page(void)
{
    return mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// With page faults in place of cycles, the "slow" thread's CPU has a third of the other's speed.
static void *run_on_own_cpu(void *name)
{
    bool is_slow = strcmp(name, "slow") == 0;
    cpu_set_t cpus = {};
    for (int cpu = 0, index = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed_cpus) && index++ == is_slow)
            CPU_SET(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    prctl(PR_SET_NAME, name);
    for (char *page = map_page(); read_time() < end_time;) {
        fault_page(page);
        spin_until(read_time() + (is_slow ? 0.6 : 0.2));
    }
    printf("%s %f\n", (char *)name, read_milliseconds(CLOCK_THREAD_CPUTIME_ID) / 1000);
    return NULL;
}

static void run_at_two_speeds(void)
{
    static char names[][5] = {"fast", "slow"};
    pthread_t threads[2];
    sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, run_on_own_cpu, names[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

static NOT_MERGED void spin_first_half(double time)
{
    spin_until(time);
}

static NOT_MERGED void spin_second_half(double time)
{
    spin_until(time);
}

static void run_at_default_frequency(void)
{
    const double interval = 1000.0 / 499;
    for (long index = (long)(read_time() / interval); read_time() < end_time; index++) {
        spin_first_half(((double)index + 0.5) * interval);
        spin_second_half((double)(index + 1) * interval);
    }
}

// Each returns a value so that it does not end in a tail call.
static NOT_MERGED int wait_often(void)
{
    return usleep(50) + 1;
}

static NOT_MERGED int wait_rarely(void)
{
    return usleep(50) + 1;
}

static void run_loop_of_17_waits(void)
{
    for (long count = 0; read_time() < end_time; count++)
        (count % 17 ? wait_often : wait_rarely)();
}

static NOT_MERGED void fault_often(char *page)
{
    fault_page(page);
}

static NOT_MERGED void fault_rarely(char *page)
{
    fault_page(page);
}

static void run_loop_of_30_faults(void)
{
    long count = 0;
    for (char *page = map_page(); read_time() < end_time; count++) {
        (count % 30 ? fault_often : fault_rarely)(page);
        spin_until(read_time() + 0.04);
    }
    printf("faults %ld\n", count);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    const char *pattern = argv[1];
    end_time = read_time() + 1000 * strtod(argv[2], NULL);
    prctl(PR_SET_TIMERSLACK, 1);
    if (strcmp(pattern, "between-ticks") == 0)
        run_duty_cycle(1, 0.2, 0.6);
    else if (strcmp(pattern, "across-ticks") == 0)
        run_duty_cycle(1, 0.8, 1.2);
    else if (strcmp(pattern, "half-busy") == 0)
        run_duty_cycle(20, 0, 10);
    else if (strcmp(pattern, "short-lived") == 0)
        run_short_processes();
    else if (strcmp(pattern, "two-speeds") == 0)
        run_at_two_speeds();
    else if (strcmp(pattern, "halves") == 0)
        run_at_default_frequency();
    else if (strcmp(pattern, "waits") == 0)
        run_loop_of_17_waits();
    else if (strcmp(pattern, "faults") == 0)
        run_loop_of_30_faults();
    else
        return 2;
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    printf("total %f\n", read_milliseconds(CLOCK_PROCESS_CPUTIME_ID) / 1000 +
                             (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) +
                             (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e6);
}
