#include "sampler/collector/maps/regions.h"

#include "base/alloc.h"
#include "symbols/object.h"

#include <search.h>

// Ranges that overlap compare as equal, which orders a set of ranges that do not.
static int compare_ranges(const void *left, const void *right)
{
    const struct mapping *a = left, *b = right;
    return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct region *insert_copy(struct region_set *regions, const struct region *original)
{
    struct region *region = alloc_copy(original, sizeof *original, sizeof *original);
    if (!tsearch(region, &regions->tree, compare_ranges))
        alloc_abort(sizeof *region);
    region->backing->reference_count++;
    regions->count++;
    return region;
}

static void destroy_region(void *pointer)
{
    struct region *region = pointer;
    if (--region->backing->reference_count == 0) {
        object_unref(region->backing->object);
        free(region->backing);
    }
    free(region);
}

struct region *region_set_find_overlap(const struct region_set *regions, run_address start,
                                       run_address end)
{
    struct mapping range = {.start = start, .end = end};
    const void *node = start < end ? tfind(&range, &regions->tree, compare_ranges) : nullptr;
    return node ? *(struct region *const *)node : nullptr;
}

// The search finds the topmost match, so the recursion is no deeper than the tree.
void region_set_list_overlaps(const struct region_set *regions, run_address start, run_address end,
                              struct region ***list)
{
    for (struct region *region; (region = region_set_find_overlap(regions, start, end));
         start = region->mapping.end) {
        region_set_list_overlaps(regions, start, region->mapping.start, list);
        arrput(*list, region);
    }
}

struct region_search {
    struct mapping range;
    const struct region **neighbors;
};

// The last region that a failing search visits on each side is the nearest on that side.
static int compare_and_record(const void *key, const void *region)
{
    const struct region_search *search = key;
    int order = compare_ranges(&search->range, region);
    search->neighbors[order < 0] = region;
    return order;
}

void region_set_find_neighbors(const struct region_set *regions, run_address address,
                               const struct region *neighbors[2])
{
    struct region_search search = {{.start = address, .end = address + 1}, neighbors};
    neighbors[0] = neighbors[1] = nullptr;
    tfind(&search, &regions->tree, compare_and_record);
}

static void remove_range(struct region_set *regions, struct region *region, run_address start,
                         run_address end)
{
    struct region below = *region, above = *region;
    below.mapping.end = start;
    above.mapping.start = end;
    above.mapping.offset += end - region->mapping.start;

    tdelete(region, &regions->tree, compare_ranges);
    regions->count--;
    if (region->mapping.start < start)
        insert_copy(regions, &below);
    if (region->mapping.end > end)
        insert_copy(regions, &above);
    destroy_region(region);
    memset((void *)regions->cache, 0, sizeof regions->cache);
}

void region_set_remove(struct region_set *regions, run_address start, run_address end)
{
    for (struct region *region; (region = region_set_find_overlap(regions, start, end));)
        remove_range(regions, region, start, end);
}

struct region *region_set_add(struct region_set *regions, const struct mapping_event *event)
{
    if (event->start >= event->end)
        return nullptr;
    region_set_remove(regions, event->start, event->end);

    size_t path_size = strlen(event->path) + 1;
    struct region_backing *backing = alloc_bytes(sizeof *backing + path_size);
    *backing = (struct region_backing){.event = *event};
    backing->event.path = memcpy(backing->path, event->path, path_size);
    struct mapping mapping = {.start = event->start, .end = event->end, .offset = event->offset};
    return insert_copy(regions, &(struct region){mapping, backing});
}

static void append_node(const void *node, VISIT visit, void *list)
{
    if (visit == postorder || visit == leaf)
        arrput(*(struct region ***)list, *(struct region *const *)node);
}

struct region **region_set_list(const struct region_set *regions)
{
    struct region **list = nullptr;
    twalk_r(regions->tree, append_node, (void *)&list);
    return list;
}

void region_set_copy(struct region_set *copy, const struct region_set *regions)
{
    AUTO_ARRAY struct region **list = region_set_list(regions);
    for (size_t i = 0; i < arrlenu(list); i++)
        insert_copy(copy, list[i])->mapping.object = nullptr;
}

void region_set_deinit(struct region_set *regions)
{
    tdestroy(regions->tree, destroy_region);
    *regions = (struct region_set){0};
}
