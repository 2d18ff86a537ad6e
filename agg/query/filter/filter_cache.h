// Evaluates a scope's zoom and filters, and caches the result for each cell. It is valid for one
// stack trie. One thread at a time.
#pragma once

#include "agg/query/symbolize/key_value.h"
#include "agg/query/symbolize/stack_trie.h"

typedef uint16_t zoom_mask; // A bit for each filter of a zoom.
static_assert(ZOOM_MAX <= 8 * sizeof(zoom_mask));

struct filter_cache {
    struct stack_trie *trie;
    struct scope scope; // Only its zoom and filters are used.
    bool is_active;     // Otherwise it includes every cell.

    // Private stb_ds arrays.
    enum filter_result : uint8_t { FILTER_UNEVALUATED, FILTER_INCLUDED, FILTER_EXCLUDED } * cells;
    bool *locations;
    zoom_mask *location_masks, *path_masks; // The FILTER_THROUGH functions that each contains.
};

// The same for two scopes that include the same samples, and 0 for one that excludes none.
identity filter_get_key(const struct scope *scope);

// `trie` outlives the cache.
void filter_cache_init(struct filter_cache *filter, struct stack_trie *trie,
                       const struct scope *scope);
void filter_cache_deinit(struct filter_cache *filter);

bool filter_cache_evaluate_cell(struct filter_cache *filter, cell_id cell);

static inline bool filter_cache_includes_cell(struct filter_cache *filter, cell_id cell)
{
    return !filter->is_active || filter_cache_evaluate_cell(filter, cell);
}

// Whether a frame at `location` passes the scope's filters on frames, and so may have a row.
bool filter_includes_location(const struct key_context *context, location_id location);
