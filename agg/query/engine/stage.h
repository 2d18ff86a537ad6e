// The cached, reference-counted output of one stage of a query.
#pragma once

#include "agg/query/aggregate/timeline.h"
#include "agg/query/table/aggregation.h"

enum stage_kind : uint8_t {
    STAGE_SYMBOLS,
    STAGE_TRIE,
    STAGE_FILTER,
    STAGE_PROFILE,
    STAGE_TIMELINE,
    STAGE_GROUPING,
    STAGE_CALL_TREE,
    STAGE_AGGREGATION,
};

// A stage borrows from those before it. Whoever refers to it refers to those too.
struct query_stage {
    atomic_uint reference_count;
    enum stage_kind kind;
    identity key;
    uint64_t serial; // Stands for the stage in the keys of later ones.
    bool is_built;
    union {
        struct symbol_cache symbols;
        struct stack_trie trie;
        struct filter_cache filter;
        struct profile profile;
        struct timeline_cache timeline;
        struct grouping grouping;
        struct grouped_call_tree call_tree;
        struct aggregation aggregation;
    };
};

// The zero value is empty. One thread at a time.
struct stage_cache {
    struct query_stage **stages; // An stb_ds array of references, as are all lists of stages.
    struct query_stage **latest; // Those of the latest complete query.
    uint64_t last_serial;
};

// The cached stage that follows `input` (or nullptr) with these parameters, or else a new one for
// the caller to build. A reference to it is appended to `*used`. A new stage evicts all but those
// in `*used` and `latest`, so at most two queries hold stages, and undoing a change is free.
struct query_stage *stage_cache_get(struct stage_cache *cache, struct query_stage ***used,
                                    enum stage_kind kind, const struct query_stage *input,
                                    identity parameters);

// Evicts every stage that is in neither `used` nor `latest`.
void stage_cache_evict(struct stage_cache *cache, struct query_stage *const *used);

void stage_cache_set_latest(struct stage_cache *cache, struct query_stage *const *used);

void stage_list_release(struct query_stage ***stages); // On any thread. Leaves it empty.

// True once for each stage.
static inline bool stage_needs_building(struct query_stage *stage)
{
    bool is_new = !stage->is_built;
    stage->is_built = true;
    return is_new;
}
