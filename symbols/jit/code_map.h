// The code that a runtime has generated, over time. New code can replace old, so each entry has a
// generation, greater than that of all that it replaced, which the upper 16 bits of an offset hold.
// The zero value is empty. Not thread-safe.
#pragma once

#include "base/id_table.h"

#define CODE_ADDRESS_BITS 48
#define CODE_ADDRESS_MASK (((uint64_t)1 << CODE_ADDRESS_BITS) - 1)

struct code_map_entry {
    run_address start;
    nanos start_time; // 0 if it predates all samples: it has generation 0, and the last wins.
    file_offset code_offset, lines_offset; // Offsets in a jitdump, or 0.
    uint32_t size;
    uint32_t name;
    uint16_t generation;
    bool replaces_evicted; // What it replaced is no longer in the map.
};

ID_TABLE(bucket_table, uint64_t)

struct code_map {
    struct code_map_entry *codes; // In the order written.
    char *names;
    struct bucket_table buckets; // Of addresses, by their upper bits.
    uint32_t *newest;            // By bucket id: the first link of its chain, plus one.
    struct code_map_link *links;
};

// Sets `code.name` and `code.generation`. Duplicate and invalid entries are ignored.
void code_map_add(struct code_map *map, struct code_map_entry code, const char *name,
                  size_t length);

// The offset for a sample. Code that is described only later is assumed to have existed already.
file_offset code_map_get_offset(const struct code_map *map, run_address address, nanos time);

// The results last until the map changes.
const struct code_map_entry *code_map_find_address(const struct code_map *map, run_address address,
                                                   nanos time);
const struct code_map_entry *code_map_find_offset(const struct code_map *map, file_offset offset);
const char *code_map_get_name(const struct code_map *map, const struct code_map_entry *code);

size_t code_map_get_size(const struct code_map *map);

// Evicts replaced code, and then the oldest, until about `bytes` remain.
void code_map_shrink(struct code_map *map, size_t bytes);
void code_map_deinit(struct code_map *map);
