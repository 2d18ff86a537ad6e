// Resolves the target options to the tasks and CPUs to sample.
#pragma once

#include "sampler/collector/collector.h"
#include "sampler/kernel/access.h"
#include "sampler/options/sampling_options.h"
#include "sampler/target/process_table.h"
#include "sampler/target/target_cgroup.h"

enum target_kind : uint8_t {
    TARGET_MACHINE,       // Optionally restricted to some CPUs, a user or a cgroup.
    TARGET_TASKS,         // Running processes and threads.
    TARGET_COMMAND,       // A process that is waiting to exec.
    TARGET_OWN_PROCESSES, // Each of the user's processes, when whole CPUs are denied.
};

struct resolved_target {
    enum target_kind kind;
    char description[128];
    struct cpu_set cpus;
    pid_t *pids, *tids; // Sorted stb_ds arrays.
    bool descendants;
    bool by_user;
    uid_t user;
    struct target_cgroup cgroup;
    struct process_table_entry *processes; // The last scan of /proc, if one was needed.
};

// Call target_deinit even after a failure.
[[nodiscard]] bool target_resolve(struct resolved_target *target,
                                  const struct sampling_target *options,
                                  const struct access *access, struct notices *notices,
                                  struct error *error);
void target_init_process(struct resolved_target *target, pid_t pid);
void target_deinit(struct resolved_target *target); // Zeroes `target`, which may be zeroed.

// Call it when the run starts. Events that are opened on a command later must not wait for an exec.
static inline void target_mark_started(struct resolved_target *target)
{
    if (target->kind == TARGET_COMMAND)
        target->kind = TARGET_TASKS;
}

// The collector's filter for this target. It borrows from `target`.
struct task_filter target_get_filter(const struct resolved_target *target, bool may_be_cpu_wide);
