// Live sampling as a source: waits for records, drains the ring buffers and runs the controllers.
#pragma once

#include "sampler/live/live_events.h"
#include "sampler/live/schedule.h"
#include "sampler/ring/ring_loss.h"
#include "sampler/ring/ring_merge.h"
#include "sampler/source/source.h"
#include "sampler/target/exit_monitor.h"

constexpr pid_t LIVE_NO_REQUEST = INT32_MIN;

// Cumulative CPU times, whose differences are each slice's.
struct live_cpu_times {
    nanos process, reader;
};

struct live_source {
    struct source_driver source;
    const struct kernel_ops *kernel;
    const struct sampling_options *options;
    struct live_events events;
    struct ring_merge merge;
    struct ring_loss_counter losses;
    struct schedule schedule;
    struct exit_monitor target_monitor, command_monitor;
    struct live_cpu_times cpu_times;
    nanos last_check_time;

    // Any thread may set these flags, and then signals `requests`.
    struct wakeup requests;
    atomic_bool is_stopping;
    _Atomic pid_t requested_watch; // As for sampler_watch_waits, or LIVE_NO_REQUEST.
};

// For source_open. All arguments outlive the source.
struct live_source *live_source_create(const struct kernel_ops *kernel,
                                       const struct sampling_options *options,
                                       const struct sink *sink);

// Starts the run's clock. Call it after source_open, and then source_run on a new thread.
void live_source_begin(struct live_source *live);
