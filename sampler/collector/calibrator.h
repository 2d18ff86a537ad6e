// Relates the periods of samples to measured time, for each event, CPU and slice.
#pragma once

#include "agg/histogram.h"

// What a source measured for one event on one CPU. Timings of the same slice are summed.
struct calibrator_timing {
    event_index event;
    cpu_index cpu;
    enum value_unit unit;   // Of the event's periods.
    nanos slice_length;     // The maximum of the busy time.
    nanos enabled, running; // They differ while the counter is multiplexed.
    nanos busy;             // Of all tasks that the event observes, unless a clock samples that.
    nanos fallback_busy;    // If not 0, replaces the sampled time of a CPU that was throttled.
};

// The zero value is empty.
struct calibrator {
    struct calibrator_account *accounts[EVENTS_MAX]; // stb_ds arrays, by CPU.
    bool is_throttled[CPUS_MAX];
};

void calibrator_deinit(struct calibrator *calibrator);
void calibrator_add_timing(struct calibrator *calibrator, const struct calibrator_timing *timing);

// The rest ignore a `cpu` of CPUS_MAX or more. Samples of idling are not added.
void calibrator_add_clock_sample(struct calibrator *calibrator, event_index event, cpu_index cpu,
                                 nanos period);
void calibrator_add_period(struct calibrator *calibrator, event_index event, cpu_index cpu,
                           uint64_t period, bool matches_filter);
void calibrator_mark_throttled(struct calibrator *calibrator, cpu_index cpu);

// The CPU time of `period` at the speed of the previous slice, or 0 unless the event counts cycles.
// It remains in effect only in a slice that the histogram closes by itself.
uint64_t calibrator_estimate_time(const struct calibrator *calibrator, event_index event,
                                  cpu_index cpu, uint64_t period);

// Scales the samples in the histogram's open slice. Returns the CPU
// time of the first cycles event's samples that matched the filter.
nanos calibrator_close_slice(struct calibrator *calibrator, struct histogram *histogram);
