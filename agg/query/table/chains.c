#include "agg/query/table/chains.h"

#include "agg/query/call_tree/builder.h"

// Lists the nodes of each row in the group of `row`, so that a row's chains cost only their size.
static void index_group(struct chain_index *index, const struct aggregation *aggregation,
                        const struct grouped_call_tree *tree, aggregation_row_id row)
{
    group_id group = aggregation->rows[row].group;
    while (row && aggregation->rows[row - 1].group == group)
        row--;
    AUTO_FREE uint32_t *row_by_class =
        ALLOC_ARRAY(uint32_t, arrlenu(aggregation->class_hashes)); // Plus one.
    for (; row < arrlenu(aggregation->rows) && aggregation->rows[row].group == group; row++)
        row_by_class[aggregation->rows[row].class] = row + 1;

    const struct call_tree_node *nodes = tree->tree.nodes;
    call_index group_node = tree->node_by_group[group];
    for (call_index node = nodes[group_node].end; --node > group_node;) {
        uint32_t row_end = row_by_class[aggregation->class_by_location[nodes[node].location].class];
        if (row_end) {
            index->next[node] = index->first[row_end - 1];
            index->first[row_end - 1] = node;
        }
    }
    index->is_indexed[group] = true;
}

// Returns the tree whose nodes `index` lists.
static const struct call_tree *
index_row(struct chain_index *index, const struct aggregation *aggregation, aggregation_row_id row)
{
    if (!aggregation->tree && !index->own_tree) {
        index->own_tree = ALLOC(struct grouped_call_tree);
        grouped_call_tree_init(index->own_tree, aggregation->grouping);
    }
    const struct grouped_call_tree *tree = aggregation->tree ?: index->own_tree;
    if (!index->is_indexed) {
        index->is_indexed = ALLOC_ARRAY(bool, aggregation->grouping->count);
        index->first = ALLOC_ARRAY(call_index, arrlenu(aggregation->rows));
        index->next = ALLOC_TABLE(call_index, tree->tree.count);
    }
    if (!index->is_indexed[aggregation->rows[row].group])
        index_group(index, aggregation, tree, row);
    return &tree->tree;
}

struct chain_builder {
    const struct call_tree *source;
    struct tree_builder tree;
    bool has_root_frame; // The row is a function, and the root stands for its frame.
    // By a hash of the name, whether it may be in the tree. Only then can it be an ancestor's.
    bool *has_name;
    size_t name_slot_count;
    uint32_t *node_by_depth; // Scratch for add_callees.
};

static bool *get_name_slot(const struct chain_builder *builder, identity name_id)
{
    return &builder->has_name[(name_id & UINT32_MAX) * builder->name_slot_count >> 32];
}

// The child of `parent` for a source node, or the ancestor with the same name if there is one.
static uint32_t follow_call(struct chain_builder *builder, uint32_t parent, call_index source_node)
{
    const struct symbolized_stacks *stacks = builder->source->stacks;
    struct call_label label =
        call_label_from_location(stacks, builder->source->nodes[source_node].location);
    struct builder_node *nodes = builder->tree.nodes;
    bool *may_recurse = get_name_slot(builder, label.name_id);
    for (uint32_t ancestor = parent; *may_recurse; ancestor = nodes[ancestor].parent) {
        if (nodes[ancestor].location != ID_NONE &&
            symbolized_stacks_get_function(stacks, nodes[ancestor].location)->name_id ==
                label.name_id) {
            nodes[ancestor].is_recursive = true;
            return ancestor;
        }
        if (!ancestor)
            break;
    }
    *may_recurse = true;
    return tree_builder_add_child(&builder->tree, parent, label);
}

static uint32_t start_chain(struct chain_builder *builder, call_index source_node)
{
    return builder->has_root_frame ? 0 : follow_call(builder, 0, source_node);
}

static void add_callers(struct chain_builder *builder, call_index source_node, double period)
{
    const struct call_tree_node *source = builder->source->nodes;
    uint32_t node = start_chain(builder, source_node);
    for (call_index at = source[source_node].parent; source[at].location != ID_NONE;
         at = source[at].parent)
        node = follow_call(builder, node, at);
    builder->tree.nodes[node].self += period;
}

static void add_callees(struct chain_builder *builder, call_index top)
{
    const struct call_tree_node *source = builder->source->nodes;
    for (call_index at = top; at < source[top].end;) {
        if (source[at].total <= 0) {
            at = source[at].end;
            continue;
        }
        uint32_t depth = source[at].depth - source[top].depth;
        uint32_t node = depth ? follow_call(builder, builder->node_by_depth[depth - 1], at)
                              : start_chain(builder, top);
        builder->tree.nodes[node].self += source[at++].self;
        arrsetlen(builder->node_by_depth, depth);
        arrput(builder->node_by_depth, node);
    }
}

// Each stack counts from where it first enters the row. Without totals, the callers are those of
// the row's own samples.
static void add_chains(struct chain_builder *builder, call_index first, const call_index *next,
                       enum call_direction direction, bool has_totals)
{
    const struct call_tree_node *source = builder->source->nodes;
    for (call_index at = first, subtree_end = 0; at; at = next[at]) {
        if (source[at].total <= 0)
            continue;
        if (direction == CALL_DIRECTION_CALLERS && !has_totals) {
            if (source[at].self > 0)
                add_callers(builder, at, source[at].self);
        } else if (at < subtree_end) {
            builder->tree.nodes[0].is_recursive = builder->has_root_frame;
        } else if (direction == CALL_DIRECTION_CALLERS) {
            add_callers(builder, at, source[at].total);
        } else {
            add_callees(builder, at);
        }
        subtree_end = MAX(subtree_end, source[at].end);
    }
}

struct call_tree table_build_chains(const struct table *table, const struct table_row *row,
                                    enum call_direction direction)
{
    const struct aggregation *aggregation = table_get_aggregation(table, row);
    const struct symbolized_stacks *stacks = &aggregation->profile->stacks;
    struct chain_index *index = &table->cache->chains[row->level][row->is_baseline_only];
    struct chain_builder builder = {
        .source = index_row(index, aggregation, row->source),
        .has_root_frame = row->function && aggregation_has_callers(&aggregation->keys),
        .name_slot_count = 4 * (size_t)stacks->function_count,
    };
    builder.has_name = ALLOC_ARRAY(bool, builder.name_slot_count);
    struct call_label root = {row->id, "", ID_NONE};
    if (builder.has_root_frame) {
        root = (struct call_label){row->id, row->function->name,
                                   aggregation->rows[row->source].location};
        *get_name_slot(&builder, row->function->name_id) = true;
    }
    tree_builder_init(&builder.tree, stacks, root);
    add_chains(&builder, index->first[row->source], index->next, direction, aggregation->tree);
    free(builder.has_name);
    arrfree(builder.node_by_depth);
    return tree_builder_finish(&builder.tree);
}
