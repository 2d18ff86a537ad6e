// Go's morestack moves to the system stack to grow a goroutine's own. Its callers are then recorded
// only in the runtime's structures, which the BPF program reads.
#pragma once

#include "sampler/unwind/walk.h"

// For a latest frame in morestack. False if the frame pointer is the best remaining source.
bool goroutine_needs_saved_callers(struct unwind_walk *walk);

enum unwind_stop goroutine_push_saved_callers(struct unwind_walk *walk);
