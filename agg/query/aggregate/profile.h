// A snapshot seen through a scope: the weighted sum of each cell in the window that passes the
// filters, with its symbolized stack. It is immutable, so any thread may read it.
// All strings are clean text. What must outlast a profile is kept as an identity.
#pragma once

#include "agg/query/filter/filter_cache.h"

struct event_part {
    double period, samples;
};

// Sums over a window. With decay they are fractions of samples, and `seconds` is decayed alike.
struct event_sums {
    double period, samples;              // In the zoom.
    double all_period, all_samples;      // Outside it too.
    struct event_part truncated, pruned; // These are in the zoom.
    struct event_part unnamed;           // By the leaf.
    double mode_period[MODE_COUNT];
    double busy_period[MODE_COUNT]; // Outside the zoom too, and without idling.
    double cpu_percent_per_period;  // Turns a period into CPU%. NAN where none applies.
};

struct profile_summary {
    const struct run_info *run;
    struct span span; // Of the slices in the window.
    double seconds;
    struct interval_counts counts; // In the window, without decay.
    uint64_t lost_in_all;          // In the whole snapshot.
    uint64_t samples_in_window;    // Of all events, without decay or zoom.
    double own_cpu_percent;        // Of the last few seconds; NAN if unknown.
    size_t member_count;           // The events of the group, the scope's own first.
    event_index members[GROUP_MAX];
    struct event_sums sums[GROUP_MAX];
};

typedef uint32_t entry_id;

struct profile_entry {
    cell_id cell;
    path_id path;
    location_id location; // The leaf's.
    label_set_id task : 28;
    uint32_t member : 4; // Its event's index in profile_summary.members.
    // With event_info.has_cpu_time, `period` is proportional to the time, and `counted_period` has
    // the cycles. Both have the same sum over the event. Otherwise they are equal.
    double period, counted_period, samples;
};

struct profile {
    struct snapshot *snapshot;
    struct scope scope;
    struct profile_summary summary;
    struct slice_range slices; // The window, as far as decay leaves it any weight.
    struct symbolized_stacks stacks;
    struct profile_entry *entries;
    entry_id entry_count;
    double period_per_weight[EVENTS_MAX]; // See slice_item_get_weight.
    uint32_t *entry_by_cell;              // An entry plus one, or 0.
};

// `filter` is that of `scope`, and its symbol cache outlives the profile. Returns false once
// `*is_cancelled` is set; the caches keep their progress. Call profile_deinit in either case.
[[nodiscard]] bool profile_init(struct profile *profile, struct snapshot *snapshot,
                                const struct scope *scope, struct filter_cache *filter,
                                const atomic_bool *is_cancelled);
void profile_deinit(struct profile *profile);

static inline const struct event_info *profile_get_event(const struct profile *profile)
{
    return &profile->snapshot->run.events[profile->scope.event];
}

// The sampled time in the window, without decay.
static inline nanos profile_get_duration(const struct profile *profile)
{
    return span_get_length(profile->summary.span) - profile->summary.counts.gap;
}

static inline struct key_context profile_get_key_context(const struct profile *profile,
                                                         struct string_pool *texts)
{
    return (struct key_context){profile->snapshot, &profile->stacks, &profile->scope, texts};
}

// A function that has been symbolized for the profile's store, or nullptr.
const struct function *profile_find_function(const struct profile *profile, identity id);

// CPU% for one unit of the event's period, from `cpu_time` and `all_period` over `seconds`. NAN if
// none applies.
double event_get_cpu_factor(const struct event_info *event, double seconds, double cpu_time,
                            double all_period);

// Whether two profiles are compared by their shares, because one of them has no CPU%.
bool profile_compares_by_share(const struct profile *profile, const struct profile *other);

// What a period of `profile` is multiplied by to be compared with `other`: see COLUMN_CHANGE.
double profile_get_comparison_factor(const struct profile *profile, const struct profile *other);
