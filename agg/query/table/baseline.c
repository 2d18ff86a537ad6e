#include "agg/query/table/baseline.h"

static constexpr size_t PREFETCH_DISTANCE = 16;

enum match_rule : uint8_t { MATCH_BY_ID, MATCH_BY_NAME };

static identity get_match_key(const struct aggregation *aggregation, aggregation_row_id row,
                              enum match_rule rule)
{
    return rule == MATCH_BY_ID ? aggregation_hash_row(aggregation, row).all
                               : aggregation_get_function(aggregation, row)->name_id;
}

// The keys of the rows that `is_matched` leaves, by row. Computing them first lets the loops that
// look them up prefetch. To free.
static identity *list_match_keys(const struct aggregation *aggregation, enum match_rule rule,
                                 const bool *is_matched)
{
    identity *keys = ALLOC_TABLE(identity, arrlenu(aggregation->rows) + PREFETCH_DISTANCE);
    memset(keys + arrlenu(aggregation->rows), 0, PREFETCH_DISTANCE * sizeof *keys);
    for (aggregation_row_id row = 0; row < arrlenu(aggregation->rows); row++) {
        if (rule == MATCH_BY_ID)
            aggregation_prefetch_after(aggregation, row);
        keys[row] = is_matched[row] ? 0 : get_match_key(aggregation, row, rule);
    }
    return keys;
}

// Matches the baseline's unmatched rows, each with the heaviest unmatched row that has its key.
static void match_rows(const struct aggregation *current, const struct aggregation *baseline,
                       enum match_rule rule, aggregation_row_id *matches, bool *is_matched)
{
    size_t baseline_count = arrlenu(baseline->rows);
    AUTO_FREE bool *has_match = ALLOC_TABLE(bool, baseline_count);
    for (aggregation_row_id row = 0; row < baseline_count; row++)
        has_match[row] = matches[row] != ID_NONE;
    if (!memchr(has_match, false, baseline_count))
        return;
    struct identity_table keys = {};
    if (rule == MATCH_BY_ID)
        identity_table_reserve(&keys, baseline_count);
    AUTO_FREE identity *old_keys = list_match_keys(baseline, rule, has_match);
    AUTO_FREE uint32_t *key_by_row = ALLOC_TABLE(uint32_t, baseline_count);
    for (aggregation_row_id row = 0; row < baseline_count; row++) {
        identity_table_prefetch(&keys, old_keys[row + PREFETCH_DISTANCE]);
        if (!has_match[row])
            key_by_row[row] = identity_table_intern(&keys, old_keys[row]);
    }

    AUTO_FREE identity *new_keys = list_match_keys(current, rule, is_matched);
    AUTO_FREE uint32_t *row_by_key = ALLOC_ZEROED_TABLE(uint32_t, keys.index.count); // Plus one.
    for (aggregation_row_id row = 0; row < arrlenu(current->rows); row++) {
        identity_table_prefetch(&keys, new_keys[row + PREFETCH_DISTANCE]);
        uint32_t key = is_matched[row] ? ID_NONE : identity_table_find(&keys, new_keys[row]);
        if (key != ID_NONE &&
            (!row_by_key[key] || aggregation_get_self(current, row, 0) >
                                     aggregation_get_self(current, row_by_key[key] - 1, 0)))
            row_by_key[key] = row + 1;
    }
    identity_table_deinit(&keys);

    for (aggregation_row_id row = 0; row < baseline_count; row++) {
        if (matches[row] == ID_NONE && row_by_key[key_by_row[row]]) {
            matches[row] = row_by_key[key_by_row[row]] - 1;
            is_matched[matches[row]] = true;
        }
    }
}

aggregation_row_id *baseline_match_rows(const struct aggregation *current,
                                        const struct aggregation *baseline)
{
    aggregation_row_id *matches = ALLOC_TABLE(aggregation_row_id, arrlenu(baseline->rows));
    for (size_t row = 0; row < arrlenu(baseline->rows); row++)
        matches[row] = ID_NONE;
    AUTO_FREE bool *is_matched = ALLOC_ARRAY(bool, arrlenu(current->rows));
    match_rows(current, baseline, MATCH_BY_ID, matches, is_matched);
    if (current->has_functions)
        match_rows(current, baseline, MATCH_BY_NAME, matches, is_matched);
    return matches;
}
