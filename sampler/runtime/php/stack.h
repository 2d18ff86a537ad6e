// Finds where PHP's frames lie among the native ones. A frame has no link to the native stack, but
// each call of execute_ex, an activation, marks its outermost frame, so the two sequences pair up.
#pragma once

#include "sampler/runtime/ops.h"

// The functions that the native frames are searched for.
struct php_code {
    struct runtime_range execute_ex, collect_cycles;
};

// Moves from the innermost activation to the outermost.
struct php_stack {
    const struct runtime_target *target;
    const struct php_code *code;
    const struct unwound_frame *frames;
    size_t depth;
    uint64_t address_bias;  // A run_address in the target's file, less its offset.
    size_t index;           // Of the native frame of the current activation, or `depth`.
    size_t unmatched_count; // Of the innermost activations, which have no frame of execute_ex.
};

// `activation_count` is that of the activations on this native stack, or 0 if some are missing.
void php_stack_init(struct php_stack *stack, const struct runtime_target *target,
                    const struct php_code *code, const struct unwound_frame *frames, size_t depth,
                    size_t activation_count);
void php_stack_leave_activation(struct php_stack *stack);

// For a runtime_frame, as the callee of the native frame `index`. That may be `depth`.
run_address php_stack_get_pointer(const struct php_stack *stack, size_t index);

// The index of the innermost native frame in `function`, from `first_index` on, or `depth`.
size_t php_stack_find_frame(const struct php_stack *stack, struct runtime_range function,
                            size_t first_index);
