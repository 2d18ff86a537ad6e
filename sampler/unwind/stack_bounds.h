// Which copy of the stack a walk reads, and whether the end of that copy stopped it.
#pragma once

#include "sampler/unwind/walk.h"

// Call it at the first frame and after a signal frame, which may lead to another stack. The cursor
// then reads the input's pages, if they reach further from its stack pointer.
void stack_bounds_select_copy(struct unwind_walk *walk);

// Call it when no step from the latest frame succeeded. `rule` is from its table, or inferred.
void stack_bounds_check_truncation(struct unwind_walk *walk, const struct unwind_rule *rule);

// Completes the input's usage, at the end of the walk.
void stack_bounds_finish_usage(struct unwind_walk *walk, enum unwind_stop stop);
