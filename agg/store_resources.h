// The strings, objects and label sets that a store's tables point to. They are freed with the last
// of the store and its snapshots. Only the store's thread may add to them.
#pragma once

#include "base/arena.h"
#include "base/string_pool.h"

#include <stdatomic.h>

struct store_object {
    struct object *object;
};

ID_TABLE(store_object_table, struct store_object)

struct store_resources {
    atomic_uint reference_count;
    struct string_pool strings;
    struct store_object_table objects;
    struct arena records; // Label sets, and the addresses that they point to.
};

[[nodiscard]] struct store_resources *store_resources_create(void);
void store_resources_unref(struct store_resources *resources);

// Takes a reference to `object`, unless it is nullptr or already retained.
void store_resources_retain_object(struct store_resources *resources, struct object *object);

// Returns the one clean copy of `text`.
const char *store_resources_intern_text(struct store_resources *resources, const char *text);
