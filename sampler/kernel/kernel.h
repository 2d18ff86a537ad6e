// The interface to perf_event, sysfs and /proc/sys. Tests replace it to simulate other kernels and
// processors.
#pragma once

#include "base/procfs/system.h"

#include <linux/perf_event.h>

constexpr pid_t KERNEL_ALL_TASKS = -1;

// Of the fields that precede a sample's time, or that form another record's trailer, every live
// event has exactly these. A record's time can therefore be located without knowing its event.
constexpr uint64_t KERNEL_COMMON_SAMPLE_FIELDS =
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;

// The `pid` and `cpu` arguments of perf_event_open.
struct perf_target {
    pid_t task; // A thread, KERNEL_ALL_TASKS, or with `is_cgroup` a cgroup directory's descriptor.
    int cpu;
    bool is_cgroup;
};

// The calls fail as the system calls do. Descriptors and mappings are always real.
struct kernel_ops {
    const char *root; // The prefix of paths under /sys and /proc.
    int (*open_event)(const struct kernel_ops *kernel, const struct perf_event_attr *attr,
                      struct perf_target perf_target, int group_leader);
    int (*control)(const struct kernel_ops *kernel, int event, unsigned long request,
                   uintptr_t value);
    ssize_t (*read_event)(const struct kernel_ops *kernel, int event, uint64_t *words, size_t size);
    void *(*map_ring)(const struct kernel_ops *kernel, int event, size_t size);
    int (*open_tracefs)(const struct kernel_ops *kernel);
};

extern const struct kernel_ops kernel_real;

static inline bool kernel_control_event(const struct kernel_ops *kernel, int event,
                                        unsigned long request, uintptr_t value)
{
    return kernel->control(kernel, event, request, value) == 0;
}

constexpr uint64_t KERNEL_READ_TIMES =
    PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

// The layout for a read_format of KERNEL_READ_TIMES, with or without PERF_FORMAT_LOST.
struct kernel_reading {
    uint64_t count;
    nanos enabled, running;
    uint64_t lost;
};

struct kernel_reading kernel_read_event(const struct kernel_ops *kernel, int event); // Or zeros.

// kernel.perf_event_max_sample_rate, which the kernel lowers when interrupts are slow.
long kernel_read_rate_limit(const struct kernel_ops *kernel);

// An event that records nothing, and that any user who may sample can open.
struct perf_event_attr kernel_get_dummy_attr(void);

// procfs_read_text and procfs_list_directory below kernel->root. `format` is a string literal.
#define KERNEL_READ_FILE(kernel, format, ...)                                                      \
    procfs_read_text(AT_FDCWD, "%s" format, (kernel)->root __VA_OPT__(, ) __VA_ARGS__)
#define KERNEL_LIST_DIRECTORY(kernel, format, ...)                                                 \
    procfs_list_directory(AT_FDCWD, "%s" format, (kernel)->root __VA_OPT__(, ) __VA_ARGS__)
