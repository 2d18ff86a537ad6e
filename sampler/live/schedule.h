// Decides when the reader closes a slice, and when it drains the ring buffers in between.
#pragma once

#include "sampler/runtime/activity.h"

constexpr nanos SCHEDULE_NEVER = INT64_MAX;

// The maximum delay from a record's time until it is in its buffer. Older records can be sorted.
constexpr nanos SCHEDULE_RECORD_DELAY = MILLISECOND;

struct schedule {
    nanos start, end, refresh;
    nanos next_drain;
    nanos drain_interval;            // Grows while no process starts or maps a file.
    nanos runtime_end, new_code_end; // Until these, language runtimes keep that interval short.
    bool ignores_sideband;           // Sideband wakeups are disabled until the next drain.
};

struct schedule schedule_make(nanos start, nanos refresh, nanos duration);

// `slice_start` is that of the open slice.
nanos schedule_get_next_refresh(const struct schedule *schedule, nanos slice_start);
nanos schedule_get_slice_end(const struct schedule *schedule, nanos slice_start);
nanos schedule_get_wake_time(const struct schedule *schedule, nanos slice_start);

void schedule_handle_sideband(struct schedule *schedule, nanos now);
void schedule_handle_runtime(struct schedule *schedule, nanos now, enum runtime_activity activity);

// Unless `expects_new_processes`, the interval grows until drains happen only at slice ends.
void schedule_handle_drain(struct schedule *schedule, nanos now, bool expects_new_processes);
