// Sets up a live run from the options, and owns its events, ring buffers and controllers.
#pragma once

#include "sampler/attach/off_cpu_controller.h"
#include "sampler/attach/rate_controller.h"
#include "sampler/event_spec/event_parser.h"

// Its members point to one another, so it must not move. Not thread-safe.
struct live_events {
    struct access access;
    struct event_spec_list specs;
    struct resolved_target target;
    struct plan plan;
    struct ring_set rings;
    struct bpf_session bpf;
    struct event_open_context context;
    struct attach_controller attach;
    struct rate_controller rate;
    struct off_cpu_controller off_cpu;
    struct thinning occurrences;
    uint64_t lost_occurrence_count;
};

// `events` is zeroed. Describes the run in `run`, which outlives it. Call live_events_deinit even
// after a failure.
[[nodiscard]] bool live_events_open(struct live_events *events, const struct kernel_ops *kernel,
                                    const struct sampling_options *options, struct notices *notices,
                                    struct run_info *run, struct error *error);
void live_events_close(struct live_events *events); // Releases only the kernel's resources.
void live_events_deinit(struct live_events *events);

struct task_filter live_events_get_filter(const struct live_events *events);

// Updates the parts of `run` that the controllers can change.
void live_events_describe(const struct live_events *events, struct run_info *run);

// Call it after each drain. Returns whether the description changed.
[[nodiscard]] bool live_events_apply_thinning(struct live_events *events, nanos now);

// If the BPF program was loaded since the last call, attaches it to the events.
void live_events_attach_bpf(struct live_events *events);

// Handles CPU hotplug. If the set of online CPUs changed, updates the topology in `run` and
// returns true.
[[nodiscard]] bool live_events_update_cpus(struct live_events *events, struct run_info *run);
