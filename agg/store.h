// The mutable tables behind a histogram, private to agg/. They only grow, so a snapshot shares them
// and records their lengths. To shrink, a store is copied into a new one (prune.h).
#pragma once

#include "agg/slice_list.h"
#include "agg/snapshot.h"
#include "agg/store_resources.h"
#include "base/id_table.h"

ID_TABLE(store_frame_table, struct frame)
TREE_TABLE(store_stack_table, struct stack_node)
ID_TABLE(store_cell_table, struct snapshot_cell)

// Gives dense ids and stable addresses to records of variable size.
struct store_record_table {
    struct identity_table hashes;
    const void **records; // A shared block, by id. The records are in the store's resources.
    size_t bytes;
};

struct store {
    struct store_resources *resources;
    struct store_frame_table frames;
    struct store_stack_table stacks;
    struct store_record_table label_sets[LABEL_SCOPE_COUNT], addresses;
    struct store_cell_table cells;
    slice_list slices;
    struct slice_builder open_slice;
};

void store_init(struct store *store);
void store_deinit(struct store *store);
size_t store_get_table_bytes(const struct store *store); // All but the closed slices.

static inline frame_id store_intern_frame(struct store *store, struct frame frame)
{
    uint32_t next_id = store->frames.index.count;
    frame_id id = store_frame_table_intern(&store->frames, frame);
    if (id == next_id)
        store_resources_retain_object(store->resources, frame.object);
    return id;
}

label_set_id store_intern_labels(struct store *store, enum label_scope scope,
                                 const struct label_values *labels);

static inline stack_id store_intern_call(struct store *store, stack_id callers, frame_id frame)
{
    return store_stack_table_intern(&store->stacks, (struct stack_node){callers, frame});
}

// Appends the items of `open_slice` to `slices`.
void store_close_slice(struct store *store, struct span span, struct interval_counts counts);

// Leaves the snapshot's `run` zero.
[[nodiscard]] struct snapshot *store_take_snapshot(const struct store *store);
