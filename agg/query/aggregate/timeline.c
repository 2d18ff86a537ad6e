#include "agg/query/aggregate/timeline.h"

#include "base/clock.h"

#include <math.h>

// The work of one incremental call, in slice items. Evaluating a filter multiplies an item's cost.
static constexpr size_t INCREMENT_COST = 150000;
static constexpr size_t FILTER_COST = 10;

struct timeline_slice_sums {
    struct span span;
    bool is_summed;
    identity filter_version;
    double period; // In the filter, and without idling.
    double all_period;
};

void timeline_cache_deinit(struct timeline_cache *cache)
{
    arrfree(cache->slices);
}

struct span span_get_step(struct span span, size_t index, size_t count)
{
    double length = (double)span_get_length(span) / (double)count;
    return (struct span){span.start + (nanos)(length * (double)index),
                         span.start + (nanos)(length * (double)(index + 1))};
}

nanos span_get_overlap(struct span first, struct span second)
{
    return MAX(MIN(first.end, second.end) - MAX(first.start, second.start), 0);
}

static struct timeline_slice_sums sum_slice(const struct profile *profile,
                                            struct filter_cache *filter, const struct slice *slice)
{
    struct timeline_slice_sums sums = {.span = slice->span, .is_summed = true};
    for (size_t i = 0; i < slice->item_count; i++) {
        struct slice_item item = slice->items[i];
        const struct snapshot_cell *cell = &profile->snapshot->cells[item.cell];
        if (cell->event != profile->scope.event)
            continue;
        sums.all_period += (double)slice_item_get_weight(item);
        if (snapshot_get_label(profile->snapshot, cell, LABEL_STATE).number != STATE_IDLE &&
            filter_cache_includes_cell(filter, item.cell))
            sums.period += (double)slice_item_get_weight(item);
    }
    return sums;
}

// Gives the cache an element for each of `slices`, with the cached sums where the span is the same.
static void align_cache(struct timeline_cache *cache, const struct slice **slices)
{
    AUTO_ARRAY struct timeline_slice_sums *old = cache->slices;
    cache->slices = nullptr;
    arrfit(cache->slices, arrlenu(slices));
    for (size_t i = 0, at = 0; i < arrlenu(slices); i++) {
        while (at < arrlenu(old) && old[at].span.end < slices[i]->span.end)
            at++;
        if (at < arrlenu(old) && memcmp(&old[at].span, &slices[i]->span, sizeof(struct span)) == 0)
            cache->slices[i] = old[at];
    }
}

static double get_rate(const struct event_info *event, const struct slice *slice,
                       const struct timeline_slice_sums *sums)
{
    double seconds = clock_seconds(slice_get_sampled_time(slice));
    double cpu_time = event->has_cpu_time ? sums->all_period : (double)slice->counts.cpu_time;
    double factor = event_get_cpu_factor(event, seconds, cpu_time, sums->all_period);
    return isnan(factor) ? sums->period / seconds : sums->period * factor;
}

struct timeline timeline_build(struct timeline_cache *cache, const struct profile *profile,
                               struct filter_cache *filter, identity filter_version,
                               bool is_incremental)
{
    const struct slice **slices = profile->snapshot->slices;
    align_cache(cache, slices);
    struct timeline timeline = {.is_complete = true};
    arrsetlen(timeline.points, arrlenu(slices));
    for (size_t i = arrlenu(slices), cost = 0; i--;) {
        struct timeline_slice_sums *sums = &cache->slices[i];
        bool is_stale = !sums->is_summed || sums->filter_version != filter_version;
        if (is_stale && is_incremental && cost > INCREMENT_COST) {
            timeline.is_complete = false;
        } else if (is_stale) {
            *sums = sum_slice(profile, filter, slices[i]);
            sums->filter_version = filter_version;
            cost += slices[i]->item_count * (filter->is_active ? FILTER_COST : 1);
        }
        timeline.points[i] = (struct timeline_point){
            slices[i]->span,
            1 - (double)slices[i]->counts.gap / (double)MAX(span_get_length(slices[i]->span), 1),
            sums->is_summed ? get_rate(profile_get_event(profile), slices[i], sums) : NAN};
    }
    return timeline;
}

void timeline_resample(const struct timeline *timeline, struct span span, double *steps,
                       size_t count)
{
    const struct timeline_point *points = timeline->points;
    for (size_t step = 0, first = 0; step < count; step++) {
        struct span part = span_get_step(span, step, count);
        while (first < arrlenu(points) && points[first].span.end <= part.start)
            first++;
        double sum = 0, covered = 0;
        for (size_t i = first; i < arrlenu(points) && points[i].span.start < part.end; i++) {
            double overlap = (double)span_get_overlap(points[i].span, part);
            overlap *= points[i].sampled_share;
            sum += overlap > 0 ? overlap * points[i].rate : 0;
            covered += overlap;
        }
        steps[step] = covered > 0 ? sum / covered : NAN;
    }
}
