// Unwinding by frame pointer: in the stack copy, and along the kernel's callchain.
#pragma once

#include "sampler/unwind/walk.h"

// Moves the cursor to the caller of a frame that has no table. On failure it is unchanged.
bool frame_pointer_step(struct unwind_walk *walk);

// Continues with the kernel's chain, if that passes through the latest frame.
enum unwind_stop frame_pointer_join_chain(struct unwind_walk *walk);

// Pushes the callers in the kernel's chain from `chain_index` on.
enum unwind_stop frame_pointer_follow_chain(struct unwind_walk *walk, size_t chain_index);
