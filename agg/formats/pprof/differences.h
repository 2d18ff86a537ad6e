// Negative values, as in Go's delta profiles. Periods are unsigned, so a decrease is added as its
// magnitude, under names that are marked as such. Shares are then of the sum of all magnitudes, as
// in `go tool pprof`.
#pragma once

#include "agg/formats/import/import.h"
#include "base/string_pool.h"

#define DIFFERENCES_SUFFIX " [decrease]"

ID_TABLE(differences_frame_table, struct frame)

// The zero value is empty.
struct differences {
    struct identity_table keys;
    int64_t *net_values; // By id in `keys`.
    struct differences_frame_table frame_ids;
    struct frame *marked_frames; // By id in frame_ids.
    struct string_pool commands;

    // The results of differences_mark_sample.
    struct frame *stack;
    struct sample_task task;
};

void differences_deinit(struct differences *differences);

// Go gives each allocation size of one stack its own sample. These two sum such values by `key`, so
// that an increase and a decrease cancel. The sum saturates, and is 0 once it has been taken.
void differences_add_value(struct differences *differences, identity key, int64_t value);
int64_t differences_take_value(struct differences *differences, identity key);

// Sets `differences->stack` and `differences->task` to marked copies of `frames` and `task`.
void differences_mark_sample(struct differences *differences, struct import *import,
                             const struct frame *frames, size_t depth,
                             const struct sample_task *task);
