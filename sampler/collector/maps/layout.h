// The regions of an address space, shared copy-on-write between a process and its forks.
#pragma once

#include "sampler/collector/maps/context.h"
#include "sampler/collector/maps/regions.h"

struct maps_layout {
    struct maps_context *context;
    size_t reference_count;
    uint64_t version;
    bool has_jit; // Such a layout is never shared, because each process has its own JIT object.
    struct region_set regions;
};

// Whether no file backs the mapping, so that its code was generated or copied at run time.
bool maps_is_anonymous(const struct mapping_event *event);

struct maps_layout *maps_layout_create(struct maps_context *context);
struct maps_layout *maps_layout_fork(struct maps_layout *parent);
void maps_layout_unref(struct maps_layout *layout);

// Returns the new region, or nullptr if `event` changes nothing. Replaces a shared `*layout`.
struct region *maps_layout_add(struct maps_layout **layout, const struct mapping_event *event);
