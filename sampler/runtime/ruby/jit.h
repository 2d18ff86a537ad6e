// Unwinds the code that YJIT and ZJIT generate, which has no unwind tables.
#pragma once

#include "base/id_table.h"
#include "sampler/runtime/target.h"
#include "sampler/unwind/types.h"

// The zero value is empty.
struct ruby_jit {
    struct identity_table addresses; // In the interpreter's code, and found on stacks.
    bool *is_return_address;         // An stb_ds array, by the id of each of those.
};

void ruby_jit_deinit(struct ruby_jit *jit);
size_t ruby_jit_get_size(const struct ruby_jit *jit);

// Moves `cursor` from generated code to the interpreter's function that entered it. Without a
// stack pointer, the caller is left unknown.
[[nodiscard]] bool ruby_jit_step(struct ruby_jit *jit, struct runtime_target *target,
                                 const struct unwind_input *input, struct unwind_cursor *cursor);
