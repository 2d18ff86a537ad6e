// A library for LD_PRELOAD that opens a software event in place of `cycles`, so that the code for
// hardware counters runs on a machine without any. STAND_IN_EVENT is the software event's config.
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc uses a reserved name.
long syscall(long number, ...)
{
    va_list list;
    va_start(list, number);
    void *first = va_arg(list, void *);
    long rest[5];
    for (int i = 0; i < 5; i++)
        rest[i] = va_arg(list, long);
    va_end(list);

    struct perf_event_attr replacement;
    const struct perf_event_attr *attr = first;
    const char *config = getenv("STAND_IN_EVENT");
    if (number == SYS_perf_event_open && config && attr->type == PERF_TYPE_HARDWARE) {
        replacement = *attr;
        replacement.type = PERF_TYPE_SOFTWARE;
        replacement.config = strtoul(config, NULL, 10);
        replacement.precise_ip = 0;
        first = &replacement;
    }
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return next(number, first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}
