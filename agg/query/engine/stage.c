#include "agg/query/engine/stage.h"

static void deinit_output(struct query_stage *stage)
{
    switch (stage->kind) {
    case STAGE_SYMBOLS:
        symbol_cache_deinit(&stage->symbols);
        break;
    case STAGE_TRIE:
        stack_trie_deinit(&stage->trie);
        break;
    case STAGE_FILTER:
        filter_cache_deinit(&stage->filter);
        break;
    case STAGE_PROFILE:
        profile_deinit(&stage->profile);
        break;
    case STAGE_TIMELINE:
        timeline_cache_deinit(&stage->timeline);
        break;
    case STAGE_GROUPING:
        grouping_deinit(&stage->grouping);
        break;
    case STAGE_CALL_TREE:
        grouped_call_tree_deinit(&stage->call_tree);
        break;
    case STAGE_AGGREGATION:
        aggregation_deinit(&stage->aggregation);
        break;
    }
}

void stage_list_release(struct query_stage ***stages)
{
    for (size_t i = 0; i < arrlenu(*stages); i++) {
        struct query_stage *stage = (*stages)[i];
        if (atomic_fetch_sub(&stage->reference_count, 1) != 1)
            continue;
        if (stage->is_built)
            deinit_output(stage);
        free(stage);
    }
    arrfree(*stages);
}

static void append_reference(struct query_stage ***stages, struct query_stage *stage)
{
    atomic_fetch_add(&stage->reference_count, 1);
    arrput(*stages, stage);
}

// `stages` may list one stage several times.
static void append_references(struct query_stage ***stages, struct query_stage *const *others)
{
    for (size_t i = 0; i < arrlenu(others); i++)
        append_reference(stages, others[i]);
}

void stage_cache_evict(struct stage_cache *cache, struct query_stage *const *used)
{
    stage_list_release(&cache->stages);
    append_references(&cache->stages, cache->latest);
    append_references(&cache->stages, used);
}

struct query_stage *stage_cache_get(struct stage_cache *cache, struct query_stage ***used,
                                    enum stage_kind kind, const struct query_stage *input,
                                    identity parameters)
{
    identity key = identity_join(input ? input->serial : 0, parameters);
    struct query_stage *stage = nullptr;
    for (size_t i = 0; !stage && i < arrlenu(cache->stages); i++)
        if (cache->stages[i]->kind == kind && cache->stages[i]->key == key)
            stage = cache->stages[i];
    if (!stage) {
        stage_cache_evict(cache, *used);
        stage = ALLOC(struct query_stage);
        stage->kind = kind;
        stage->key = key;
        stage->serial = ++cache->last_serial;
        append_reference(&cache->stages, stage);
    }
    append_reference(used, stage);
    return stage;
}

void stage_cache_set_latest(struct stage_cache *cache, struct query_stage *const *used)
{
    stage_list_release(&cache->latest);
    append_references(&cache->latest, used);
}
