#include "agg/query/aggregate/profile.h"

#include "base/clock.h"

#include <math.h>

// Older slices would add under 0.4%. Leaving them out of the time as well keeps rates exact.
static constexpr int HALF_LIVES_IN_WINDOW = 8;
static constexpr size_t PREFETCH_DISTANCE = 12;
static constexpr nanos OWN_CPU_WINDOW = 3 * SECOND;

static void select_slices(struct profile *profile)
{
    struct window window = profile->scope.window;
    const struct slice **slices = profile->snapshot->slices;
    struct slice_range *range = &profile->slices;
    *range = window_find_slices(window, profile->snapshot);
    if (!range->end)
        return;
    nanos end = slices[range->end - 1]->span.end;
    while (window.half_life && range->first < range->end &&
           (end - slices[range->first]->span.end) / HALF_LIVES_IN_WINDOW >= window.half_life)
        range->first++;
    profile->summary.span =
        (struct span){range->first < range->end ? slices[range->first]->span.start : end, end};
}

static double get_decay_weight(const struct profile *profile, const struct slice *slice)
{
    nanos half_life = profile->scope.window.half_life;
    struct span newest = profile->snapshot->slices[profile->slices.end - 1]->span;
    nanos age = span_get_midpoint(newest) - span_get_midpoint(slice->span);
    return half_life ? exp2(-(double)age / (double)half_life) : 1;
}

// Sets each event's index in the summary's members, or GROUP_MAX, in `member_by_event`.
static void select_members(struct profile *profile, uint8_t member_by_event[UINT8_MAX + 1])
{
    struct profile_summary *summary = &profile->summary;
    const struct run_info *run = summary->run;
    event_index own = profile->scope.event;
    memset(member_by_event, GROUP_MAX, UINT8_MAX + 1);
    member_by_event[own] = 0;
    summary->members[summary->member_count++] = own;
    for (size_t event = 0; event < run->event_count && summary->member_count < GROUP_MAX; event++) {
        if (event == own || run->events[event].leader != run->events[own].leader)
            continue;
        member_by_event[event] = (uint8_t)summary->member_count;
        summary->members[summary->member_count++] = (event_index)event;
    }
}

// Makes an entry of each cell in the window.
static void sum_window(struct profile *profile)
{
    const struct snapshot *snapshot = profile->snapshot;
    size_t item_count = 0;
    for (size_t i = profile->slices.first; i < profile->slices.end; i++)
        item_count += snapshot->slices[i]->item_count;
    profile->entries = ALLOC_TABLE(struct profile_entry, MIN(item_count, snapshot->cell_count));
    profile->entry_by_cell = ALLOC_ZEROED_TABLE(uint32_t, snapshot->cell_count);

    for (size_t i = profile->slices.first; i < profile->slices.end; i++) {
        const struct slice *slice = snapshot->slices[i];
        double weight = get_decay_weight(profile, slice);
        for (const struct slice_item *item = slice->items; item < slice->items + slice->item_count;
             item++) {
            if (item + 2 * PREFETCH_DISTANCE < slice->items + slice->item_count) {
                __builtin_prefetch(&profile->entry_by_cell[item[2 * PREFETCH_DISTANCE].cell]);
                uint32_t later = profile->entry_by_cell[item[PREFETCH_DISTANCE].cell];
                __builtin_prefetch(&profile->entries[later - (later > 0)].period);
            }
            uint32_t *index = &profile->entry_by_cell[item->cell];
            if (!*index) {
                profile->entries[profile->entry_count] = (struct profile_entry){.cell = item->cell};
                *index = ++profile->entry_count;
            }
            profile->entries[*index - 1].period += weight * (double)slice_item_get_weight(*item);
            profile->entries[*index - 1].counted_period += weight * (double)item->period;
            profile->entries[*index - 1].samples += weight * item->count;
            profile->summary.samples_in_window += item->count;
        }
        profile->summary.seconds += weight * clock_seconds(slice_get_sampled_time(slice));
        interval_counts_add(&profile->summary.counts, slice->counts);
    }
}

// Converts the entries' weights to their event's own unit.
static void normalize_periods(struct profile *profile)
{
    const struct snapshot_cell *cells = profile->snapshot->cells;
    struct profile_entry *end = profile->entries + profile->entry_count;
    double weights[EVENTS_MAX] = {}, periods[EVENTS_MAX] = {};
    for (const struct profile_entry *entry = profile->entries; entry < end; entry++) {
        weights[cells[entry->cell].event] += entry->period;
        periods[cells[entry->cell].event] += entry->counted_period;
    }
    for (size_t event = 0; event < EVENTS_MAX; event++)
        profile->period_per_weight[event] =
            periods[event] > 0 ? periods[event] / weights[event] : 1;
    for (struct profile_entry *entry = profile->entries; entry < end; entry++)
        entry->period *= profile->period_per_weight[cells[entry->cell].event];
}

static void add_entry_to(struct event_part *part, const struct profile_entry *entry)
{
    part->period += entry->period;
    part->samples += entry->samples;
}

// Adds the entry to the summary. If it passes the filter, symbolizes it and returns true.
static bool resolve_entry(struct profile *profile, struct profile_entry *entry,
                          struct filter_cache *filter)
{
    const struct snapshot_cell *cell = &profile->snapshot->cells[entry->cell];
    const struct label_set *labels = profile->snapshot->sample_labels[cell->labels];
    enum cpu_mode mode = label_set_get(labels, LABEL_MODE).number;
    struct event_sums *sums = &profile->summary.sums[entry->member];
    sums->all_period += entry->period;
    sums->all_samples += entry->samples;
    if (label_set_get(labels, LABEL_STATE).number != STATE_IDLE)
        sums->busy_period[mode] += entry->period;
    if (!filter_cache_includes_cell(filter, entry->cell))
        return false;

    struct stack_trie *trie = filter->trie;
    entry->task = cell->task;
    entry->path = stack_trie_get_path(trie, cell->stack);
    entry->location = trie->paths.keys[entry->path].location;
    sums->period += entry->period;
    sums->samples += entry->samples;
    sums->mode_period[mode] += entry->period;
    if (trie->is_truncated[entry->path])
        add_entry_to(&sums->truncated, entry);
    if (label_set_get(labels, LABEL_PRUNED).number)
        add_entry_to(&sums->pruned, entry);
    if (!trie->symbols->locations.keys[entry->location].is_named)
        add_entry_to(&sums->unnamed, entry);
    return true;
}

// Removes the entries of other events, and those that the filter excludes.
static bool resolve_entries(struct profile *profile, struct filter_cache *filter,
                            const atomic_bool *is_cancelled)
{
    uint8_t member_by_event[UINT8_MAX + 1];
    select_members(profile, member_by_event);
    entry_id count = 0;
    for (entry_id id = 0; id < profile->entry_count; id++) {
        if (atomic_load_explicit(is_cancelled, memory_order_relaxed))
            return false;
        struct profile_entry entry = profile->entries[id];
        entry.member = member_by_event[profile->snapshot->cells[entry.cell].event];
        bool is_included = entry.member != GROUP_MAX && resolve_entry(profile, &entry, filter);
        if (is_included)
            profile->entries[count++] = entry;
        profile->entry_by_cell[entry.cell] = is_included ? count : 0;
    }
    profile->entry_count = count;
    return true;
}

double event_get_cpu_factor(const struct event_info *event, double seconds, double cpu_time,
                            double all_period)
{
    if (seconds <= 0 || (event->type.kind != VALUE_CPU_TIME && event->type.kind != VALUE_WAIT_TIME))
        return NAN;
    if (event->type.unit == UNIT_NANOSECONDS)
        return 100 / (seconds * (double)SECOND);
    if (all_period <= 0)
        return 0;
    return cpu_time > 0 ? 100 * cpu_time / (seconds * (double)SECOND) / all_period : NAN;
}

static void set_cpu_factor(struct profile *profile, size_t member)
{
    const struct snapshot *snapshot = profile->snapshot;
    const struct event_info *event = &snapshot->run.events[profile->summary.members[member]];
    double seconds = 0, cpu_time = 0;
    for (size_t i = profile->slices.first; i < profile->slices.end; i++) {
        const struct slice *slice = snapshot->slices[i];
        double weight = get_decay_weight(profile, slice);
        seconds += weight * clock_seconds(event->is_on_demand ? slice->counts.watched
                                                              : slice_get_sampled_time(slice));
        cpu_time += weight * (double)slice->counts.cpu_time;
    }
    struct event_sums *sums = &profile->summary.sums[member];
    if (snapshot->run.is_live &&
        sums->all_period <= 0) // No samples are 0%, in however short a time.
        seconds = 1;
    if (event->has_cpu_time)
        cpu_time = sums->all_period / profile->period_per_weight[profile->summary.members[member]];
    sums->cpu_percent_per_period = event_get_cpu_factor(event, seconds, cpu_time, sums->all_period);
}

static void sum_whole_snapshot(struct profile *profile)
{
    const struct slice **slices = profile->snapshot->slices;
    double own_time = 0;
    nanos length = 0;
    for (size_t i = arrlenu(slices); i--;) {
        profile->summary.lost_in_all += slices[i]->counts.lost;
        if (length < OWN_CPU_WINDOW) {
            own_time += (double)slices[i]->counts.own_cpu_time;
            length += span_get_length(slices[i]->span);
        }
    }
    profile->summary.own_cpu_percent =
        own_time > 0 && length ? 100 * own_time / (double)length : NAN;
}

bool profile_init(struct profile *profile, struct snapshot *snapshot, const struct scope *scope,
                  struct filter_cache *filter, const atomic_bool *is_cancelled)
{
    *profile = (struct profile){
        .snapshot = snapshot_ref(snapshot),
        .scope = *scope,
        .summary.run = &snapshot->run,
    };
    select_slices(profile);
    sum_window(profile);
    normalize_periods(profile);
    if (!resolve_entries(profile, filter, is_cancelled))
        return false;
    for (size_t member = 0; member < profile->summary.member_count; member++)
        set_cpu_factor(profile, member);
    sum_whole_snapshot(profile);
    profile->stacks = stack_trie_share(filter->trie);
    return true;
}

void profile_deinit(struct profile *profile)
{
    symbolized_stacks_release(&profile->stacks);
    free(profile->entries);
    free(profile->entry_by_cell);
    snapshot_unref(profile->snapshot);
}

const struct function *profile_find_function(const struct profile *profile, identity id)
{
    for (function_id function = 0; function < profile->stacks.function_count; function++)
        if (profile->stacks.functions[function].id == id)
            return &profile->stacks.functions[function];
    return nullptr;
}

bool profile_compares_by_share(const struct profile *profile, const struct profile *other)
{
    return isnan(profile->summary.sums[0].cpu_percent_per_period) ||
           isnan(other->summary.sums[0].cpu_percent_per_period);
}

double profile_get_comparison_factor(const struct profile *profile, const struct profile *other)
{
    const struct event_sums *sums = &profile->summary.sums[0];
    if (!profile_compares_by_share(profile, other))
        return sums->cpu_percent_per_period;
    return sums->period > 0 ? 100 / sums->period : 0;
}
