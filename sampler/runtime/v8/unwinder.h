// Steps over one V8 frame in a copy of the stack, and lists the functions that it stands for.
#pragma once

#include "sampler/runtime/v8/locator.h"

struct v8_unwinder {
    struct v8_locator locator;
    uint64_t wasm_frame_types; // A bit for each frame type that WebAssembly code creates.
};

void v8_unwinder_init(struct v8_unwinder *unwinder, struct runtime_target *target,
                      const struct v8_layout *layout);

// As runtime_ops.unwind.
enum runtime_step v8_unwinder_step(struct v8_unwinder *unwinder, nanos time,
                                   struct unwind_cursor *cursor, bool is_interrupted,
                                   struct runtime_frame_list *list);
