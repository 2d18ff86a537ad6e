// Live sampling: opens the events, and runs the reader thread that feeds the sink.
#pragma once

#include "agg/sink.h"
#include "sampler/kernel/kernel.h"
#include "sampler/options/sampling_options.h"

struct sampler;

// Both return once the events are open. The arguments outlive the sampler.
struct sampler *sampler_start(const struct sampling_options *options, const struct sink *sink,
                              struct error *error);
struct sampler *sampler_start_with_kernel(const struct kernel_ops *kernel,
                                          const struct sampling_options *options,
                                          const struct sink *sink, struct error *error);

// Drains the ring buffers, ends the run and frees `sampler`, which may be nullptr.
void sampler_stop(struct sampler *sampler);

// Requests off-CPU time for process `pid` (0: for none, -1: for the whole target). The event
// "off-cpu" then appears in the run's description, or a notice gives the cause. Does not block.
void sampler_watch_waits(struct sampler *sampler, pid_t pid);
