// An immutable view of the histogram and its history: the tables that queries read.
// It is reference-counted, and any thread may read it.
#pragma once

#include "agg/slice.h"

#include <stdatomic.h>

// Dense indexes into the tables of a snapshot.
typedef uint32_t frame_id;
typedef uint32_t stack_id; // ID_NONE (base/id_table.h) is the empty stack.
typedef uint32_t label_set_id;

// A node of the trie of all stacks. `callers` is lower than the node's own id.
struct stack_node {
    stack_id callers;
    frame_id frame;
};

// Samples that differ only in their time and values.
struct snapshot_cell {
    stack_id stack;
    label_set_id task;   // Index into `task_labels`.
    label_set_id labels; // Index into `sample_labels`.
    uint32_t event;      // An event_index, widened so that the struct has no padding.
};

struct snapshot {
    atomic_uint reference_count;
    // Snapshots with the same `resources` give ids the same meaning: their tables only grow.
    struct store_resources *resources;
    const struct frame *frames;
    const struct stack_node *stacks;
    const struct label_set *const *task_labels, *const *sample_labels;
    const struct snapshot_cell *cells;
    uint32_t frame_count, stack_count, task_label_count, sample_label_count, cell_count;
    const struct slice **slices; // An stb_ds array of contiguous slices, oldest first.
    struct run_info run;
};

struct snapshot *snapshot_ref(struct snapshot *snapshot); // Both accept nullptr.
void snapshot_unref(struct snapshot *snapshot);
struct span snapshot_get_span(const struct snapshot *snapshot);
size_t snapshot_get_slice_count(const struct snapshot *snapshot);

static inline const struct run_info *snapshot_get_run_info(const struct snapshot *snapshot)
{
    return &snapshot->run;
}

static inline size_t snapshot_get_node_count(const struct snapshot *snapshot)
{
    return snapshot->stack_count;
}

static inline struct span snapshot_get_slice_span(const struct snapshot *snapshot, size_t slice)
{
    return snapshot->slices[slice]->span;
}

static inline struct interval_counts snapshot_get_slice_counts(const struct snapshot *snapshot,
                                                               size_t slice)
{
    return snapshot->slices[slice]->counts;
}

static inline union label_value snapshot_get_label(const struct snapshot *snapshot,
                                                   const struct snapshot_cell *cell,
                                                   enum label_id label)
{
    return label_set_get(label_descriptors[label].scope == LABEL_SCOPE_TASK
                             ? snapshot->task_labels[cell->task]
                             : snapshot->sample_labels[cell->labels],
                         label);
}

// Expands `item` to a sample without its time and task. `frames` is an stb_ds array for its stack.
struct sample snapshot_expand_item(const struct snapshot *snapshot, struct slice_item item,
                                   struct frame **frames);
