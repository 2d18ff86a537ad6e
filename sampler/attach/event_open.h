// Opens channels for one thread or for whole CPUs, and redirects them to existing ring buffers.
#pragma once

#include "sampler/attach/channel.h"
#include "sampler/bpf/session.h"
#include "sampler/target/target_threads.h"

// Shared by all events of a run.
struct event_open_context {
    const struct access *access;
    struct ring_set *rings;
    struct notices *notices;
    struct bpf_session *bpf;
    struct collector *collector; // nullptr during the first open.
    size_t ring_pages;           // 0 for the default.
};

struct event_open_request {
    const struct event_open_context *context;
    const struct resolved_target *target;
    const struct target_thread *thread; // nullptr for whole CPUs.
    struct channel *channels;           // stb_ds array.
    const unsigned *period_indexes;     // By purpose: of the thinned channels to enable.
};

// Cumulative times at the last time_meter_read. `idle` is that of the whole CPU, or 0.
struct event_times {
    nanos enabled, running, idle;
    bool is_valid;
};

struct event_descriptor {
    int event;
    pid_t thread; // Or KERNEL_ALL_TASKS.
    cpu_index cpu;
    struct channel *channel;
    struct event_times times;
};

// Appends each event that it opens to the stb_ds array `descriptors`, even if it then fails.
[[nodiscard]] bool event_open_on_cpus(const struct event_open_request *request,
                                      const struct cpu_set *cpus,
                                      struct event_descriptor **descriptors, struct error *error);
