#include "agg/query/table/table.h"

#include "agg/query/aggregate/timeline.h"
#include "agg/query/table/baseline.h"
#include "base/clock.h"

#include <math.h>

struct ranking ranking_resolve(struct ranking ranking, const struct profile *profile)
{
    if (!ranking.keys.count)
        ranking.keys = sort_keys_get_default(profile->summary.run, profile->scope.event);
    ranking.self_only |= sort_keys_have(&ranking.keys, KEY_SYMOFF);
    if (ranking.self_only && ranking.order.kind == COLUMN_TOTAL)
        ranking.order.kind = COLUMN_SELF;
    if (ranking.order.member >= profile->summary.member_count)
        ranking.order.member = 0;
    return ranking;
}

struct table *table_create(const struct profile *profile, const struct profile *baseline,
                           const struct ranking *ranking)
{
    struct table *table = ALLOC(struct table);
    *table = (struct table){profile, baseline, *ranking, .cache = ALLOC(struct table_cache)};
    return table;
}

static void chain_index_deinit(struct chain_index *index)
{
    if (index->own_tree)
        grouped_call_tree_deinit(index->own_tree);
    free(index->own_tree);
    free(index->is_indexed);
    free(index->first);
    free(index->next);
}

void table_destroy(struct table *table)
{
    if (!table)
        return;
    struct table_cache *cache = table->cache;
    for (size_t level = 0; level < table->level_count; level++) {
        arrfree(table->levels[level].rows);
        free(cache->trends[level]);
        chain_index_deinit(&cache->chains[level][0]);
        chain_index_deinit(&cache->chains[level][1]);
    }
    arrfree(cache->sorted_rows);
    string_pool_deinit(&cache->texts);
    free(cache);
    free(table);
}

static inline struct table_row make_row(const struct aggregation *aggregation,
                                        aggregation_row_id id, size_t level)
{
    aggregation_prefetch_after(aggregation, id);
    struct key_hash hash = aggregation_hash_row(aggregation, id);
    return (struct table_row){
        .id = hash.all,
        .parent = level ? hash.all - hash.last : 0,
        .function = aggregation_get_function(aggregation, id),
        .level = (uint8_t)level,
        .source = id,
    };
}

void table_add_level(struct table *table, const struct aggregation *aggregation,
                     const struct aggregation *baseline)
{
    size_t level = table->level_count++;
    struct table_row *rows = nullptr;
    arrsetlen(rows, arrlenu(aggregation->rows));
    for (aggregation_row_id id = 0; id < arrlenu(rows); id++)
        rows[id] = make_row(aggregation, id, level);

    AUTO_FREE aggregation_row_id *matches =
        baseline ? baseline_match_rows(aggregation, baseline) : nullptr;
    double factor = baseline ? profile_get_comparison_factor(table->baseline, table->profile) : 0;
    for (aggregation_row_id id = 0; baseline && id < arrlenu(baseline->rows); id++) {
        if (matches[id] == ID_NONE) {
            matches[id] = (aggregation_row_id)arrlenu(rows);
            arrput(rows, make_row(baseline, id, level));
            arrlast(rows).is_baseline_only = true;
        }
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a match is an index of `rows`.
        rows[matches[id]].baseline_value += (float)(aggregation_get_self(baseline, id, 0) * factor);
    }
    table->levels[level] = (struct table_level){{aggregation, baseline}, rows};
}

struct key_value table_get_key(const struct table *table, const struct table_row *row,
                               enum sort_key key)
{
    return aggregation_get_key(table_get_aggregation(table, row), row->source, key,
                               &table->cache->texts);
}

static sums_id get_sums_id(const struct table *table, const struct table_row *row)
{
    return row->is_baseline_only ? 0 : table_get_aggregation(table, row)->rows[row->source].sums;
}

static double get_percent(double part, double total)
{
    return total > 0 ? 100 * part / total : 0;
}

static double divide(double dividend, double divisor)
{
    return divisor > 0 ? dividend / divisor : NAN;
}

double table_get_number(const struct table *table, const struct table_row *row,
                        struct column column)
{
    static constexpr uint8_t MEMORY_SUMS[] = {SUM_MEM_OPS, SUM_MEM_LEVELS, SUM_MEM_SNOOPS,
                                              SUM_MEM_TLBS};
    const struct profile_summary *summary = &table->profile->summary;
    if (column.member >= summary->member_count)
        return NAN;
    const struct aggregation *aggregation = table->levels[row->level].aggregations[0];
    sums_id id = get_sums_id(table, row);
    const double *sums = aggregation_get_sums(aggregation, id, column.member);
    const double *first = aggregation_get_sums(aggregation, id, 0);
    const double *extras = aggregation_get_extras(aggregation, id);
    const struct event_info *event = profile_get_event(table->profile);
    const struct event_sums *all = &summary->sums[column.member];
    double base = table->ranking.of_everything ? all->all_period : all->period;

    switch (column.kind) {
    case COLUMN_SELF:
        return get_percent(sums[SUM_SELF], base);
    case COLUMN_TOTAL:
        if (table->ranking.self_only)
            return NAN;
        return row->is_baseline_only
                   ? 0
                   : get_percent(aggregation_get_total(aggregation, row->source, column.member),
                                 base);
    case COLUMN_CPU_PERCENT:
        return sums[SUM_SELF] * all->cpu_percent_per_period;
    case COLUMN_CHANGE:
        if (!table->baseline)
            return NAN;
        return (float)(first[SUM_SELF] *
                       profile_get_comparison_factor(table->profile, table->baseline)) -
               row->baseline_value;
    case COLUMN_LATENCY:
        return event->has_parallelism ? get_percent(extras[SUM_LATENCY], aggregation->latency)
                                      : NAN;
    case COLUMN_USER:
    case COLUMN_KERNEL:
    case COLUMN_GUEST_USER:
    case COLUMN_GUEST_KERNEL:
        return get_percent(extras[SUM_MODES + column.kind - COLUMN_USER], base);
    case COLUMN_SAMPLES:
        return round(sums[SUM_SAMPLES]);
    case COLUMN_PERIOD:
        return round(sums[SUM_COUNTED_PERIOD]);
    case COLUMN_RATIO:
        return column.member ? divide(sums[SUM_COUNTED_PERIOD], first[SUM_COUNTED_PERIOD]) : NAN;
    case COLUMN_WEIGHT:
        return event->has_weights ? divide(extras[SUM_WEIGHTS + column.variant], first[SUM_SAMPLES])
                                  : NAN;
    case COLUMN_MEM_OP:
    case COLUMN_MEM_LEVEL:
    case COLUMN_MEM_SNOOP:
    case COLUMN_MEM_TLB:
        if (!event->has_memory)
            return NAN;
        return 100 * divide(extras[MEMORY_SUMS[column.kind - COLUMN_MEM_OP] + column.variant],
                            first[SUM_SAMPLES]);
    default:
        return NAN;
    }
}

static struct span get_trend_step(const struct profile *profile, size_t step)
{
    struct span span = profile->summary.span;
    if (profile->summary.run->is_live && !profile->scope.window.span.end)
        span.start = span.end - TREND_STEPS * SECOND;
    return span_get_step(span, step, TREND_STEPS);
}

// Adds the slice to each row's steps, by the part of the step that it covers.
static void add_slice_to_trends(const struct aggregation *aggregation, const struct slice *slice,
                                float *trends)
{
    const struct profile *profile = aggregation->profile;
    bool is_group = profile->summary.member_count > 1; // Otherwise the entries need not be loaded.
    for (size_t step = 0; step < TREND_STEPS; step++) {
        struct span span = get_trend_step(profile, step);
        nanos overlap = span_get_overlap(slice->span, span);
        if (!overlap)
            continue;
        double weight = (double)overlap / (double)span_get_overlap(span, profile->summary.span) /
                        clock_seconds(span_get_length(slice->span));
        weight *= profile->period_per_weight[profile->scope.event];
        for (size_t i = 0; i < slice->item_count; i++) {
            entry_id entry = profile->entry_by_cell[slice->items[i].cell] - 1;
            if (entry != ID_NONE && (!is_group || !profile->entries[entry].member))
                trends[aggregation->sums_by_entry[entry] * TREND_STEPS + step] +=
                    (float)(weight * (double)slice_item_get_weight(slice->items[i]));
        }
    }
}

void table_get_trend(const struct table *table, const struct table_row *row,
                     float trend[TREND_STEPS])
{
    const struct profile *profile = table->profile;
    const struct aggregation *aggregation = table->levels[row->level].aggregations[0];
    float **trends = &table->cache->trends[row->level];
    if (!*trends) {
        *trends = ALLOC_ARRAY(float, (size_t)TREND_STEPS * aggregation->sums_count);
        for (size_t i = profile->slices.first; i < profile->slices.end; i++)
            add_slice_to_trends(aggregation, profile->snapshot->slices[i], *trends);
    }
    for (size_t step = 0; step < TREND_STEPS; step++)
        trend[step] = span_get_overlap(get_trend_step(profile, step), profile->summary.span)
                          ? (*trends)[get_sums_id(table, row) * TREND_STEPS + step]
                          : NAN;
}
