// Recognizes the interpreter's native frames, also in a stripped build.
#pragma once

#include "base/id_table.h"
#include "sampler/runtime/target.h"
#include "sampler/unwind/types.h"

struct python_native_stack {
    const struct unwind_input *input;
    const struct unwound_frame *frames;
    size_t depth;
};

struct python_native_code {
    struct runtime_target *target;
    struct runtime_range eval, eval_cold; // The parts of _PyEval_EvalFrameDefault.
    struct identity_table eval_call_sites;
    bool has_gc_candidates;
    struct identity_table gc_candidates; // The start addresses of functions.
    struct identity_table call_sites;
    bool *is_gc_call; // An stb_ds array, by call site id.
};

void python_native_code_init(struct python_native_code *code, struct runtime_target *target);
void python_native_code_deinit(struct python_native_code *code);
size_t python_native_code_get_size(const struct python_native_code *code);

// These return the index of a frame, or the stack's depth if there is none.

// The innermost frame in the interpreter's file.
size_t python_native_find_interpreter(const struct python_native_code *code,
                                      const struct python_native_stack *stack);

// The innermost frame of the evaluation loop, at `first_index` or further out.
size_t python_native_find_eval(struct python_native_code *code,
                               const struct python_native_stack *stack, size_t first_index);

// The garbage collector's outermost frame. Valid only while its `collecting` flag is set.
size_t python_native_find_collector(struct python_native_code *code,
                                    const struct python_native_stack *stack);
