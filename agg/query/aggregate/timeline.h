// Activity over time: one event's rate in each slice, within a scope's filters but not its window.
#pragma once

#include "agg/query/aggregate/profile.h"

struct timeline_point {
    struct span span;
    double sampled_share; // Of the span. The rest is a gap.
    double rate; // CPU%, or the period a second where that does not apply. NAN if not summed yet.
};

struct timeline {
    struct timeline_point *points; // stb_ds array, by slice.
    bool is_complete;
};

// The sums of each slice, for one event and one set of filters. The zero value is empty.
struct timeline_cache {
    struct timeline_slice_sums *slices; // stb_ds array.
};

void timeline_cache_deinit(struct timeline_cache *cache);

// Sums the slices that `cache` lacks, or has for another `filter_version`, newest first. With
// `is_incremental` it stops after a few milliseconds' work: older points of an incomplete timeline
// are NAN, or as they were before a pruning or new names, and the next call gets further.
struct timeline timeline_build(struct timeline_cache *cache, const struct profile *profile,
                               struct filter_cache *filter, identity filter_version,
                               bool is_incremental);

// Fills `count` equal steps of `span` with their average rates. Steps that were not sampled are
// NAN.
void timeline_resample(const struct timeline *timeline, struct span span, double *steps,
                       size_t count);

// The step at `index` of `count` equal ones.
struct span span_get_step(struct span span, size_t index, size_t count);
nanos span_get_overlap(struct span first, struct span second);
