#include "agg/merge.h"

#include "agg/snapshot.h"
#include "base/id_table.h"
#include "base/sort.h"

#include <math.h>

// Keeps sums of times from overflowing, whatever wall times the files claim.
static constexpr nanos OFFSET_MAX = INT64_MAX / 8;

struct merge_input {
    const struct snapshot *snapshot;
    const struct run_info *merged;
    struct sample_task *tasks;
    int events[EVENTS_MAX]; // The index in the merged run, or -1 if that has EVENTS_MAX already.
    long double factors[EVENTS_MAX]; // Convert periods to the merged run's decimal places.
};

struct merge_slice {
    const struct merge_input *input;
    const struct slice *slice;
    struct interval_counts counts;
    struct span span; // In the merged run, and without the slice's own gap.
};

static const char *get_host_name(const struct run_info *run)
{
    return *run->host ? run->host : run->target;
}

static bool measures_cpu_time(const struct event_info *event)
{
    return event->has_cpu_time || value_type_equals(event->type, VALUE_TYPE_CPU_TIME);
}

static bool is_first_clock(const struct run_info *run, size_t event)
{
    size_t first = 0;
    while (first < run->event_count && !measures_cpu_time(&run->events[first]))
        first++;
    return first == event;
}

static bool is_same_event(const struct run_info *run, size_t index, const struct run_info *other,
                          size_t other_index)
{
    int clock_count = is_first_clock(run, index) + is_first_clock(other, other_index);
    if (clock_count == 2 || (clock_count && run->events[index].type.unit != UNIT_CYCLES))
        return clock_count == 2;
    return strcmp(run->events[index].name, other->events[other_index].name) == 0 &&
           value_type_equals(run->events[index].type, other->events[other_index].type);
}

static int merge_event(struct run_info *merged, const struct run_info *run, size_t run_event,
                       int leader)
{
    const struct event_info *event = &run->events[run_event];
    for (size_t i = 0; i < merged->event_count; i++) {
        struct event_info *existing = &merged->events[i];
        if (is_same_event(merged, i, run, run_event)) {
            if (existing->type.unit == UNIT_CYCLES && event->type.unit != UNIT_CYCLES) {
                existing->type = event->type;
                existing->period = event->period;
                memcpy(existing->name, event->name, sizeof event->name);
            }
            existing->has_cpu_time &= event->has_cpu_time;
            existing->has_stacks |= event->has_stacks;
            existing->is_partial |= event->is_partial;
            if (existing->frequency != event->frequency)
                existing->frequency = 0;
            return (int)i;
        }
    }
    if (merged->event_count == EVENTS_MAX)
        return -1;
    int index = (int)merged->event_count++;
    merged->events[index] = *event;
    merged->events[index].is_on_demand = false; // The runs' sampled intervals overlap.
    merged->events[index].only_pid = 0;
    merged->events[index].leader = (event_index)(leader < 0 ? index : leader);
    return index;
}

static void init_input(struct merge_input *run, const struct snapshot *snapshot,
                       struct run_info *merged)
{
    *run = (struct merge_input){
        .snapshot = snapshot,
        .merged = merged,
        .tasks = ALLOC_ARRAY(struct sample_task, snapshot->task_label_count),
    };
    for (label_set_id task = 0; task < snapshot->task_label_count; task++) {
        struct label_values *labels = &run->tasks[task].labels;
        *labels = label_set_unpack(snapshot->task_labels[task]);
        if (!label_values_get(labels, LABEL_HOST).text)
            label_values_set_text(labels, LABEL_HOST, get_host_name(&snapshot->run));
    }
    for (size_t i = 0; i < snapshot->run.event_count; i++) {
        const struct event_info *event = &snapshot->run.events[i];
        int leader = event->leader < i ? run->events[event->leader] : -1;
        run->events[i] = merge_event(merged, &snapshot->run, i, leader);
    }
}

// Gives each merged event the finest scale of its inputs at which its total does not overflow.
static void unify_decimal_places(struct merge_input *inputs, size_t count, struct run_info *merged)
{
    long double totals[EVENTS_MAX] = {};
    for (const struct merge_input *input = inputs; input < inputs + count; input++) {
        const struct snapshot *snapshot = input->snapshot;
        long double periods[EVENTS_MAX] = {};
        for (size_t i = 0; i < arrlenu(snapshot->slices); i++)
            for (size_t index = 0; index < snapshot->slices[i]->item_count; index++) {
                struct slice_item item = snapshot->slices[i]->items[index];
                periods[snapshot->cells[item.cell].event] += item.period;
            }
        for (size_t i = 0; i < snapshot->run.event_count; i++) {
            if (input->events[i] < 0)
                continue;
            uint16_t places = snapshot->run.events[i].decimal_places;
            struct event_info *event = &merged->events[input->events[i]];
            event->decimal_places = MAX(event->decimal_places, places);
            totals[input->events[i]] += periods[i] / powl(10, places);
        }
    }
    for (size_t i = 0; i < merged->event_count; i++)
        merged->events[i].decimal_places =
            event_limit_decimal_places(merged->events[i].decimal_places, totals[i]);
    for (struct merge_input *input = inputs; input < inputs + count; input++)
        for (size_t i = 0; i < input->snapshot->run.event_count; i++)
            if (input->events[i] >= 0)
                input->factors[i] = powl(10, merged->events[input->events[i]].decimal_places -
                                                 input->snapshot->run.events[i].decimal_places);
}

static bool shares_timeline(const struct run_info *run, const struct run_info *other)
{
    return run == other || (run->wall_offset && other->wall_offset && *run->host &&
                            strcmp(run->host, other->host) == 0);
}

// The start of runs[index], from the start of its timeline.
static nanos get_offset(struct snapshot *const *runs, size_t index)
{
    nanos start = snapshot_get_span(runs[index]).start + runs[index]->run.wall_offset, offset = 0;
    for (size_t i = 0; i < arrlenu(runs); i++)
        if (shares_timeline(&runs[index]->run, &runs[i]->run))
            offset =
                MAX(offset, start - (snapshot_get_span(runs[i]).start + runs[i]->run.wall_offset));
    return MIN(offset, OFFSET_MAX);
}

nanos merge_get_timeline_length(struct snapshot *const *runs, size_t index)
{
    nanos length = 0;
    for (size_t i = 0; i < arrlenu(runs); i++)
        if (shares_timeline(&runs[index]->run, &runs[i]->run))
            length = MAX(length, get_offset(runs, i) + span_get_length(snapshot_get_span(runs[i])));
    return length;
}

static void replay_slice(struct histogram *histogram, const struct merge_slice *source, nanos time)
{
    const struct merge_input *input = source->input;
    AUTO_ARRAY struct frame *frames = nullptr;
    for (size_t i = 0; i < source->slice->item_count; i++) {
        struct slice_item item = source->slice->items[i];
        struct sample sample = snapshot_expand_item(input->snapshot, item, &frames);
        if (input->events[sample.event] < 0)
            continue;
        sample.time = time;
        long double factor = input->factors[sample.event];
        sample.event = (event_index)input->events[sample.event];
        const struct event_info *event = &input->merged->events[sample.event];
        sample.period = event->type.unit == UNIT_CYCLES ? item.period : slice_item_get_weight(item);
        if (factor != 1)
            sample.period = (uint64_t)roundl((long double)sample.period * factor);
        sample.cpu_time = event->has_cpu_time ? item.cpu_time : 0;
        sample.task = &input->tasks[input->snapshot->cells[item.cell].task];
        histogram_add_sample(histogram, &sample);
    }
}

// Replays slices that together cover `span`, in equal steps, each in the step of its midpoint.
static void replay_span(struct histogram *histogram, const struct merge_slice *slices,
                        struct sort_item *order, size_t count, struct span span)
{
    nanos step = SECOND; // No slice can be split, so the longest one sets it.
    for (size_t i = 0; i < count; i++)
        step = MAX(step, span_get_length(slices[order[i].index].span));
    nanos last_step = MAX(span_get_length(span) - step / 2 - 1, 0) / step;
    for (size_t i = 0; i < count; i++)
        order[i].key =
            MIN((span_get_midpoint(slices[order[i].index].span) - span.start) / step, last_step);
    sort_by_key(order, count);
    for (nanos index = 0; index <= last_step; index++) {
        nanos start = span.start + index * step;
        struct interval_counts counts = {};
        for (; count && (nanos)order->key == index; order++, count--) {
            replay_slice(histogram, &slices[order->index], start);
            interval_counts_add(&counts, slices[order->index].counts);
        }
        counts.gap = 0;
        histogram_close_slice(histogram, index == last_step ? span.end : start + step, &counts);
    }
}

static void replay_slices(struct histogram *histogram, const struct merge_slice *slices,
                          nanos origin)
{
    AUTO_ARRAY struct sort_item *order = nullptr;
    for (uint32_t i = 0; i < arrlenu(slices); i++)
        arrput(order, ((struct sort_item){slices[i].span.start, i}));
    sort_by_key(order, arrlenu(order));
    histogram_begin(histogram, origin);
    struct span span = {origin, origin};
    for (size_t first = 0, end; first < arrlenu(order); first = end) {
        nanos start = slices[order[first].index].span.start;
        if (start > span.end)
            histogram_close_slice(histogram, start,
                                  &(struct interval_counts){.gap = start - span.end});
        span = (struct span){start, start};
        for (end = first; end < arrlenu(order) && slices[order[end].index].span.start <= span.end;
             end++)
            span.end = MAX(span.end, slices[order[end].index].span.end);
        replay_span(histogram, slices, order + first, end - first, span);
    }
}

static size_t count_hosts(struct snapshot *const *runs, uint32_t *cpu_count)
{
    struct identity_table hosts = {0};
    *cpu_count = 0;
    for (size_t i = 0; i < arrlenu(runs); i++) {
        uint32_t next_id = hosts.index.count;
        identity host = identity_of_text(get_host_name(&runs[i]->run));
        if (identity_table_intern(&hosts, host) == next_id)
            *cpu_count += runs[i]->run.cpu_count;
    }
    size_t host_count = hosts.index.count;
    identity_table_deinit(&hosts);
    return host_count;
}

// As in a perf.data file. The other runs' time must not be distributed over those cycles.
static bool has_unmeasured_cycles(const struct snapshot *run)
{
    bool has_cycles = false, has_time = false;
    for (size_t i = 0; i < run->run.event_count; i++)
        has_cycles |=
            run->run.events[i].type.unit == UNIT_CYCLES && !run->run.events[i].has_cpu_time;
    for (size_t i = 0; i < arrlenu(run->slices); i++)
        has_time |= run->slices[i]->counts.cpu_time > 0;
    return has_cycles && !has_time;
}

void merge_runs(struct histogram *histogram, struct snapshot *const *runs)
{
    size_t count = arrlenu(runs);
    struct run_info merged = runs[0]->run;
    merged.event_count = 0;
    merged.is_merged = true;
    merged.wall_offset -= get_offset(runs, 0);
    snprintf(merged.target, sizeof merged.target, "%zu profiles", count);
    size_t host_count = count_hosts(runs, &merged.cpu_count);
    if (host_count > 1)
        snprintf(merged.host, sizeof merged.host, "%zu hosts", host_count);

    nanos origin = snapshot_get_span(runs[0]).start;
    AUTO_FREE struct merge_input *inputs = ALLOC_BUFFER(struct merge_input, count);
    AUTO_ARRAY struct merge_slice *slices = nullptr;
    for (size_t i = 0; i < count; i++) {
        init_input(&inputs[i], runs[i], &merged);
        merged.is_system_wide &= runs[i]->run.is_system_wide;
        nanos shift = origin + get_offset(runs, i) - snapshot_get_span(runs[i]).start;
        for (size_t index = 0; index < arrlenu(runs[i]->slices); index++) {
            const struct slice *slice = runs[i]->slices[index];
            nanos start = slice->span.start + shift;
            arrput(slices, ((struct merge_slice){&inputs[i],
                                                 slice,
                                                 slice->counts,
                                                 {start, start + slice_get_sampled_time(slice)}}));
        }
    }
    unify_decimal_places(inputs, count, &merged);
    bool is_time_complete = true;
    for (size_t i = 0; i < count; i++)
        is_time_complete &= !has_unmeasured_cycles(runs[i]);
    for (size_t i = 0; i < arrlenu(slices) && !is_time_complete; i++)
        slices[i].counts.cpu_time = 0;
    histogram_set_run_info(histogram, &merged);
    replay_slices(histogram, slices, origin);
    for (size_t i = 0; i < count; i++)
        free(inputs[i].tasks);
}
