#include "agg/query/call_tree/builder.h"

#include "agg/query/call_tree/layout.h"
#include "base/sort.h"

#include <math.h>

void tree_builder_init(struct tree_builder *builder, const struct symbolized_stacks *stacks,
                       struct call_label root)
{
    *builder = (struct tree_builder){.stacks = stacks};
    struct builder_node node = {.details = {root.name_id, root.name, NAN},
                                .location = root.location};
    arrput(builder->nodes, node);
}

// The node with this id, which is `new_node` if there is none yet.
static uint32_t intern_sibling(struct tree_builder *builder, identity id, uint32_t new_node)
{
    uint32_t index = identity_table_intern(&builder->sibling_ids, id);
    if (index == arrlenu(builder->siblings))
        arrput(builder->siblings, new_node);
    return builder->siblings[index];
}

uint32_t tree_builder_add_child(struct tree_builder *builder, uint32_t parent,
                                struct call_label label)
{
    struct builder_node *nodes = builder->nodes;
    identity id = identity_join(nodes[parent].details.id, label.name_id);
    uint32_t last = nodes[parent].last_child, new_node = (uint32_t)arrlenu(nodes);
    if (last) {
        if (nodes[last].details.id == id)
            return last;
        if (!nodes[last].previous_sibling)
            intern_sibling(builder, nodes[last].details.id, last);
        uint32_t child = intern_sibling(builder, id, new_node);
        if (child != new_node)
            return child;
    }
    nodes[parent].last_child = new_node;
    struct builder_node node = {
        .details = {id, label.name, NAN},
        .location = label.location,
        .parent = parent,
        .previous_sibling = last,
    };
    arrput(builder->nodes, node);
    return new_node;
}

// By node. To free.
static double *sum_totals(const struct builder_node *nodes, uint32_t count)
{
    double *totals = ALLOC_ZEROED_TABLE(double, count);
    for (uint32_t node = count - 1; node; node--)
        totals[nodes[node].parent] += totals[node] += nodes[node].self;
    return totals;
}

// Every node but the root, as call_tree_lay_out takes them. To free.
static uint32_t *sort_siblings(const struct builder_node *nodes, uint32_t count)
{
    uint32_t *sorted = ALLOC_TABLE(uint32_t, count), *next = sorted;
    AUTO_FREE double *totals = sum_totals(nodes, count);
    AUTO_ARRAY struct sort_item *items = nullptr; // Their indexes are into the two arrays below.
    AUTO_ARRAY uint32_t *children = nullptr;
    AUTO_ARRAY const char **names = nullptr;
    for (uint32_t parent = 0; parent < count; parent++) {
        arrclear(items);
        arrclear(children);
        arrclear(names);
        for (uint32_t child = nodes[parent].last_child; child;
             child = nodes[child].previous_sibling) {
            arrput(items, ((struct sort_item){0, (uint32_t)arrlenu(children)}));
            arrput(children, child);
            arrput(names, nodes[child].details.name);
        }
        size_t child_count = arrlenu(items);
        if (child_count > 1) {
            sort_by_text(items, child_count, names);

            for (size_t i = 0; i < child_count; i++)
                items[i].key = sort_get_descending_key((float)totals[children[items[i].index]]);
            sort_by_key(items, child_count);
        }
        for (size_t i = 0; i < child_count; i++)
            *next++ = children[items[i].index];
    }
    return sorted;
}

struct call_tree tree_builder_finish(struct tree_builder *builder)
{
    identity_table_deinit(&builder->sibling_ids);
    arrfree(builder->siblings);
    AUTO_ARRAY struct builder_node *nodes = builder->nodes;
    uint32_t count = (uint32_t)arrlenu(nodes);
    AUTO_FREE uint32_t *sorted = sort_siblings(nodes, count);
    AUTO_FREE struct pending_node *pending = ALLOC_TABLE(struct pending_node, count);
    for (uint32_t i = 0; i < count; i++)
        pending[i] =
            (struct pending_node){.location = nodes[i].location, .parent = nodes[i].parent};

    struct call_tree tree = call_tree_lay_out(builder->stacks, pending, count, sorted);
    arrsetlen(tree.details, count);
    for (uint32_t i = 0; i < count; i++) {
        struct call_tree_node *node = &tree.nodes[pending[i].position];
        node->self = nodes[i].self;
        node->is_recursive = nodes[i].is_recursive;
        tree.details[pending[i].position] = nodes[i].details;
    }
    call_tree_sum_totals(&tree);
    return tree;
}
