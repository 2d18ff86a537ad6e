#include "agg/query/table/order.h"

#include "base/sort.h"

#include <math.h>

// A longer run of equal numbers is ordered by id: comparing its names would delay a key press.
static constexpr size_t TIES_BY_NAME_MAX = 48;

enum search_result : uint8_t { SEARCH_UNEVALUATED, SEARCH_FOUND, SEARCH_NOT_FOUND };

struct level_order {
    const struct table *table;
    struct table_row *rows;
    struct sort_item *items; // The rows to show. Their indexes are into `rows`, as are those below.
    uint32_t *parents;       // Rows of the level above, if there is one.
    uint32_t *first_children; // Into `items` of the level below, if there is one.
    const char **texts;
    // Rows share their texts by group and by class, so the search is evaluated once for each group
    // and then each class. The second array is for rows that only the baseline has.
    enum search_result *search_results[2];
};

// Rows are ordered by this, then by get_sort_text.
static uint64_t get_sort_key(const struct table *table, const struct table_row *row)
{
    struct column order = table->ranking.order;
    if (order.kind == COLUMN_KEY)
        return key_get_info(order.variant)->is_number
                   ? table_get_key(table, row, order.variant).number + 1
                   : 0;
    const struct aggregation *aggregation = table_get_aggregation(table, row);
    float self = 0, total = 0;
    if (!row->is_baseline_only) {
        self = (float)aggregation_get_self(aggregation, row->source, order.member);
        total = (float)aggregation_get_total(aggregation, row->source, order.member);
    }
    if (order.kind == COLUMN_SELF || order.kind == COLUMN_TREND) {
        // Among the rows with no self, one of the baseline is ordered by its value there.
        if (row->is_baseline_only)
            total = row->baseline_value /
                    (float)(profile_get_comparison_factor(table->profile, table->baseline) ?: 1);
        return (uint64_t)sort_get_descending_key(self) << 32 | sort_get_descending_key(total);
    }
    float number = order.kind == COLUMN_TOTAL ? total : (float)table_get_number(table, row, order);
    return (uint64_t)sort_get_descending_key(isnan(number) ? -INFINITY : number) << 32 |
           sort_get_descending_key(self);
}

static const char *get_sort_text(const struct table *table, const struct table_row *row)
{
    if (table->ranking.order.kind == COLUMN_KEY)
        return table_get_key(table, row, table->ranking.order.variant).text ?: "";
    return row->function ? row->function->name : "";
}

static bool reaches_percent_limit(const struct table *table, const struct table_row *row)
{
    double limit = table->ranking.percent_limit;
    if (limit <= 0 || row->baseline_value >= limit)
        return true;
    struct column column = {.kind = table->ranking.self_only ? COLUMN_SELF : COLUMN_TOTAL};
    for (; column.member < (uint8_t)table->profile->summary.member_count; column.member++)
        if (table_get_number(table, row, column) >= limit)
            return true;
    return false;
}

// Searches either the row's keys of a location or its other keys, unless `result` is known.
static bool search_keys(const struct table *table, const struct table_row *row, bool of_location,
                        enum search_result *result)
{
    const struct sort_keys *keys = &table_get_aggregation(table, row)->keys;
    for (size_t i = 0; !*result && i < keys->count; i++) {
        if (key_is_of_location(keys->keys[i]) != of_location)
            continue;
        const char *text = table_get_key(table, row, keys->keys[i]).text;
        if (text && strcasestr(text, table->ranking.search))
            *result = SEARCH_FOUND;
    }
    if (!*result)
        *result = SEARCH_NOT_FOUND;
    return *result == SEARCH_FOUND;
}

// A row in a hierarchy has the keys of its ancestors too, so a match keeps all its descendants.
static bool matches_search(struct level_order *order, const struct table_row *row)
{
    const struct table *table = order->table;
    if (!*table->ranking.search)
        return true;
    const struct aggregation *aggregation = table_get_aggregation(table, row);
    const struct aggregation_row *source = &aggregation->rows[row->source];
    size_t group_count = aggregation->grouping->count;
    enum search_result **results = &order->search_results[row->is_baseline_only];
    if (!*results)
        *results =
            ALLOC_ARRAY(enum search_result, group_count + arrlenu(aggregation->class_hashes));
    return search_keys(table, row, false, *results + source->group) ||
           search_keys(table, row, true, *results + group_count + source->class);
}

static void select_rows(struct level_order *order)
{
    arrsetcap(order->items, arrlenu(order->rows));
    for (uint32_t index = 0; index < arrlenu(order->rows); index++) {
        const struct table_row *row = &order->rows[index];
        if (row->has_children ||
            (reaches_percent_limit(order->table, row) && matches_search(order, row)))
            arrput(order->items, ((struct sort_item){get_sort_key(order->table, row), index}));
    }
    free(order->search_results[0]);
    free(order->search_results[1]);
}

// Keeps the items up to a key that about one in 32 of them reaches.
static void keep_top_rows(struct level_order *order)
{
    constexpr size_t LONG_TABLE = 4096;
    constexpr size_t PROBE_COUNT = 256;
    constexpr size_t PROBES_KEPT = 8;
    struct sort_item *items = order->items, probes[PROBE_COUNT];
    size_t count = arrlenu(items), top_count = 0;
    if (count < LONG_TABLE)
        return;
    for (size_t i = 0; i < PROBE_COUNT; i++)
        probes[i] = items[i * (count / PROBE_COUNT)];
    sort_by_key(probes, PROBE_COUNT);
    for (size_t i = 0; i < count; i++)
        if (items[i].key <= probes[PROBES_KEPT].key)
            items[top_count++] = items[i];
    arrsetlen(order->items, top_count);
}

// Finds each item's parent among `above`, and sets its has_children.
static void find_parents(struct level_order *order, struct table_row *above)
{
    struct identity_table ids = {};
    AUTO_ARRAY uint32_t *row_by_id = nullptr;
    for (uint32_t index = 0; index < arrlenu(above); index++)
        if (identity_table_intern(&ids, above[index].id) == arrlenu(row_by_id))
            arrput(row_by_id, index);
    order->parents = ALLOC_TABLE(uint32_t, arrlenu(order->rows));
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(order->items); i++) {
        struct sort_item item = order->items[i];
        uint32_t id = identity_table_find(&ids, order->rows[item.index].parent);
        if (id >= arrlenu(row_by_id))
            continue;
        order->parents[item.index] = row_by_id[id];
        above[row_by_id[id]].has_children = true;
        order->items[count++] = item;
    }
    arrsetlen(order->items, count);
    identity_table_deinit(&ids);
}

// By text and then by id, so that the order is the same in every run.
static void break_ties(const struct level_order *order, struct sort_item *items, size_t count)
{
    const char **texts = order->texts;
    bool is_by_text = count <= TIES_BY_NAME_MAX || order->table->ranking.order.kind == COLUMN_KEY;
    for (size_t i = 0; is_by_text && i < count; i++)
        texts[items[i].index] = get_sort_text(order->table, &order->rows[items[i].index]);
    if (is_by_text)
        sort_by_text(items, count, texts);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1;
             end < count && (!is_by_text || texts[items[end].index] == texts[items[first].index]);)
            end++;
        for (size_t i = first; end - first > 1 && i < end; i++)
            items[i].key = order->rows[items[i].index].id >> 32;
        sort_by_key(items + first, end - first);
    }
}

// Leaves siblings adjacent, with their parent's index as their key.
static void sort_level(struct level_order *order)
{
    struct sort_item *items = order->items;
    size_t count = arrlenu(items);
    order->texts = ALLOC_TABLE(const char *, arrlenu(order->rows));
    sort_by_key(items, count);
    for (size_t first = 0, length; first < count; first += length) {
        length = sort_run_length(items + first, count - first);
        if (length > 1)
            break_ties(order, items + first, length);
    }
    for (size_t i = 0; i < count; i++)
        items[i].key = order->parents ? order->parents[items[i].index] : 0;
    if (order->parents)
        sort_by_key(items, count);
}

// Appends the siblings that begin at `first`, each followed by its descendants.
static void append_siblings(const struct level_order *order, size_t first)
{
    const struct table *table = order->table;
    size_t count = sort_run_length(order->items + first, arrlenu(order->items) - first);
    for (size_t i = 0; i < count; i++) {
        uint32_t index = order->items[first + (table->ranking.reversed ? count - 1 - i : i)].index;
        arrput(table->cache->sorted_rows, &order->rows[index]);
        if (order->first_children && order->rows[index].has_children)
            append_siblings(order + 1, order->first_children[index]);
    }
}

static void link_children(const struct level_order *order, struct level_order *above)
{
    above->first_children = ALLOC_TABLE(uint32_t, arrlenu(above->rows));
    for (size_t i = arrlenu(order->items); i--;)
        above->first_children[order->items[i].key] = (uint32_t)i;
}

// From the last level up, since a selected row selects its ancestors. Returns the number of rows.
static size_t sort_rows(const struct table *table, bool is_top_enough)
{
    struct level_order levels[SORT_KEYS_MAX] = {};
    for (size_t level = 0; level < table->level_count; level++)
        levels[level] = (struct level_order){.table = table, .rows = table->levels[level].rows};
    size_t row_count = 0;
    for (size_t level = table->level_count; level--;) {
        select_rows(&levels[level]);
        row_count = arrlenu(levels[level].items);
        if (is_top_enough)
            keep_top_rows(&levels[level]);
        if (level)
            find_parents(&levels[level], levels[level - 1].rows);
        sort_level(&levels[level]);
        if (level)
            link_children(&levels[level], &levels[level - 1]);
    }
    arrclear(table->cache->sorted_rows);
    if (arrlenu(levels[0].items))
        append_siblings(levels, 0);
    for (size_t level = 0; level < table->level_count; level++) {
        arrfree(levels[level].items);
        free(levels[level].parents);
        free(levels[level].first_children);
        free((void *)levels[level].texts);
    }
    return is_top_enough ? row_count : arrlenu(table->cache->sorted_rows);
}

void table_sort(struct table *table)
{
    table->row_count = sort_rows(table, table->level_count == 1 && !table->ranking.reversed);
}

// Rows are mostly read in order. Their figures and names lie far apart, each behind the last.
static void prefetch_rows_after(const struct table *table, size_t index)
{
    constexpr size_t STEP = 4;
    const struct table_row **rows = table->cache->sorted_rows + index;
    if (index + 3 * STEP >= arrlenu(table->cache->sorted_rows))
        return;
    __builtin_prefetch(rows[3 * STEP]);
    __builtin_prefetch(&rows[3 * STEP]->baseline_value);

    const struct table_row *row = rows[2 * STEP];
    const struct aggregation *aggregation = table_get_aggregation(table, row);
    __builtin_prefetch(&aggregation->rows[row->source]);
    __builtin_prefetch(&aggregation->totals[row->source * aggregation->member_count]);
    __builtin_prefetch(row->function);

    row = rows[STEP];
    aggregation = table_get_aggregation(table, row);
    __builtin_prefetch(aggregation_get_sums(aggregation, aggregation->rows[row->source].sums, 0));
    __builtin_prefetch(row->function ? row->function->name : nullptr);
    __builtin_prefetch(
        &aggregation->profile->stacks.locations[aggregation->rows[row->source].location]);
}

const struct table_row *table_get_row(const struct table *table, size_t index)
{
    if (index >= arrlenu(table->cache->sorted_rows))
        sort_rows(table, false);
    prefetch_rows_after(table, index);
    return table->cache->sorted_rows[index];
}

ptrdiff_t table_find_row(const struct table *table, identity id)
{
    for (size_t index = 0; index < table->row_count; index++)
        if (table_get_row(table, index)->id == id)
            return (ptrdiff_t)index;
    return -1;
}
