// A set of address ranges that never overlap: a new one splits or replaces those under it.
#pragma once

#include "sampler/collector/maps/mapping.h"

// The mapped file. The parts of a split mapping, and the copies made by fork, share it.
struct region_backing {
    size_t reference_count;
    struct object *object;      // nullptr until it is needed. Released with the backing.
    struct mapping_event event; // Its path points to the copy below.
    bool is_target_executable;
    bool is_unmapped; // Anonymous code has taken some of its addresses, and is not its text.
    char path[];
};

struct region {
    struct mapping mapping; // Its object is nullptr until the owner of the set fills it in.
    struct region_backing *backing;
};

constexpr size_t REGION_CACHE_SIZE = 16;

// The zero value is empty.
struct region_set {
    void *tree; // For tsearch.
    size_t count;
    struct region *cache[REGION_CACHE_SIZE];
};

// Adds a region with a new backing. nullptr if the range is empty.
struct region *region_set_add(struct region_set *regions, const struct mapping_event *event);
void region_set_remove(struct region_set *regions, run_address start, run_address end);

// Any one region that overlaps the range, or nullptr.
struct region *region_set_find_overlap(const struct region_set *regions, run_address start,
                                       run_address end);

// Appends all regions that overlap the range to the stb_ds array `*list`.
void region_set_list_overlaps(const struct region_set *regions, run_address start, run_address end,
                              struct region ***list);

// The nearest regions below and above an `address` that no region contains. Each may be nullptr.
void region_set_find_neighbors(const struct region_set *regions, run_address address,
                               const struct region *neighbors[2]);

[[nodiscard]] struct region **region_set_list(const struct region_set *regions); // An stb_ds array.

// Fills an empty set. The copies share their backings, and have no objects filled in.
void region_set_copy(struct region_set *copy, const struct region_set *regions);
void region_set_deinit(struct region_set *regions);

static inline struct region *region_set_find(struct region_set *regions, run_address address)
{
    struct region **cache = &regions->cache[(address >> 20 ^ address >> 40) % REGION_CACHE_SIZE];
    if (*cache && address >= (*cache)->mapping.start && address < (*cache)->mapping.end)
        return *cache;
    struct region *region = region_set_find_overlap(regions, address, address + 1);
    if (region)
        *cache = region;
    return region;
}
