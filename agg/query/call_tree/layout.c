#include "agg/query/call_tree/layout.h"

struct call_tree call_tree_lay_out(const struct symbolized_stacks *stacks,
                                   struct pending_node *pending, uint32_t count,
                                   const uint32_t *order)
{
    for (uint32_t index = 0; index < count; index++)
        pending[index].size = 1;
    for (uint32_t index = count - 1; index; index--)
        pending[pending[index].parent].size += pending[index].size;

    struct call_tree tree = {.stacks = stacks, .count = count};
    arrsetlen(tree.nodes, count);
    tree.nodes[0] = (struct call_tree_node){.location = pending[0].location, .end = count};
    // Once a node has its position, `size` is reused for the position of its next child.
    pending[0].position = 0;
    pending[0].size = 1;
    for (uint32_t i = 1; i < count; i++) {
        struct pending_node *node = &pending[order ? order[i - 1] : i];
        struct pending_node *parent = &pending[node->parent];
        node->position = parent->size;
        parent->size += node->size;
        tree.nodes[node->position] = (struct call_tree_node){
            .location = node->location,
            .parent = parent->position,
            .end = parent->size,
            .depth = tree.nodes[parent->position].depth + 1,
        };
        node->size = node->position + 1;
    }
    return tree;
}

void call_tree_sum_totals(struct call_tree *tree)
{
    struct call_tree_node *nodes = tree->nodes;
    for (call_index node = tree->count - 1; node; node--) {
        nodes[node].total += nodes[node].self;
        nodes[nodes[node].parent].total += nodes[node].total;
    }
    nodes[0].total += nodes[0].self;
}
