#include "base/id_table.h"

static constexpr uint32_t INITIAL_SLOT_COUNT = 64;
static constexpr uint32_t BATCH = 64;

static uint32_t get_usable_slot_count(uint32_t mask)
{
    return (uint32_t)(((uint64_t)mask + 1) / 4 * 3);
}

static uint32_t grow_mask(size_t count, uint32_t minimum)
{
    uint32_t mask = minimum | (INITIAL_SLOT_COUNT - 1);
    while (get_usable_slot_count(mask) < count)
        mask = 2 * mask + 1;
    return mask;
}

// Prefetches all slots of a batch before filling any, so that their cache misses overlap.
static void index_batch(struct id_index *index, const char *keys, size_t key_size,
                        enum id_table_kind kind, uint32_t first)
{
    __attribute__((uninitialized)) uint32_t hashes[BATCH], ids[BATCH];
    uint32_t count = 0;
    for (uint32_t id = first; id < MIN(first + BATCH, index->count); id++) {
        if (id_index_get_implicit_id(keys + id * key_size, kind) == id)
            continue;
        hashes[count] = (uint32_t)XXH3_64bits(keys + id * key_size, key_size);
        __builtin_prefetch(&index->slots[hashes[count] & index->slot_mask]);
        ids[count++] = id;
    }
    for (uint32_t i = 0; i < count; i++) {
        uint32_t position = hashes[i];
        while (index->slots[position & index->slot_mask])
            position++;
        index->slots[position & index->slot_mask] = (hashes[i] & ~index->id_mask) | (ids[i] + 1);
    }
    index->free_slots -= count;
}

// Doubles whichever of the keys and the slots are half full.
void *id_index_grow(struct id_index *index, void *keys, size_t key_size, enum id_table_kind kind,
                    size_t minimum_count)
{
    minimum_count = MAX(minimum_count, 2 * (size_t)index->count);
    size_t indexed = get_usable_slot_count(index->slot_mask) - index->free_slots;
    size_t slot_count = kind == ID_TABLE_PLAIN ? minimum_count : 2 * indexed;
    index->slot_mask = grow_mask(slot_count, index->slot_mask);
    if (index->id_mask != grow_mask(minimum_count, index->id_mask)) {
        index->id_mask = grow_mask(minimum_count, index->id_mask);
        index->capacity = get_usable_slot_count(index->id_mask);
        keys = shared_block_grow(keys, index->count * key_size, index->capacity * key_size);
    }
    free(index->slots);
    index->slots = ALLOC_ZEROED_TABLE(uint32_t, (size_t)index->slot_mask + 1);
    index->free_slots = get_usable_slot_count(index->slot_mask);
    for (uint32_t first = 0; first < index->count; first += BATCH)
        index_batch(index, keys, key_size, kind, first);
    return keys;
}
