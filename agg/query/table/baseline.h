// Matches a baseline's rows with a profile's.
#pragma once

#include "agg/query/table/aggregation.h"

// For each row of `baseline`, the row of `current` that it is compared with, or ID_NONE. To free.
// Another build may have another file name, and another run has other process ids, so rows without
// an exact match are matched by their function's name alone.
aggregation_row_id *baseline_match_rows(const struct aggregation *current,
                                        const struct aggregation *baseline);
