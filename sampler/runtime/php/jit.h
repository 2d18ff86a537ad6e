// Unwinds the two kinds of generated code in a PHP process on x86-64: that of opcache's JIT, and
// that of PCRE's.
#pragma once

#include "sampler/runtime/ops.h"

// The address after the first dispatch jump in the function `execute_ex`, or 0.
run_address php_jit_find_dispatch(struct runtime_target *target, struct runtime_range execute_ex);

// As runtime_ops.unwind. `dispatch` is from php_jit_find_dispatch.
enum runtime_step php_jit_step(run_address dispatch, const struct unwind_input *input,
                               struct unwind_cursor *cursor);
