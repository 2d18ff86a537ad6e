// Which columns a table has, and what they are called.
#pragma once

#include "agg/query/table/table.h"

// The columns to show, numbers first and then the table's keys. Empty memory columns are left out.
struct columns columns_choose(const struct table *table, const struct column_options *options);

struct column_text column_get_heading(const struct table *table, struct column column,
                                      const struct column_options *options);
struct column_text column_get_name(const struct table *table, struct column column); // For JSON.
