// A profile's sums by some sort keys. Immutable.
//
// The keys of a sample put each entry in a group, and those of a frame put each location in a
// class. A row is a class within a group.
#pragma once

#include "agg/query/call_tree/grouped.h"

typedef uint32_t aggregation_row_id;
typedef uint32_t sums_id;

struct aggregation_row {
    group_id group;
    uint32_t class;
    sums_id sums;         // Of its own entries. Rows without any share 0, which stays zero.
    uint32_t heaviest;    // Of its own entries, or else of its call tree nodes.
    location_id location; // That one's.
    float heaviest_period;
};

// Indexes into a row's sums for one event.
enum : uint8_t { SUM_SELF, SUM_COUNTED_PERIOD, SUM_SAMPLES, SUMS_PER_MEMBER };

// Indexes into its extra sums, which are for the profile's own event.
enum : uint8_t {
    SUM_MODES = 0,
    SUM_LATENCY = SUM_MODES + MODE_COUNT,
    SUM_WEIGHTS,
    SUM_MEM_OPS = SUM_WEIGHTS + WEIGHT_COUNT,
    SUM_MEM_LEVELS = SUM_MEM_OPS + MEM_OP_COUNT,
    SUM_MEM_SNOOPS = SUM_MEM_LEVELS + MEM_LEVEL_COUNT,
    SUM_MEM_TLBS = SUM_MEM_SNOOPS + MEM_SNOOP_COUNT,
    SUM_EXTRAS_END = SUM_MEM_TLBS + MEM_TLB_COUNT,
};

struct aggregation {
    const struct profile *profile;
    const struct grouping *grouping;
    const struct grouped_call_tree
        *tree; // Or nullptr: then totals are selves, and callers have no rows.
    struct sort_keys keys;
    bool has_functions;

    struct aggregation_row *rows; // stb_ds array, group by group.
    double *totals;               // By row, then by member.
    double *sums;
    sums_id sums_count, *sums_by_entry;
    size_t member_count, stride;
    double latency; // Of all rows.

    struct location_class {
        uint32_t class : 31;
        bool has_total : 1; // Otherwise the location is a row only as a leaf.
    } *class_by_location;
    struct key_hash *group_hashes, *class_hashes; // stb_ds arrays.
};

// Whether rows by these keys have callers, so that totals need a call tree.
bool aggregation_has_callers(const struct sort_keys *keys);

// `grouping` is by `keys`, and `tree` is its tree or nullptr. Both outlive the aggregation.
void aggregation_init(struct aggregation *aggregation, const struct sort_keys *keys,
                      const struct grouping *grouping, const struct grouped_call_tree *tree);
void aggregation_deinit(struct aggregation *aggregation);

// For a key that the row is not grouped by, the value of its heaviest sample.
struct key_value aggregation_get_key(const struct aggregation *aggregation, aggregation_row_id row,
                                     enum sort_key key, struct string_pool *texts);

static inline const double *aggregation_get_sums(const struct aggregation *aggregation,
                                                 sums_id sums, size_t member)
{
    return &aggregation->sums[sums * aggregation->stride + member * SUMS_PER_MEMBER];
}

static inline const double *aggregation_get_extras(const struct aggregation *aggregation,
                                                   sums_id sums)
{
    return aggregation_get_sums(aggregation, sums, aggregation->member_count);
}

static inline double aggregation_get_self(const struct aggregation *aggregation,
                                          aggregation_row_id row, size_t member)
{
    return aggregation_get_sums(aggregation, aggregation->rows[row].sums, member)[SUM_SELF];
}

static inline double aggregation_get_total(const struct aggregation *aggregation,
                                           aggregation_row_id row, size_t member)
{
    return aggregation->totals[row * aggregation->member_count + member];
}

static inline struct key_hash aggregation_hash_row(const struct aggregation *aggregation,
                                                   aggregation_row_id row)
{
    struct key_hash group = aggregation->group_hashes[aggregation->rows[row].group];
    struct key_hash class = aggregation->class_hashes[aggregation->rows[row].class];
    return (struct key_hash){group.all + class.all, group.last + class.last};
}

// For a loop over all rows that calls the two functions here: their classes and locations are
// random.
static inline void aggregation_prefetch_after(const struct aggregation *aggregation,
                                              aggregation_row_id row)
{
    constexpr aggregation_row_id DISTANCE = 16;
    if (row + DISTANCE >= arrlenu(aggregation->rows))
        return;
    const struct aggregation_row *later = &aggregation->rows[row + DISTANCE];
    __builtin_prefetch(&aggregation->class_hashes[later->class]);
    __builtin_prefetch(&aggregation->profile->stacks.locations[later->location]);
}

// The heaviest, or nullptr where the keys do not tell functions apart.
static inline const struct function *aggregation_get_function(const struct aggregation *aggregation,
                                                              aggregation_row_id row)
{
    return aggregation->has_functions
               ? symbolized_stacks_get_function(&aggregation->profile->stacks,
                                                aggregation->rows[row].location)
               : nullptr;
}
