// Gives each distinct fixed-size key a dense id: 0, 1, 2... Keys are never removed.
// Keys are compared as bytes, so a key type has no padding.
//
//     ID_TABLE(node_table, struct node)
//
// declares struct node_table, whose zero value is empty, with `keys[id]` and `index.count`, and
// node_table_intern, _find, _reserve, _bytes and _deinit; and _prefetch and _prefetch_all, for keys
// that will be looked up soon.
// `keys` is a shared block, and moves when the table grows.
//
// TREE_TABLE declares the same for the nodes of a tree, whose keys start with their parent's id.
// A node whose id is its parent's plus one has an implicit id, and is omitted from the hash index.
// Stacks are added from the root down, so that is most nodes.
#pragma once

#include "base/hash.h"
#include "base/shared_block.h"

constexpr uint32_t ID_NONE = UINT32_MAX;

enum id_table_kind : uint8_t { ID_TABLE_PLAIN, ID_TABLE_TREE };

struct id_index {
    // A slot is 0, or an id plus one under `id_mask`, with the key's hash in the bits above it.
    uint32_t *slots;
    uint32_t slot_mask, id_mask;
    uint32_t free_slots; // Before the load factor reaches its limit.
    uint32_t count, capacity;
};

// Grows the capacity to at least `minimum_count` keys, and returns the new address of `keys`.
void *id_index_grow(struct id_index *index, void *keys, size_t key_size, enum id_table_kind kind,
                    size_t minimum_count);

#define ID_INLINE static inline __attribute__((always_inline, unused))

// The id that `key` has if it is omitted from the hash index, or ID_NONE.
ID_INLINE uint32_t id_index_get_implicit_id(const void *key, enum id_table_kind kind)
{
    uint32_t parent;
    if (kind == ID_TABLE_PLAIN)
        return ID_NONE;
    memcpy(&parent, key, sizeof parent);
    return parent + 1;
}

// The slot that holds `key`, or the empty one where it belongs.
ID_INLINE uint32_t *id_index_probe(const struct id_index *index, const void *keys, const void *key,
                                   size_t key_size, uint32_t hash)
{
    for (uint32_t probe = hash;; probe++) {
        uint32_t *slot = &index->slots[probe & index->slot_mask];
        if (!*slot)
            return slot;
        if ((*slot ^ hash) & ~index->id_mask)
            continue;
        size_t id = (*slot & index->id_mask) - 1;
        if (memcmp((const char *)keys + id * key_size, key, key_size) == 0)
            return slot;
    }
}

// A lookup misses the cache for its slot and then for its key. This overlaps many such misses.
ID_INLINE void id_index_prefetch_all(const struct id_index *index, const void *keys,
                                     const void *upcoming, size_t count, size_t key_size)
{
    constexpr size_t BATCH = 256;
    __attribute__((uninitialized)) uint32_t hashes[BATCH];
    for (size_t first = 0; first < count && index->count; first += BATCH) {
        size_t length = MIN(count - first, BATCH);
        for (size_t i = 0; i < length; i++) {
            hashes[i] =
                (uint32_t)XXH3_64bits((const char *)upcoming + (first + i) * key_size, key_size);
            __builtin_prefetch(&index->slots[hashes[i] & index->slot_mask]);
        }
        for (size_t i = 0; i < length; i++) {
            uint32_t probe = hashes[i], slot;
            while ((slot = index->slots[probe++ & index->slot_mask]) &&
                   (slot ^ hashes[i]) & ~index->id_mask)
                continue;
            if (slot)
                __builtin_prefetch((const char *)keys + ((slot & index->id_mask) - 1) * key_size);
        }
    }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a name and a type.
#define ID_TABLE_OF_KIND(name, key_type, kind)                                                     \
    struct name {                                                                                  \
        key_type *keys;                                                                            \
        struct id_index index;                                                                     \
    };                                                                                             \
    ID_INLINE uint32_t name##_hash(key_type key)                                                   \
    {                                                                                              \
        return (uint32_t)XXH3_64bits(&key, sizeof key);                                            \
    }                                                                                              \
    ID_INLINE bool name##_has_implicit_id(const struct name *table, key_type key)                  \
    {                                                                                              \
        uint32_t id = id_index_get_implicit_id(&key, kind);                                        \
        return id < table->index.count && memcmp(&table->keys[id], &key, sizeof key) == 0;         \
    }                                                                                              \
    [[maybe_unused]] static inline uint32_t name##_intern(struct name *table, key_type key)        \
    {                                                                                              \
        struct id_index *index = &table->index;                                                    \
        if (name##_has_implicit_id(table, key))                                                    \
            return id_index_get_implicit_id(&key, kind);                                           \
        if (index->count == index->capacity || !index->free_slots)                                 \
            table->keys = id_index_grow(index, table->keys, sizeof key, kind, 0);                  \
        if (kind == ID_TABLE_PLAIN || id_index_get_implicit_id(&key, kind) != index->count) {      \
            uint32_t hash = name##_hash(key);                                                      \
            uint32_t *slot = id_index_probe(index, table->keys, &key, sizeof key, hash);           \
            if (*slot)                                                                             \
                return (*slot & index->id_mask) - 1;                                               \
            *slot = (hash & ~index->id_mask) | (index->count + 1);                                 \
            index->free_slots--;                                                                   \
        }                                                                                          \
        table->keys[index->count] = key;                                                           \
        return index->count++;                                                                     \
    }                                                                                              \
    [[maybe_unused]] static inline uint32_t name##_find(const struct name *table, key_type key)    \
    {                                                                                              \
        if (!table->index.count)                                                                   \
            return ID_NONE;                                                                        \
        if (name##_has_implicit_id(table, key))                                                    \
            return id_index_get_implicit_id(&key, kind);                                           \
        uint32_t slot =                                                                            \
            *id_index_probe(&table->index, table->keys, &key, sizeof key, name##_hash(key));       \
        return (slot & table->index.id_mask) - 1;                                                  \
    }                                                                                              \
    ID_INLINE void name##_reserve(struct name *table, size_t count)                                \
    {                                                                                              \
        if (count > table->index.capacity)                                                         \
            table->keys =                                                                          \
                id_index_grow(&table->index, table->keys, sizeof(key_type), kind, count);          \
    }                                                                                              \
    ID_INLINE void name##_prefetch(const struct name *table, key_type key)                         \
    {                                                                                              \
        if (table->index.count)                                                                    \
            __builtin_prefetch(&table->index.slots[name##_hash(key) & table->index.slot_mask]);    \
    }                                                                                              \
    ID_INLINE void name##_prefetch_all(const struct name *table, const key_type *keys,             \
                                       size_t count)                                               \
    {                                                                                              \
        id_index_prefetch_all(&table->index, table->keys, keys, count, sizeof *keys);              \
    }                                                                                              \
    ID_INLINE size_t name##_bytes(const struct name *table)                                        \
    {                                                                                              \
        return table->index.count * sizeof(key_type) + table->index.slot_mask * sizeof(uint32_t);  \
    }                                                                                              \
    [[maybe_unused]] static inline void name##_deinit(struct name *table)                          \
    {                                                                                              \
        shared_block_unref(table->keys);                                                           \
        free(table->index.slots);                                                                  \
        *table = (struct name){0};                                                                 \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define ID_TABLE(name, key_type) ID_TABLE_OF_KIND(name, key_type, ID_TABLE_PLAIN)
#define TREE_TABLE(name, key_type) ID_TABLE_OF_KIND(name, key_type, ID_TABLE_TREE)

ID_TABLE(identity_table, identity)
