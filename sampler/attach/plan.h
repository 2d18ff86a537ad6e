// Decides which channels to open, and at what rates.
#pragma once

#include "sampler/attach/channel.h"
#include "sampler/event_spec/attributes.h"
#include "sampler/target/target.h"

struct plan {
    struct attributes_context context;
    struct cpu_set cpus; // Where samples are taken.
};

[[nodiscard]] bool plan_init(struct plan *plan, const struct access *access,
                             const struct sampling_options *options,
                             const struct resolved_target *target, struct notices *notices,
                             struct error *error);

// Appends to `channels`, an stb_ds array, and describes the events in `run`. The channels borrow
// names from it. An event that falls back to cpu-clock is modified.
[[nodiscard]] bool plan_add_events(const struct plan *plan, struct event_spec *events,
                                   struct channel **channels, struct run_info *run,
                                   struct error *error);
void plan_add_waits(const struct plan *plan, event_index event, struct event_info *info,
                    struct channel **channels);
