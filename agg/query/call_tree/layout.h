// Puts the nodes of a tree that was built in any order into preorder.
#pragma once

#include "agg/query/call_tree/call_tree.h"

// The root has the index 0, and a parent has a lower index than its children.
struct pending_node {
    location_id location;
    uint32_t parent;
    uint32_t size;       // Private to call_tree_lay_out.
    call_index position; // In the tree. Set by call_tree_lay_out.
};

// A tree with all periods 0. Siblings are ordered as in `order`, which lists every index but the
// root's, parents before their children; or by index if it is nullptr.
struct call_tree call_tree_lay_out(const struct symbolized_stacks *stacks,
                                   struct pending_node *pending, uint32_t count,
                                   const uint32_t *order);

// Sets each node's total from the self periods.
void call_tree_sum_totals(struct call_tree *tree);
