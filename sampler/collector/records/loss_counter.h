// Counts lost records and throttled time. The zero value is empty.
#pragma once

#include "agg/run_info.h"
#include "sampler/collector/records/sideband.h"

struct loss_counter {
    uint64_t lost; // These two since loss_counter_flush.
    nanos throttled;
    uint64_t unsummarized;           // Lost records that no summary record has included yet.
    struct loss_throttle *throttles; // stb_ds array: those still in effect.
};

// `header` is of type LOST, LOST_SAMPLES, THROTTLE or UNTHROTTLE.
void loss_counter_handle_record(struct loss_counter *losses, const struct perf_event_header *header,
                                const struct sideband_record *record, nanos time);

// Adds the losses and throttled time since the last call, up to `time`, to `counts`.
void loss_counter_flush(struct loss_counter *losses, nanos time, struct interval_counts *counts);
void loss_counter_deinit(struct loss_counter *losses);
