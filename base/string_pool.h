// Interns strings: one copy of each, with a dense id. The zero value is empty.
// A string keeps its address until string_pool_deinit. Not thread-safe.
#pragma once

#include "base/arena.h"
#include "base/id_table.h"

struct string_pool {
    struct identity_table identities; // keys[id] is identity_of_text(texts[id]).
    const char **texts;
    struct arena storage;
    size_t text_bytes;
};

uint32_t string_pool_intern(struct string_pool *pool, const char *text);
const char *string_pool_intern_text(struct string_pool *pool,
                                    const char *text); // nullptr gives nullptr.
size_t string_pool_bytes(const struct string_pool *pool);
void string_pool_deinit(struct string_pool *pool);
