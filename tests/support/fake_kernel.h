// A kernel_ops that simulates a configurable kernel and processor.
#pragma once

#include "sampler/kernel/access.h"
#include "sampler/ring/ring_merge.h"

struct fake_event {
    struct perf_event_attr attr; // The ENABLE and DISABLE ioctls update `disabled`.
    struct perf_target perf_target;
    int descriptor;
    int leader, output; // Descriptors, or -1.
    bool is_detached;
    nanos enabled, running; // Tests set these. Dummy events and cycle probes use the real clock.
    _Atomic uint64_t lost;  // A test sets it while the reader runs.
    struct ring ring;       // If it is mapped.
};

// Set the fields before the sampler starts.
struct fake_kernel {
    struct kernel_ops kernel;
    struct fake_kernel *self; // For the operations, whose argument is const.
    char *root;
    int version; // 418 for Linux 4.18.
    enum access_level allowed;
    int open_errno;     // For what is not allowed.
    int counter_errno;  // For hardware events, or 0 where there are counters.
    unsigned precision; // The maximum precise_ip.
    int raw_cpus;       // If not 0, raw events exist only on CPUs below this.
    bool must_exclude_guests;
    bool lacks_cgroup_controller;
    bool is_precise_only_on_cpus;   // As AMD IBS before Linux 6.2.
    uint64_t cycles_per_nanosecond; // Of a hardware event that does not sample.
    bool has_branch_records;
    size_t max_ring_bytes;     // 0 for no limit.
    struct fake_event *events; // All that were ever opened: an stb_ds array. An id is an index + 1.
};

// Linux 6.12 as root, on CPUs such as "0-3" with precise counters.
struct fake_kernel *fake_kernel_create(const char *cpus);
void fake_kernel_destroy(struct fake_kernel *fake);

// Writes a file under the fake root, such as "/proc/sys/kernel/perf_event_paranoid".
void fake_kernel_write(struct fake_kernel *fake, const char *path, const char *text);

// A PMU in sysfs with Intel's format. `cpus` may be nullptr.
void fake_kernel_add_pmu(struct fake_kernel *fake, const char *name, int type, const char *cpus);

// The latest enabled event of that kind that writes to a ring on that CPU, or nullptr.
struct fake_event *fake_kernel_find(struct fake_kernel *fake, uint32_t type, uint64_t config,
                                    int cpu);

// Writes a sample without a stack. False if the buffer is full.
bool fake_kernel_sample(struct fake_kernel *fake, const struct fake_event *event, nanos time,
                        uint64_t period);

// Writes any record to a ring, as the kernel would.
bool fake_ring_write(const struct ring *ring, const struct perf_event_header *record);
