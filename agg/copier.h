// Copies items from a snapshot into a store, where their frames, stacks and labels have other ids.
#pragma once

#include "agg/store.h"

struct copier {
    const struct snapshot *source;
    struct store *destination;
    // The new id plus one, by old id. 0 until it is copied.
    uint32_t *frames, *stacks, *task_labels, *sample_labels[2]; // The last by is_pruned.
    stack_id *pending_stacks;
};

void copier_init(struct copier *copier, const struct snapshot *source, struct store *destination);
void copier_deinit(struct copier *copier);

// Adds it to the destination's open slice, with LABEL_PRUNED if `is_pruned`.
void copier_add_item(struct copier *copier, struct slice_item item, bool is_pruned);
