// The sums of one time interval, by cell. A slice is an immutable shared block.
#pragma once

#include "agg/run_info.h"

#include <stdckdint.h>

typedef uint32_t cell_id;

struct span {
    nanos start, end;
};

// A cell has several items in a slice only where `count` would overflow.
struct slice_item {
    cell_id cell;
    uint32_t count;
    uint64_t period;
    uint64_t cpu_time; // As in struct sample.
};

struct slice {
    struct span span;
    struct interval_counts counts;
    size_t item_count;
    struct slice_item items[] COUNTED_BY(item_count);
};

// What shares are computed from: cycles on cores of different speed are not comparable.
static inline uint64_t slice_item_get_weight(struct slice_item item)
{
    return item.cpu_time ?: item.period;
}

static inline nanos span_get_length(struct span span)
{
    return span.end - span.start;
}

static inline nanos span_get_midpoint(struct span span)
{
    return span.start + span_get_length(span) / 2;
}

static inline nanos slice_get_sampled_time(const struct slice *slice)
{
    return span_get_length(slice->span) - slice->counts.gap;
}

// The sums saturate, since their terms may come from a file.
static inline uint64_t slice_add_totals(uint64_t first, uint64_t second)
{
    uint64_t sum;
    return ckd_add(&sum, first, second) ? UINT64_MAX : sum;
}

static inline nanos slice_add_durations(nanos first, nanos second)
{
    nanos sum;
    return !ckd_add(&sum, first, second) ? sum : second < 0 ? INT64_MIN : INT64_MAX;
}

static inline void interval_counts_add(struct interval_counts *sum, struct interval_counts addend)
{
    sum->lost = slice_add_totals(sum->lost, addend.lost);
    sum->throttled = slice_add_durations(sum->throttled, addend.throttled);
    sum->cpu_time = slice_add_durations(sum->cpu_time, addend.cpu_time);
    sum->own_cpu_time = slice_add_durations(sum->own_cpu_time, addend.own_cpu_time);
    sum->watched = slice_add_durations(sum->watched, addend.watched);
    sum->gap = slice_add_durations(sum->gap, addend.gap);
}
