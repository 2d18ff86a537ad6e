// Annotates a runtime's function, whose items are source lines instead of instructions.
#pragma once

#include "agg/query/aggregate/profile.h"
#include "agg/query/annotate/items.h"

// Replaces the items and the sums of `annotation`, whose range is in a source file.
void source_lines_update(struct annotation *annotation, const struct profile *profile);
