// The call tree of a grouping: under the root a node for each group, and under that the paths of
// the group's entries. Its size follows what the profile's window touches. Immutable.
#pragma once

#include "agg/query/aggregate/grouping.h"
#include "agg/query/call_tree/call_tree.h"

struct grouped_call_tree {
    const struct grouping *grouping;
    struct call_tree tree; // Its periods are those of the profile's own event. It has no details.
    call_index *node_by_group;
    call_index *node_by_entry;        // Where the entry's path ends.
    double *member_totals[GROUP_MAX]; // By node, for each other event of the profile.
};

void grouped_call_tree_init(struct grouped_call_tree *grouped, const struct grouping *grouping);
void grouped_call_tree_deinit(struct grouped_call_tree *grouped);

// The heaviest entry that ends at or under `node`, which is in `group`.
entry_id grouped_call_tree_find_heaviest(const struct grouped_call_tree *grouped, group_id group,
                                         call_index node);
