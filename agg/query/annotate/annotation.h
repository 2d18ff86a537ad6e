// One function's instructions, with the samples that fell on each. One thread at a time.
// The code is decoded once; an update sums the samples again, and adds names that have arrived.
// All strings are clean text, and last as long as the annotation.
#pragma once

#include "agg/query/annotate/hits.h"
#include "agg/query/annotate/items.h"

// It has no items until its first update.
struct annotation *annotation_create(struct code_range range, enum disassembler_syntax syntax);
void annotation_destroy(struct annotation *annotation); // Takes nullptr.

// Never waits for names.
void annotation_update(struct annotation *annotation, const struct profile *profile);

// A period as a percentage of the function's.
static inline double annotation_get_percent(const struct annotation *annotation, double period)
{
    return annotation->period > 0 ? 100 * period / annotation->period : 0;
}

// An stb_ds array of the items that have samples, heaviest first.
uint32_t *annotation_sort_by_period(const struct annotation *annotation);

// The code of a function in the profile. False if it has none: a mark, an unmapped address.
bool code_range_find_function(const struct profile *profile, identity function,
                              struct code_range *range);

// The function that an item calls or jumps out to, and how far into it. A call through the PLT or
// the GOT leads to the function of that name, if the profile has it.
bool code_range_find_target(const struct annotation *annotation, const struct annotation_item *item,
                            const struct profile *profile, struct code_range *range,
                            uint64_t *offset);
