// Builds a call tree for display, in which siblings of the same name are one node.
#pragma once

#include "agg/query/call_tree/call_tree.h"

struct builder_node {
    struct call_tree_details details;
    double self;
    location_id location;
    uint32_t parent, last_child, previous_sibling;
    bool is_recursive;
};

struct tree_builder {
    const struct symbolized_stacks *stacks;
    struct builder_node *nodes; // stb_ds array. The root is 0, which also means "none".
    // Most nodes are only children, and are found without this index.
    struct identity_table sibling_ids;
    uint32_t *siblings;
};

// The root's id is `root.name_id`.
void tree_builder_init(struct tree_builder *builder, const struct symbolized_stacks *stacks,
                       struct call_label root);

// The parent's child with that label, which is added if it is new.
uint32_t tree_builder_add_child(struct tree_builder *builder, uint32_t parent,
                                struct call_label label);

// Orders siblings by their totals, then by name. Frees the builder.
struct call_tree tree_builder_finish(struct tree_builder *builder);
