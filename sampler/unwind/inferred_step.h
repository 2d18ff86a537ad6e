// Unwinding by what the instructions show: callers of code without a table, and roots of fibers.
#pragma once

#include "sampler/unwind/walk.h"

// Moves the cursor to the caller of the latest frame, which has no table. On failure the cursor is
// unchanged, and the frame's rule becomes RULE_ROOT if it has no caller.
bool inferred_step_to_caller(struct unwind_walk *walk);

// For a stack that has not reached a root: if one of its last frames is the start of a fiber,
// removes the frames beyond that one and returns true.
bool inferred_step_trim_to_fiber_root(struct unwind_walk *walk);

// For a stack that is truncated: removes the last frame if the kernel's chain gave it and it
// follows no call. The frame pointer register then held a pointer to other data.
void inferred_step_trim_invalid_caller(struct unwind_walk *walk);

// Moves the cursor from JIT code to the interpreter that jumped to it, and whose frame it extends.
// On failure the cursor is unchanged.
bool inferred_step_to_interpreter(struct unwind_walk *walk);
