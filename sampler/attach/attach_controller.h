// Owns the run's main attachment, and reopens it when it misses tasks. Not thread-safe.
#pragma once

#include "sampler/attach/attachment.h"

// The caller sets up and opens `attachment`, and zeroes the rest.
struct attach_controller {
    struct attachment attachment;
    pid_t *exited_threads;    // stb_ds array: those that are not handled yet.
    size_t recent_exit_count; // Since the last attach_controller_update_target.
    bool has_handled_short_tasks;
    struct calibrator_timing *timings; // stb_ds array, which the caller consumes.
};

void attach_controller_deinit(struct attach_controller *controller); // May be called twice.

// As attachment_reopen.
[[nodiscard]] bool attach_controller_reopen(struct attach_controller *controller,
                                            bool on_whole_cpus, uint32_t max_frequency,
                                            struct error *error);

// Per-thread sampling misses short-lived tasks, since an inherited event starts a full period from
// its first sample, and the kernel detaches a thread that changes its credentials. The caller adds
// each EXIT record during a drain. Afterwards, on evidence of either case, the controller switches
// to whole CPUs or posts a notice that it cannot.
void attach_controller_add_exit(struct attach_controller *controller,
                                const struct perf_event_header *record);
void attach_controller_handle_exits(struct attach_controller *controller);

// Call it once a second. Attaches to the user's new processes, or to a recreated cgroup.
void attach_controller_update_target(struct attach_controller *controller);

// Appends the times since the previous call to `timings`. Replaces a cycle counter that does not
// run.
void attach_controller_measure_time(struct attach_controller *controller);
