#include "agg/query/call_tree/grouped.h"

#include "agg/query/call_tree/layout.h"

// Returns the index of the path's node, after adding those that the group lacks. `node_by_path` is
// shared by all groups: an index up to `group_node` belongs to an earlier one.
static uint32_t insert_path(struct pending_node **pending, const struct stack_path *paths,
                            uint32_t *node_by_path, uint32_t group_node, path_id path)
{
    uint32_t new_count = 0;
    path_id known = path;
    for (; known != ID_NONE && node_by_path[known] <= group_node; known = paths[known].callers)
        new_count++;
    uint32_t parent = known == ID_NONE ? group_node : node_by_path[known];
    if (!new_count)
        return parent;
    uint32_t first = (uint32_t)arraddnindex(*pending, new_count);
    for (uint32_t node = first + new_count; node-- > first; path = paths[path].callers) {
        (*pending)[node] =
            (struct pending_node){.location = paths[path].location, .parent = node - 1};
        node_by_path[path] = node;
    }
    (*pending)[first].parent = parent;
    return first + new_count - 1;
}

static void build_tree(struct grouped_call_tree *grouped)
{
    const struct grouping *grouping = grouped->grouping;
    const struct profile *profile = grouping->profile;
    const struct symbolized_stacks *stacks = &profile->stacks;
    AUTO_FREE uint32_t *node_by_path = ALLOC_ZEROED_TABLE(uint32_t, stacks->path_count);
    AUTO_ARRAY struct pending_node *pending = nullptr;
    // This is usually enough, and growing would fragment the heap.
    arrsetcap(pending, stacks->path_count + stacks->path_count / 16 + grouping->count + 1);
    arrput(pending, (struct pending_node){.location = ID_NONE});
    for (group_id group = 0; group < grouping->count; group++) {
        uint32_t group_node = grouped->node_by_group[group] = (uint32_t)arrlenu(pending);
        arrput(pending, (struct pending_node){.location = ID_NONE});
        for (uint32_t i = grouping->starts[group]; i < grouping->starts[group + 1]; i++) {
            entry_id entry = grouping->entries[i];
            grouped->node_by_entry[entry] = insert_path(&pending, stacks->paths, node_by_path,
                                                        group_node, profile->entries[entry].path);
        }
    }
    // Each group's nodes are contiguous in both orders, so the groups' own indexes stay.
    grouped->tree = call_tree_lay_out(stacks, pending, (uint32_t)arrlenu(pending), nullptr);
    for (entry_id entry = 0; entry < profile->entry_count; entry++)
        grouped->node_by_entry[entry] = pending[grouped->node_by_entry[entry]].position;
}

static void sum_periods(struct grouped_call_tree *grouped)
{
    const struct profile *profile = grouped->grouping->profile;
    struct call_tree *tree = &grouped->tree;
    for (size_t member = 1; member < profile->summary.member_count; member++)
        grouped->member_totals[member] = ALLOC_ZEROED_TABLE(double, tree->count);
    for (entry_id id = 0; id < profile->entry_count; id++) {
        const struct profile_entry *entry = &profile->entries[id];
        call_index node = grouped->node_by_entry[id];
        if (entry->member)
            grouped->member_totals[entry->member][node] += entry->period;
        else
            tree->nodes[node].self += entry->period;
    }
    call_tree_sum_totals(tree);
    for (size_t member = 1; member < profile->summary.member_count; member++) {
        double *totals = grouped->member_totals[member];
        for (call_index node = tree->count - 1; node; node--)
            totals[tree->nodes[node].parent] += totals[node];
    }
}

void grouped_call_tree_init(struct grouped_call_tree *grouped, const struct grouping *grouping)
{
    *grouped = (struct grouped_call_tree){
        .grouping = grouping,
        .node_by_group = ALLOC_TABLE(call_index, grouping->count),
        .node_by_entry = ALLOC_TABLE(call_index, grouping->profile->entry_count),
    };
    build_tree(grouped);
    sum_periods(grouped);
}

void grouped_call_tree_deinit(struct grouped_call_tree *grouped)
{
    call_tree_deinit(&grouped->tree);
    free(grouped->node_by_group);
    free(grouped->node_by_entry);
    for (size_t member = 0; member < GROUP_MAX; member++)
        free(grouped->member_totals[member]);
}

entry_id grouped_call_tree_find_heaviest(const struct grouped_call_tree *grouped, group_id group,
                                         call_index node)
{
    const struct grouping *grouping = grouped->grouping;
    const struct profile_entry *entries = grouping->profile->entries;
    entry_id heaviest = ID_NONE;
    for (uint32_t i = grouping->starts[group]; i < grouping->starts[group + 1]; i++) {
        entry_id entry = grouping->entries[i];
        call_index leaf = grouped->node_by_entry[entry];
        if (leaf >= node && leaf < grouped->tree.nodes[node].end &&
            (heaviest == ID_NONE || entries[entry].period > entries[heaviest].period))
            heaviest = entry;
    }
    return heaviest;
}
