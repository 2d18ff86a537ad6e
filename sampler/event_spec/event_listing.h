// Searches the event names of all providers.
#pragma once

#include "sampler/event_spec/tracepoints.h"

struct event_listing {
    char *name, *source, *description;
    bool can_open;
};

// An stb_ds array of the events whose name, description or source matches `text`; all if nullptr.
struct event_listing *event_listing_search(const struct kernel_ops *kernel, const char *text);
void event_listing_free(struct event_listing *listing);

// The known name with the minimum edit distance from `name`, to free, or nullptr if none is close.
char *event_listing_find_nearest(struct tracepoints *tracepoints, const char *name);
