// Interns a sample's callers without a hash lookup for each frame. Each such lookup depends on the
// previous one, and the reader thread wakes with cold CPU caches.
#pragma once

#include "agg/store.h"

// The zero value is empty. It is valid for one store.
struct stack_cache {
    struct stack_cache_bucket *buckets;  // Complete lists of callers, by hash.
    struct stack_cache_call *recent[64]; // By thread id: its last new callers, outermost first.
};

// Starts to load what the next function needs for `sample`, and returns its `hash`.
identity stack_cache_prefetch(struct stack_cache *cache, const struct store *store,
                              const struct sample *sample);

// Returns the leaf's node, which the caller must intern.
struct stack_node stack_cache_intern_callers(struct stack_cache *cache, struct store *store,
                                             const struct sample *sample, identity hash);
void stack_cache_deinit(struct stack_cache *cache); // Leaves it empty.
