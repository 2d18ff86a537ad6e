// Starts, stops and thins the off-CPU events: either those that the user named, or else one
// that is opened on demand during the run. Not thread-safe.
#pragma once

#include "sampler/attach/plan.h"
#include "sampler/attach/thinning.h"

// The caller sets the first three fields and zeroes the rest. It must not move afterwards.
struct off_cpu_controller {
    const struct plan *plan;
    struct attachment *main_attachment;
    event_index on_demand_index; // The first index after the named events.

    struct attachment on_demand;
    struct resolved_target on_demand_process;
    struct event_info on_demand_info;
    bool has_on_demand_event; // Once opened, it stays in the run's description.
    struct thinning thinning;
    uint64_t lost_stack_count, closed_lost_count;
};

void off_cpu_controller_deinit(struct off_cpu_controller *controller); // May be called twice.

static inline bool off_cpu_controller_is_watching(const struct off_cpu_controller *controller)
{
    return controller->on_demand.channels != nullptr;
}

void off_cpu_controller_start(struct off_cpu_controller *controller, nanos time); // Of the run.

// Start the waits of threads that are already blocked, and end all waits, at `time`.
void off_cpu_controller_adopt_waits(struct off_cpu_controller *controller, nanos time);
void off_cpu_controller_end_waits(struct off_cpu_controller *controller, nanos time);

// Replaces the on-demand event; `pid` is as for sampler_watch_waits. The caller has drained the
// buffers up to `time` and ended the old event's waits. Returns whether a new event was opened, in
// which case the caller publishes the description and then adopts the waits.
[[nodiscard]] bool off_cpu_controller_watch(struct off_cpu_controller *controller, pid_t pid,
                                            nanos time);

// A lost stack counts as an unsampled wait, not as a lost record: the wait's time is still known.
void off_cpu_controller_add_lost_stacks(struct off_cpu_controller *controller, uint64_t count);
uint64_t off_cpu_controller_read_lost_count(const struct off_cpu_controller *controller);

void off_cpu_controller_add_new_cpus(struct off_cpu_controller *controller);

// Call it after each drain. Returns whether the description changed.
[[nodiscard]] bool off_cpu_controller_thin_stacks(struct off_cpu_controller *controller, nanos now);

// Writes the on-demand event and the wait-stack period to `run`.
void off_cpu_controller_describe(const struct off_cpu_controller *controller, struct run_info *run);
