// A profile's rows, by sort keys. It borrows the aggregations that it was made from.
// Texts, trends, call chains and the order of a long table's lower rows are derived on first use,
// so one thread at a time may read a table.
#pragma once

#include "agg/query/table/aggregation.h"
#include "agg/query/table/column.h"

struct ranking {
    struct sort_keys keys; // With none, sort_keys_get_default.
    struct column order;   // Numbers fall and names rise. The zero value is self.
    bool reversed;
    bool hierarchy;       // A row for each prefix of the keys too, before the rows under it.
    bool self_only;       // No totals, and no rows for functions that only call.
    bool of_everything;   // Percentages are of all samples, not of the zoom.
    double percent_limit; // Rows under it in both self and total are left out.
    char search[128];     // Keeps rows with this text in a key, in any case.
};

// Fills in the defaults, and corrects what does not apply to the profile.
struct ranking ranking_resolve(struct ranking ranking, const struct profile *profile);

struct table_row {
    identity id;
    identity parent;                 // In a hierarchy, the row above; else 0.
    const struct function *function; // The heaviest, where the row has a frame's key. Or nullptr.
    uint8_t level; // In a hierarchy, the index of the key that this row adds; else 0.
    bool has_children;
    bool is_baseline_only;
    aggregation_row_id source; // In its level's aggregation, or the baseline's.
    float baseline_value;      // What COLUMN_CHANGE subtracts.
};

// Finds the call tree nodes of a row. See chains.c.
struct chain_index {
    struct grouped_call_tree *own_tree; // For an aggregation without one.
    bool *is_indexed;                   // By group.
    call_index *first;                  // By row. A list ends with 0.
    call_index *next;                   // By node.
};

// The rows for a prefix of the keys. Without a hierarchy there is one level, for all of them.
struct table_level {
    const struct aggregation *aggregations[2]; // The profile's, and the baseline's or nullptr.
    struct table_row *rows; // stb_ds array: the profile's, then those that only the baseline has.
};

struct table_cache {
    const struct table_row **sorted_rows; // stb_ds array of the first rows, or all.
    struct string_pool texts;
    float *trends[SORT_KEYS_MAX];                // By level.
    struct chain_index chains[SORT_KEYS_MAX][2]; // As table_level.aggregations.
};

struct table {
    const struct profile *profile, *baseline;
    struct ranking ranking;
    size_t row_count; // After the percent limit and the search.
    size_t level_count;
    struct table_level levels[SORT_KEYS_MAX];
    struct table_cache *cache;
};

// A table without levels. `ranking` is resolved, and `baseline` may be nullptr.
struct table *table_create(const struct profile *profile, const struct profile *baseline,
                           const struct ranking *ranking);
void table_destroy(struct table *table); // Accepts nullptr.

// Appends a level. `baseline` is nullptr without one. table_sort comes after the last.
void table_add_level(struct table *table, const struct aggregation *aggregation,
                     const struct aggregation *baseline);

static inline const struct aggregation *table_get_aggregation(const struct table *table,
                                                              const struct table_row *row)
{
    return table->levels[row->level].aggregations[row->is_baseline_only];
}

// A row's value for a key. For a key that it is not grouped by, that of its heaviest sample, which
// is what "zoom into this row's process" needs.
struct key_value table_get_key(const struct table *table, const struct table_row *row,
                               enum sort_key key);

// A row's number in a column other than COLUMN_KEY and COLUMN_TREND. NAN where it does not apply.
double table_get_number(const struct table *table, const struct table_row *row,
                        struct column column);

// The row's self, as a rate, in equal steps up to the window's end, oldest first: a second
// each in a live view, and across the window otherwise. NAN before the run began.
constexpr int TREND_STEPS = 8;
void table_get_trend(const struct table *table, const struct table_row *row,
                     float trend[TREND_STEPS]);
