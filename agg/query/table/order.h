// Which of a table's rows are shown, and in what order.
#pragma once

#include "agg/query/table/table.h"

// Applies the ranking, and sets `row_count`. Of a long table it sorts only the top.
void table_sort(struct table *table);

// Sorts the remaining rows on first access to one of them.
const struct table_row *table_get_row(const struct table *table, size_t index);
ptrdiff_t table_find_row(const struct table *table, identity id); // Its index, or -1.
