// Reads the functions and positions of JavaScript code.
#pragma once

#include "sampler/runtime/v8/code.h"

// Finds the function of `code`. It stays unknown if `closure` belongs to another function, and for
// unoptimized code if `closure` is 0 or no longer readable.
void v8_code_resolve(struct v8_functions *functions, struct v8_code *code, v8_value closure);

// Lists the functions that are active at `offset` in `code`, innermost first.
void v8_code_list_frames(const struct v8_code *code, int32_t offset, run_address stack_pointer,
                         struct runtime_frame_list *list);
