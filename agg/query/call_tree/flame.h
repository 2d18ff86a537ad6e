// All of a profile's stacks as one tree, for flame graphs and folded stacks.
#pragma once

#include "agg/query/call_tree/grouped.h"

// The part of a flame graph that can be seen, which for a large profile is a small one. A node that
// is out of focus is collapsed.
struct flame_focus {
    const identity *path; // The ids of nodes from the root down, which are all in focus.
    size_t path_length;
    uint32_t zoom_depth; // No other node is, down to this depth.
    double min_share;    // Below it, those with this share of the profile are.
    const char *search;  // So is any node above a name that contains this. Or nullptr.
};

// Siblings are in the order of their names. Under the root come the commands and then the outermost
// frames (CALL_DIRECTION_CALLEES), or else the leaves first and the commands last.
// Both trees are grouped by KEY_COMM. `baseline` and `focus` may be nullptr.
struct call_tree flame_tree_build(const struct grouped_call_tree *commands,
                                  const struct grouped_call_tree *baseline,
                                  enum call_direction direction, const struct flame_focus *focus);

// The period of the stacks that have `text`, in any case, in a function's name or in their command.
double flame_sum_matches(const struct grouped_call_tree *commands, const char *text);
