#include "agg/query/engine/engine.h"

#include "agg/query/engine/stage.h"
#include "base/clock.h"
#include "symbols/objects.h"

static constexpr nanos CANCEL_CHECK_INTERVAL = 50 * MILLISECOND;

struct query_engine {
    struct stage_cache cache;
    const struct snapshot *snapshot; // Of the latest query, whose stages keep it alive.
};

// One execution of a query.
struct query_run {
    struct stage_cache *cache;
    const struct query *query;
    const atomic_bool *is_cancelled;
    struct query_result *result;
    identity *merged_ids; // An stb_ds array. See symbol_cache_get_key.
    struct query_stage *filter, *profile, *baseline_filter,
        *baseline; // nullptr where cancelled or absent.
};

static struct query_stage *get_stage(const struct query_run *run, enum stage_kind kind,
                                     const struct query_stage *input, identity parameters)
{
    return stage_cache_get(run->cache, &run->result->stages, kind, input, parameters);
}

static struct query_stage *get_filter(const struct query_run *run, struct snapshot *snapshot,
                                      const struct scope *scope)
{
    struct query_stage *symbols = get_stage(run, STAGE_SYMBOLS, nullptr,
                                            symbol_cache_get_key(snapshot, scope, run->merged_ids));
    if (stage_needs_building(symbols))
        symbol_cache_init(&symbols->symbols, snapshot, scope, run->merged_ids);
    symbol_cache_update(&symbols->symbols, snapshot, scope);

    struct query_stage *trie =
        get_stage(run, STAGE_TRIE, symbols, identity_join(symbols->symbols.version, scope->frames));
    if (stage_needs_building(trie))
        trie->trie = (struct stack_trie){.symbols = &symbols->symbols, .mode = scope->frames};

    struct query_stage *filter = get_stage(run, STAGE_FILTER, trie, filter_get_key(scope));
    if (stage_needs_building(filter))
        filter_cache_init(&filter->filter, &trie->trie, scope);
    return filter;
}

// nullptr if it was cancelled. The profile keeps the snapshot alive, so its address identifies it.
static struct query_stage *get_profile(const struct query_run *run, struct query_stage *filter,
                                       struct snapshot *snapshot, const struct scope *scope)
{
    const struct window *window = &scope->window;
    const identity parameters[] = {(uintptr_t)snapshot, scope->event, window->span.start,
                                   window->span.end, window->half_life};
    struct query_stage *stage =
        get_stage(run, STAGE_PROFILE, filter, XXH3_64bits(parameters, sizeof parameters));
    if (stage_needs_building(stage) &&
        !profile_init(&stage->profile, snapshot, scope, &filter->filter, run->is_cancelled)) {
        profile_deinit(&stage->profile);
        stage->is_built = false;
        return nullptr;
    }
    return stage;
}

static struct query_stage *get_grouping(const struct query_run *run,
                                        const struct query_stage *profile,
                                        const struct sort_keys *keys)
{
    struct query_stage *stage = get_stage(run, STAGE_GROUPING, profile, grouping_get_key(keys));
    if (stage_needs_building(stage))
        grouping_init(&stage->grouping, &profile->profile, keys);
    return stage;
}

static const struct grouped_call_tree *get_call_tree(const struct query_run *run,
                                                     const struct query_stage *grouping)
{
    struct query_stage *stage = get_stage(run, STAGE_CALL_TREE, grouping, 0);
    if (stage_needs_building(stage))
        grouped_call_tree_init(&stage->call_tree, &grouping->grouping);
    return &stage->call_tree;
}

static const struct aggregation *get_aggregation(const struct query_run *run,
                                                 const struct query_stage *profile,
                                                 const struct sort_keys *keys, bool with_totals)
{
    const struct query_stage *grouping = get_grouping(run, profile, keys);
    bool needs_tree = with_totals && aggregation_has_callers(keys);
    const struct grouped_call_tree *tree = needs_tree ? get_call_tree(run, grouping) : nullptr;
    identity parameters =
        XXH3_64bits_withSeed(keys->keys, keys->count * sizeof *keys->keys, needs_tree);
    struct query_stage *stage = get_stage(run, STAGE_AGGREGATION, grouping, parameters);
    if (stage_needs_building(stage))
        aggregation_init(&stage->aggregation, keys, &grouping->grouping, tree);
    return &stage->aggregation;
}

static void build_table(const struct query_run *run)
{
    struct query_result *result = run->result;
    struct ranking ranking = ranking_resolve(run->query->ranking, result->profile);
    result->table = table_create(result->profile, result->baseline, &ranking);
    struct sort_keys keys = ranking.keys;
    for (keys.count = ranking.hierarchy ? 1 : keys.count; keys.count <= ranking.keys.count;
         keys.count++) {
        const struct aggregation *aggregation =
            get_aggregation(run, run->profile, &keys, !ranking.self_only);
        if (*run->is_cancelled)
            return;
        table_add_level(result->table, aggregation,
                        run->baseline ? get_aggregation(run, run->baseline, &keys, false)
                                      : nullptr);
    }
    table_sort(result->table);
}

static void build_command_trees(const struct query_run *run)
{
    const struct sort_keys keys = {1, {KEY_COMM}};
    run->result->commands = get_call_tree(run, get_grouping(run, run->profile, &keys));
    if (run->baseline)
        run->result->baseline_commands =
            get_call_tree(run, get_grouping(run, run->baseline, &keys));
}

// The sums do not depend on the store's ids, so they stay cached across a pruning.
static void build_timeline(const struct query_run *run)
{
    const struct scope *scope = &run->query->scope;
    struct filter_cache *filter = &run->filter->filter;
    struct query_stage *stage = get_stage(
        run, STAGE_TIMELINE, nullptr,
        identity_join(filter_get_key(scope), scope->event * FRAME_MODE_COUNT + scope->frames));
    stage->is_built = true;
    run->result->timeline = timeline_build(&stage->timeline, run->result->profile, filter,
                                           filter->is_active ? run->filter->serial : 0,
                                           run->query->timeline == TIMELINE_INCREMENTAL);
}

bool query_find_baseline_event(const struct run_info *run, event_index event,
                               const struct run_info *baseline, event_index *found)
{
    const struct event_info *expected = &run->events[event];
    for (*found = 0; *found < baseline->event_count; ++*found)
        if (strcmp(baseline->events[*found].name, expected->name) == 0)
            return true;
    for (*found = 0; *found < baseline->event_count; ++*found)
        if (expected->type.kind == VALUE_CPU_TIME &&
            baseline->events[*found].type.kind == VALUE_CPU_TIME)
            return true;
    // A bare count, as in folded stacks, may be of anything.
    *found = 0;
    struct value_type type = baseline->events[0].type;
    return event == 0 && baseline->event_count > 0 &&
           (value_type_equals(type, expected->type) || type.unit == UNIT_NONE ||
            expected->type.unit == UNIT_NONE);
}

// Returns whether names are pending.
static bool build_profiles(struct query_run *run)
{
    const struct query *query = run->query;
    run->filter = get_filter(run, query->snapshot, &query->scope);
    struct symbol_cache *symbols = run->filter->filter.trie->symbols;
    // A profile names only its own event's stacks, and only those that decay has left.
    for (frame_id frame = 0;
         query->needs_samples && !*run->is_cancelled && frame < query->snapshot->frame_count;
         frame++)
        symbol_cache_get_locations(symbols, frame);
    run->profile = get_profile(run, run->filter, query->snapshot, &query->scope);

    struct scope scope = query->scope;
    scope.window = query->baseline_window;
    if (!query->baseline || !query_find_baseline_event(&query->snapshot->run, scope.event,
                                                       &query->baseline->run, &scope.event))
        return symbols->has_pending_names;
    run->baseline_filter = get_filter(run, query->baseline, &scope);
    run->baseline = get_profile(run, run->baseline_filter, query->baseline, &scope);
    return symbols->has_pending_names ||
           run->baseline_filter->filter.trie->symbols->has_pending_names;
}

// Returns whether `run->merged_ids` has grown.
static bool merge_renamed_functions(struct query_run *run)
{
    const struct symbol_cache *current = run->filter->filter.trie->symbols;
    const struct symbol_cache *baseline = run->baseline_filter->filter.trie->symbols;
    struct identity_table base_ids = {};
    symbol_cache_find_renamed_functions(current, baseline, &base_ids);
    symbol_cache_find_renamed_functions(baseline, current, &base_ids);
    uint32_t count = base_ids.index.count;
    for (uint32_t i = 0; i < count; i++)
        arrput(run->merged_ids, base_ids.keys[i]);
    identity_table_deinit(&base_ids);
    return count;
}

// The first wait is also for what the loader knows to have changed, such as a JIT's map.
static void build_named_profiles(struct query_run *run)
{
    nanos deadline = clock_now() + run->query->name_timeout;
    for (bool has_waited = false;; has_waited = true) {
        bool is_pending = build_profiles(run);
        run->result->has_pending_names = is_pending;
        if ((has_waited && !is_pending) || *run->is_cancelled || clock_now() >= deadline)
            return;
        stage_list_release(&run->result->stages);
        while (!objects_wait(run->query->objects, CANCEL_CHECK_INTERVAL, true) &&
               !*run->is_cancelled && clock_now() < deadline)
            continue;
    }
}

bool query_engine_run(struct query_engine *engine, const struct query *query,
                      const atomic_bool *is_cancelled, struct query_result *result)
{
    static const atomic_bool NEVER_CANCELLED = false;
    *result = (struct query_result){};
    struct query_run run = {&engine->cache, query, is_cancelled ?: &NEVER_CANCELLED,
                            .result = result};
    if (query->baseline)
        run.merged_ids = symbol_cache_find_rebuilt_objects(query->snapshot, query->baseline);
    build_named_profiles(&run);
    if (run.baseline && merge_renamed_functions(&run))
        build_named_profiles(&run);
    arrfree(run.merged_ids);
    result->profile = run.profile ? &run.profile->profile : nullptr;
    result->baseline = run.baseline ? &run.baseline->profile : nullptr;
    result->samples = query->needs_samples ? &run.filter->filter : nullptr;
    if (query->needs_table && !*run.is_cancelled)
        build_table(&run);
    if (query->needs_command_trees && !*run.is_cancelled)
        build_command_trees(&run);
    if (query->timeline && !*run.is_cancelled)
        build_timeline(&run);
    if (*run.is_cancelled) {
        query_result_deinit(result);
        return false;
    }
    stage_cache_set_latest(run.cache, result->stages);
    if (query->snapshot != engine->snapshot)
        stage_cache_evict(run.cache, nullptr); // No query returns to an earlier snapshot.
    engine->snapshot = query->snapshot;
    return true;
}

void query_result_deinit(struct query_result *result)
{
    table_destroy(result->table);
    arrfree(result->timeline.points);
    stage_list_release(&result->stages);
    *result = (struct query_result){};
}

struct query_engine *query_engine_create(void)
{
    return ALLOC(struct query_engine);
}

void query_engine_destroy(struct query_engine *engine)
{
    stage_list_release(&engine->cache.stages);
    stage_list_release(&engine->cache.latest);
    free(engine);
}
