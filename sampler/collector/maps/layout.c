#include "sampler/collector/maps/layout.h"

#include "symbols/object.h"

#include <fnmatch.h>

struct maps_layout *maps_layout_create(struct maps_context *context)
{
    struct maps_layout *layout = ALLOC(struct maps_layout);
    *layout = (struct maps_layout){
        .context = context, .reference_count = 1, .version = ++context->last_version};
    return layout;
}

void maps_layout_unref(struct maps_layout *layout)
{
    if (--layout->reference_count)
        return;
    layout->context->region_count -= layout->regions.count;
    region_set_deinit(&layout->regions);
    free(layout);
}

// Exchanges a reference to `shared` for a layout that has no other references.
static struct maps_layout *unshare_layout(struct maps_layout *shared)
{
    if (shared->reference_count == 1)
        return shared;
    shared->reference_count--;
    struct maps_layout *copy = maps_layout_create(shared->context);
    copy->has_jit = shared->has_jit;
    region_set_copy(&copy->regions, &shared->regions);
    copy->context->region_count += copy->regions.count;
    return copy;
}

struct maps_layout *maps_layout_fork(struct maps_layout *parent)
{
    parent->reference_count++;
    return parent->has_jit ? unshare_layout(parent) : parent;
}

bool maps_is_anonymous(const struct mapping_event *event)
{
    static const char *const prefixes[] = {"//anon", "[anon",     "[heap]",        "[stack",
                                           "/SYSV",  "/dev/zero", "/anon_hugepage"};
    for (size_t i = 0; i < countof(prefixes); i++) {
        if (strncmp(event->path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    // A JIT shares a memfd with its own writable view. A program loaded from one is private.
    return !event->path[0] || (event->is_shared && fnmatch("/memfd:*", event->path, 0) == 0) ||
           strstr(event->path, "/libhugetlbfs.tmp.");
}

// Most events repeat a known mapping: a JIT changes protections constantly, and /proc lists what
// records have already reported.
static bool is_already_mapped(const struct maps_layout *layout, const struct mapping_event *event,
                              bool is_jit)
{
    const struct region *old = region_set_find_overlap(&layout->regions, event->start, event->end);
    if (!old || old->mapping.start > event->start || old->mapping.end < event->end)
        return false;
    if (is_jit || old->mapping.is_jit)
        return is_jit == old->mapping.is_jit;
    return event->inode && event->inode == old->backing->event.inode &&
           event->device == old->backing->event.device &&
           strcmp(event->path, old->backing->path) == 0 &&
           event->start - event->offset == old->mapping.start - old->mapping.offset &&
           // A library that is overwritten in place and loaded again differs only in its content.
           (!event->time || (old->backing->object && object_is_unchanged(old->backing->object)));
}

struct region *maps_layout_add(struct maps_layout **layout, const struct mapping_event *event)
{
    bool is_jit = maps_is_anonymous(event);
    if (is_already_mapped(*layout, event, is_jit))
        return nullptr;
    struct maps_layout *owned = *layout = unshare_layout(*layout);
    if (region_set_find_overlap(&owned->regions, event->start, event->end))
        owned->version = ++owned->context->last_version;
    owned->context->region_count -= owned->regions.count;
    struct region *region = region_set_add(&owned->regions, event);
    owned->context->region_count += owned->regions.count;
    region->mapping.is_jit = is_jit;
    region->mapping.is_shared = event->is_shared;
    owned->has_jit |= is_jit;
    return region;
}
