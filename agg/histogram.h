// The lock-protected histogram: samples summed by stack in slices of time, coarser with age.
// Decay is a weighting of those slices when they are read, so the live view,
// the history and a whole-run report all come from the same numbers. Time is passed in.
// One thread adds samples; any thread may take a snapshot.
#pragma once

#include "agg/run_info.h"
#include "base/memory_budget.h"

struct histogram;
struct snapshot;

struct histogram_options {
    // It gets what others leave of this, for its samples and the queries on them. See prune.h.
    const struct memory_budget *budget; // nullptr for no limit.
    nanos keep;                         // The maximum age of a slice. 0 for none.
};

struct histogram *histogram_create(struct histogram_options options);
void histogram_destroy(struct histogram *histogram); // Accepts nullptr. Snapshots outlive it.

// Call it before the first sample, and again whenever something changes. Events keep their index.
void histogram_set_run_info(struct histogram *histogram, const struct run_info *run);

// Sets the start of the first slice. Otherwise that is the time of the first sample or close.
void histogram_begin(struct histogram *histogram, nanos time);

// Copies the sample into the open slice, and takes references to its objects.
// A sample more than a second past the start of that slice (two in a live run) closes it first.
void histogram_add_sample(struct histogram *histogram, const struct sample *sample);

struct histogram_scale {
    double period_factor, cpu_time_per_period; // Both apply to the period as it was added.
};

// Sets the period and CPU time of the event's samples in the open slice, except those of waits.
// `scales` has `cpu_count` elements. Samples on other CPUs are unchanged.
void histogram_scale_open_slice(struct histogram *histogram, event_index event,
                                const struct histogram_scale *scales, size_t cpu_count);

// Closes the open slice: every sample before `time` has been added. `counts` may be nullptr.
void histogram_close_slice(struct histogram *histogram, nanos time,
                           const struct interval_counts *counts);

// The closed slices, at a cost that does not depend on their size.
struct snapshot *histogram_take_snapshot(struct histogram *histogram);
