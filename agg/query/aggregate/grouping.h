// Divides a profile's entries by the sort keys that have one value for a whole sample. Immutable.
#pragma once

#include "agg/query/aggregate/profile.h"

typedef uint32_t group_id;

struct grouping {
    const struct profile *profile;
    group_id count;
    entry_id *entries; // Those of group G are from starts[G] up to starts[G + 1].
    uint32_t *starts;
    entry_id *heaviest; // By group.
};

// The same for all lists of keys that give the same grouping.
identity grouping_get_key(const struct sort_keys *keys);

void grouping_init(struct grouping *grouping, const struct profile *profile,
                   const struct sort_keys *keys);
void grouping_deinit(struct grouping *grouping);
