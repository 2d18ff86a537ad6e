// The kernel's perf_event features and our permissions. Both are probed by opening events, because
// distributions give the same settings different meanings.
#pragma once

#include "base/error.h"
#include "sampler/kernel/cpu_set.h"

// Each level includes those before it.
enum access_level : uint8_t { ACCESS_NONE, ACCESS_USER_MODE, ACCESS_KERNEL_MODE, ACCESS_CPU_WIDE };

struct access {
    const struct kernel_ops *kernel;
    struct cpu_set online;
    enum access_level level;
    int open_errno; // From probing the next higher level.
    bool has_lost_counts, has_inherit_thread, has_weight_struct, has_ksymbol, has_cgroup_ids;
    bool has_exact_idle_time; // In /proc/stat. Otherwise the tick samples it.
    bool ignores_precision;   // The core PMU accepts any precise_ip, with no effect.
};

struct access access_probe(const struct kernel_ops *kernel);

// The target for test opens: all tasks if that is permitted, else the calling thread.
struct perf_target access_get_probe_target(const struct access *access, int cpu);

// Opens and closes the event on that target. Returns 0 or the errno.
int access_try_open(const struct access *access, struct perf_event_attr attr, int cpu);

// Why a level is denied, and the minimal remedy.
struct access_advice {
    char text[300];
};

struct access_advice access_get_advice(const struct access *access, enum access_level level);

// If `level` is denied, fails with "cannot `action`: advice".
[[nodiscard]] bool access_require(const struct access *access, enum access_level level,
                                  const char *action, struct error *error);

// Fails with an explanation of `open_errno`, which came from opening `name`.
bool access_fail_open(const struct kernel_ops *kernel, int open_errno, const char *name,
                      struct error *error);

// Raises the soft RLIMIT_NOFILE to the hard limit, and returns it.
size_t access_raise_file_limit(void);
