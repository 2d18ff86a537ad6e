// Steps from one of HotSpot's x86-64 stack frames to its caller.
#pragma once

#include "sampler/runtime/jvm/sites.h"
#include "sampler/runtime/ops.h"

// As runtime_ops.unwind, for a pc in the code cache. A listed frame's function is a
// jvm_function_id, and its position is a bytecode index.
void jvm_unwind_frame(struct jvm_sites *sites, struct jvm_reader *reader,
                      struct unwind_cursor *cursor, bool is_interrupted,
                      struct runtime_frame_list *list);
