#include "symbols/table/source_store.h"

static uint32_t intern_text(struct source_store *store, const char *text)
{
    return text ? string_pool_intern(&store->strings, text) : ID_NONE;
}

static const char *get_text(const struct source_store *store, uint32_t id)
{
    return id == ID_NONE ? nullptr : store->strings.texts[id];
}

void source_store_put(struct source_store *store, file_offset offset,
                      const struct lookup_source *source)
{
    uint32_t id = ID_NONE;
    for (size_t i = MIN(source->depth, INLINE_DEPTH_MAX); i--;) {
        const struct lookup_frame *frame = &source->frames[i];
        struct source_store_frame stored = {intern_text(store, frame->function),
                                            intern_text(store, frame->file), frame->line, id};
        id = source_frame_table_intern(&store->frames, stored);
    }
    uint32_t index = offset_table_intern(&store->offsets, offset);
    arrsetlen(store->innermost, store->offsets.index.count);
    store->innermost[index] = id;
}

bool source_store_get(const struct source_store *store, file_offset offset,
                      struct lookup_source *source)
{
    uint32_t index = offset_table_find(&store->offsets, offset);
    source->depth = 0;
    if (index == ID_NONE)
        return false;
    for (uint32_t id = store->innermost[index]; id != ID_NONE; id = store->frames.keys[id].outer) {
        const struct source_store_frame *frame = &store->frames.keys[id];
        source->frames[source->depth++] = (struct lookup_frame){
            get_text(store, frame->function), get_text(store, frame->file), frame->line};
    }
    return true;
}

size_t source_store_get_size(const struct source_store *store)
{
    return offset_table_bytes(&store->offsets) + arrlenu(store->innermost) * sizeof(uint32_t) +
           source_frame_table_bytes(&store->frames) + string_pool_bytes(&store->strings);
}

void source_store_deinit(struct source_store *store)
{
    offset_table_deinit(&store->offsets);
    arrfree(store->innermost);
    source_frame_table_deinit(&store->frames);
    string_pool_deinit(&store->strings);
}
