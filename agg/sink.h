// The output of every source, and the input of a file source.
#pragma once

#include "agg/histogram.h"
#include "base/notices.h"
#include "base/wakeup.h"
#include "symbols/objects.h"

#include <stdatomic.h>
#include <stdio.h>

struct sink {
    struct histogram *histogram;
    struct objects *objects;
    struct notices *notices;
    const struct wakeup *changed; // Signalled when a snapshot would show more. May be nullptr.
};

// A file source reads this into an empty histogram, then closes its slice and sets `has_ended`.
struct input {
    FILE *stream; // At its start. May be a pipe.
    const char *name;
    uint64_t size;              // 0 for a pipe.
    atomic_uint_least64_t done; // The source counts bytes here, for the progress display.
    const atomic_bool
        *cancelled; // Or nullptr. Once set, the source ends with the data read so far.
};

static inline bool input_is_cancelled(const struct input *input)
{
    return input->cancelled && atomic_load_explicit(input->cancelled, memory_order_relaxed);
}
