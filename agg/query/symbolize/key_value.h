// The value of each sort key for a sample or for a source location.
#pragma once

#include "agg/query/scope.h"
#include "agg/query/symbolize/stacks.h"
#include "base/string_pool.h"

struct key_context {
    const struct snapshot *snapshot;
    const struct symbolized_stacks *stacks;
    const struct scope *scope;
    // Holds the texts that have to be formatted. With nullptr such values have only their ids.
    struct string_pool *texts;
};

// Whether the key differs from frame to frame of a stack. KEY_SYMOFF does not: paths have no
// offsets, so it is always the leaf's.
static inline bool key_is_of_location(enum sort_key key)
{
    return key_is_of_frame(key) && key != KEY_SYMOFF;
}

// Whether the task's labels alone decide it.
static inline bool key_is_of_task(enum sort_key key)
{
    enum label_id label = key_get_label(key);
    return label != LABEL_COUNT && label_descriptors[label].scope == LABEL_SCOPE_TASK;
}

struct key_value key_get_location_value(const struct key_context *context, enum sort_key key,
                                        location_id id);

// For the other keys. `path` is the cell's, and only KEY_PARENT reads it.
struct key_value key_get_sample_value(const struct key_context *context, enum sort_key key,
                                      cell_id id, path_id path);

// A row's identity is the sum of a term for each key, so the terms of its sample and those of its
// location are hashed separately. Without the last key's term it is that of the row's parent.
struct key_hash {
    identity all, last;
};

struct key_hash key_hash_sample(const struct key_context *context, const struct sort_keys *keys,
                                cell_id cell, path_id path);
struct key_hash key_hash_location(const struct key_context *context, const struct sort_keys *keys,
                                  location_id location);
