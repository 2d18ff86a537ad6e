// Makes a smaller store with the same totals. It reads only a snapshot, so any thread can run it.
//
// Light stacks of one slice are merged at random: one of them survives, with a probability in
// proportion to its period, and takes the periods of the others. So every stack that remains is a
// real one with its real labels, and any sum by function, caller, label or time is unbiased.
#pragma once

#include "agg/store.h"

// Carried from one pruning to the next. The zero value is the initial state.
struct prune_state {
    double threshold; // A stack is light under this share of its event's period.
    uint64_t random;
    // An stb_ds array for the owner to free, by frame id in the pruned store: how much period
    // merging has added to the frame, in thresholds.
    float *errors;
};

struct prune_options {
    size_t budget;      // In bytes. With SIZE_MAX nothing is merged.
    bool favors_recent; // The threshold rises with a slice's age.
};

// Initializes `store` with the slices of `snapshot`, in about the budget at most.
void prune_snapshot(const struct snapshot *snapshot, struct prune_options options,
                    struct prune_state *state, struct store *store);
