// Symbolizes a store's frames on demand, and caches their functions and source locations.
// Its tables only grow, and its strings keep their addresses. One thread at a time.
#pragma once

#include "agg/query/scope.h"
#include "agg/query/symbolize/stacks.h"
#include "base/string_pool.h"

#include <regex.h>

ID_TABLE(location_table, struct source_location)

struct cached_frame {
    uint32_t locations; // The only one, or else where they start in `inline_locations`.
    uint32_t object;
    uint8_t location_count; // 0 until it is symbolized.
    bool is_pending;
};

struct function_pattern {
    bool is_set;
    regex_t compiled;
};

struct symbol_cache {
    struct snapshot *snapshot; // The latest that it has been updated to.
    uint64_t version;          // Rises when a name that it has given changes.
    bool has_pending_names;    // The loader is still reading some.
    bool inlines, lines;
    struct function_pattern ignore_callees, parent;
    struct identity_table merged_ids;

    struct string_pool strings;
    struct arena lookup_strings;
    struct identity_table function_ids, object_ids;
    struct function *functions; // A shared block.
    uint32_t function_capacity;
    struct location_table locations;
    struct cached_object *objects; // These three are stb_ds arrays.
    struct cached_frame *frames;
    location_id *inline_locations;
    label_set_id named_label_sets; // So many have no address whose name is still pending.
};

// One frame's locations, innermost first. Valid until another frame is symbolized.
struct frame_locations {
    const location_id *ids;
    size_t count;
};

// An stb_ds array of the object names that have more than one build id in the two snapshots.
// Addresses do not compare across builds, so all unnamed code in such an object is one function.
identity *symbol_cache_find_rebuilt_objects(const struct snapshot *snapshot,
                                            const struct snapshot *baseline);

// Adds to `base_ids` the names that are ambiguous in `cache` and unique in `other`: a build has
// added an overload, say. For a comparison, all functions with such a name are one.
void symbol_cache_find_renamed_functions(const struct symbol_cache *cache,
                                         const struct symbol_cache *other,
                                         struct identity_table *base_ids);

// The same for all snapshots and scopes that one cache can be updated to.
// `merged_ids` is an stb_ds array of the results of the two functions above.
identity symbol_cache_get_key(const struct snapshot *snapshot, const struct scope *scope,
                              const identity *merged_ids);

void symbol_cache_init(struct symbol_cache *cache, struct snapshot *snapshot,
                       const struct scope *scope, const identity *merged_ids);
void symbol_cache_deinit(struct symbol_cache *cache);

// Extends the cache to the snapshot's frames, and looks up again those whose names may have
// changed.
void symbol_cache_update(struct symbol_cache *cache, struct snapshot *snapshot,
                         const struct scope *scope);

// Looks the frame up, and returns whether its locations changed.
bool symbol_cache_resolve_frame(struct symbol_cache *cache, frame_id frame);

static inline struct frame_locations symbol_cache_get_locations(struct symbol_cache *cache,
                                                                frame_id frame)
{
    const struct cached_frame *cached = &cache->frames[frame];
    if (!cached->location_count)
        symbol_cache_resolve_frame(cache, frame);
    return (struct frame_locations){cached->location_count > 1
                                        ? &cache->inline_locations[cached->locations]
                                        : &cached->locations,
                                    cached->location_count};
}

// Valid until another frame is symbolized.
static inline const struct function *symbol_cache_get_function(const struct symbol_cache *cache,
                                                               location_id location)
{
    return &cache->functions[cache->locations.keys[location].function];
}
