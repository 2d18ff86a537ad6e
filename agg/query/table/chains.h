// The callers or callees of one row.
#pragma once

#include "agg/query/table/table.h"

// The heaviest sibling comes first, recursion is folded, and the root stands for the row. A row
// without a function gives its stacks from the leaves (callers) or the outermost frames (callees).
struct call_tree table_build_chains(const struct table *table, const struct table_row *row,
                                    enum call_direction direction);
