// Determines the events and slices of a pprof file: from stacktop's description, or else its
// header.
#pragma once

#include "agg/formats/pprof/decoder.h"
#include "agg/formats/pprof/description.h"

// An event's period is a sample's value at `value_index`, times `scale`.
struct run_layout_event {
    size_t value_index;
    uint64_t scale;
};

struct run_layout {
    bool is_stacktop; // stacktop wrote the file.
    struct run_layout_event events[EVENTS_MAX];
    ptrdiff_t count_index;            // The index of the value that is a sample's count, or -1.
    struct description_slice *slices; // stb_ds array of at least one, for the caller to free.
};

// Also fills in the import's run.
[[nodiscard]] bool run_layout_read(struct run_layout *layout, struct decoder *decoder);
