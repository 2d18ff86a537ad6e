// Stacks merged into a tree. The table's totals, a row's call chains, the flame graph and folded
// stacks all read this one form. It is immutable, and borrows its names from a profile.
//
// Nodes are in preorder: each is followed by its descendants, so a traversal is one pass over an
// array, and a subtree is a range of it.
#pragma once

#include "agg/query/aggregate/profile.h"

enum call_direction : uint8_t { CALL_DIRECTION_CALLERS, CALL_DIRECTION_CALLEES };

typedef uint32_t call_index; // Into call_tree.nodes. The root is 0, which also means "none".

struct call_tree_node {
    double total;         // The period of all the stacks that pass through the node.
    double self;          // The period of those that end at it.
    location_id location; // ID_NONE for a node that is no frame: a root or a group.
    call_index parent;
    call_index end; // One past its last descendant.
    uint32_t depth : 30;
    bool is_recursive : 1; // Repeated calls were folded into it.
    bool is_collapsed : 1; // Its descendants were left out, and count as its self.
};

// What only a tree for display has.
struct call_tree_details {
    identity id; // Of the names on the path from the root.
    const char *name;
    double change; // From the baseline, as COLUMN_CHANGE. NAN without one.
};

struct call_tree {
    const struct symbolized_stacks *stacks;
    call_index count;
    struct call_tree_node *nodes; // Both are stb_ds arrays.
    struct call_tree_details *details;
};

static inline void call_tree_deinit(struct call_tree *tree)
{
    arrfree(tree->nodes);
    arrfree(tree->details);
    *tree = (struct call_tree){};
}

static inline call_index call_tree_get_first_child(const struct call_tree *tree, call_index node)
{
    return tree->nodes[node].end > node + 1 ? node + 1 : 0;
}

static inline call_index call_tree_get_next_sibling(const struct call_tree *tree, call_index node)
{
    call_index next = tree->nodes[node].end;
    return next < tree->nodes[tree->nodes[node].parent].end ? next : 0;
}

// nullptr for a node that is no frame.
static inline const struct function *call_tree_get_function(const struct call_tree *tree,
                                                            call_index node)
{
    location_id location = tree->nodes[node].location;
    return location == ID_NONE ? nullptr : symbolized_stacks_get_function(tree->stacks, location);
}

// What a node is called: a function, or a group such as a command.
struct call_label {
    identity name_id;
    const char *name;
    location_id location; // Or ID_NONE.
};

static inline struct call_label call_label_from_location(const struct symbolized_stacks *stacks,
                                                         location_id location)
{
    const struct function *function = symbolized_stacks_get_function(stacks, location);
    return (struct call_label){function->name_id, function->name, location};
}
