// duty_cycle PATTERN SECONDS: alternates between running and sleeping, then prints the CPU% that
// the scheduler measured for it and its children.
#include "tests/workloads/clocks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

// Times are in scheduler ticks. A tick occurs at each multiple of its period on CLOCK_MONOTONIC.
static const struct pattern {
    const char *name;
    double period, phase, busy_time;
    bool runs_in_child;
} patterns[] = {
    {"between_ticks", 1, 0.2, 0.4, false},
    {"across_ticks", 1, 0.8, 0.4, false},
    {"half_busy", 5.3, 0, 2.65, false},
    {"short_lived", 2.3, 0, 0.3, true},
};

static void sleep_until(double milliseconds)
{
    long long nanoseconds = (long long)(milliseconds * 1e6);
    struct timespec time = {nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr);
}

// An emulator counts each nop as time, but generates no code for it.
[[gnu::noinline]] static void spin_for(double milliseconds)
{
    double end = read_milliseconds(CLOCK_MONOTONIC) + milliseconds;
    while (read_milliseconds(CLOCK_MONOTONIC) < end)
        for (int i = 0; i < 50; i++)
            __asm__ volatile(".rept 200; nop; .endr");
}

static void spin_in_child(double milliseconds)
{
    pid_t child = fork();
    if (child == 0) {
        spin_for(milliseconds);
        _exit(0);
    }
    if (child < 0 || waitpid(child, nullptr, 0) < 0)
        exit(1);
}

static double read_cpu_milliseconds(void)
{
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    return read_milliseconds(CLOCK_PROCESS_CPUTIME_ID) +
           (double)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) * 1e3 +
           (double)(children.ru_utime.tv_usec + children.ru_stime.tv_usec) / 1e3;
}

// Returns the CPU% over the run.
static double run_pattern(const struct pattern *pattern, double milliseconds)
{
    struct timespec resolution;
    clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
    double tick = (double)resolution.tv_nsec / 1e6, period = pattern->period * tick;
    double start = read_milliseconds(CLOCK_MONOTONIC), start_cpu = read_cpu_milliseconds();
    double now = start;
    while (now < start + milliseconds) {
        double phase = pattern->phase * tick;
        long long next_index = (long long)((now - phase) / period) + 1;
        sleep_until((double)next_index * period + phase);
        (pattern->runs_in_child ? spin_in_child : spin_for)(pattern->busy_time * tick);
        now = read_milliseconds(CLOCK_MONOTONIC);
    }
    return 100 * (read_cpu_milliseconds() - start_cpu) / (now - start);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_TIMERSLACK, 1);
    for (size_t i = 0; argc == 3 && i < sizeof patterns / sizeof *patterns; i++)
        if (strcmp(argv[1], patterns[i].name) == 0)
            return printf("%.2f\n", run_pattern(&patterns[i], strtod(argv[2], nullptr) * 1e3)) < 0;
    return 2;
}
