// Builds slices, and maintains lists of them.
#pragma once

#include "agg/slice.h"

// Sums items by cell. The zero value is empty.
struct slice_builder {
    struct slice_item *items;
    uint32_t *item_index_by_cell; // Never cleared: an index is valid only if its item has the cell.
};

void slice_builder_add_item(struct slice_builder *builder, struct slice_item item);

// Moves the items to a new slice, which the caller must release.
[[nodiscard]] const struct slice *slice_builder_finish(struct slice_builder *builder,
                                                       struct span span,
                                                       struct interval_counts counts);
void slice_builder_deinit(struct slice_builder *builder);

// An stb_ds array of contiguous slices, oldest first, that holds a reference to each.
typedef const struct slice **slice_list;

[[nodiscard]] slice_list slice_list_copy(slice_list slices);
void slice_list_free(slice_list *slices);
size_t slice_list_get_bytes(slice_list slices);
void slice_list_remove_before(slice_list *slices, nanos time);

// Merges adjacent slices that are short for their age. With a `coarseness` of 1, one-second slices
// remain for two minutes. `builder` must be empty, and is left empty.
void slice_list_coarsen(slice_list *slices, unsigned coarseness, struct slice_builder *builder);
