// Maps offsets to source locations. The zero value is empty. Not thread-safe.
#pragma once

#include "base/string_pool.h"
#include "symbols/lookup.h"

// A frame, and the id of the one that inlined it. Strings are ids too, and ID_NONE is none.
struct source_store_frame {
    uint32_t function, file, line, outer;
};

ID_TABLE(source_frame_table, struct source_store_frame)
ID_TABLE(offset_table, file_offset)

struct source_store {
    struct offset_table offsets;
    uint32_t *innermost; // By offset id.
    struct source_frame_table frames;
    struct string_pool strings;
};

void source_store_put(struct source_store *store, file_offset offset,
                      const struct lookup_source *source);

// Whether `offset` is stored, even with no frames. The strings last as long as the store.
bool source_store_get(const struct source_store *store, file_offset offset,
                      struct lookup_source *source);

size_t source_store_get_size(const struct source_store *store);
void source_store_deinit(struct source_store *store); // Leaves it empty.
