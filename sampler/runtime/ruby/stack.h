// Lists a thread's control frames, and finds the position of each among its native frames.
#pragma once

#include "sampler/runtime/ruby/methods.h"

// The values of runtime_frame.function that are not method ids.
enum ruby_marker : uint64_t {
    RUBY_MARKER_UNKNOWN = UINT64_C(1) << 32,
    RUBY_MARKER_GC,
    RUBY_MARKER_GVL_WAIT,
};

// As runtime_ops.list_frames. A frame's `position` is its pc, or 0.
bool ruby_stack_list_frames(struct ruby_heap *heap, struct ruby_methods *methods,
                            const struct unwind_input *input,
                            const struct unwound_frame *native_frames, size_t native_depth,
                            struct runtime_frame_list *list);
