// Walks a user stack from registers and a copy of its bytes. The result depends only on the input
// and the code: the unwinder's state is a cache. Not thread-safe.
#pragma once

#include "sampler/unwind/types.h"

// The sample_regs_user mask that full unwinding needs on this machine, and the mask that a
// frame-pointer chain needs to find the caller of a leaf without a frame.
uint64_t unwind_get_register_mask(void);
uint64_t unwind_get_leaf_register_mask(void);

// The stack bytes to copy for the same two purposes.
constexpr uint32_t UNWIND_STACK_BYTES = 32768;
constexpr uint32_t UNWIND_LEAF_STACK_BYTES = 256;

struct unwinder *unwinder_create(size_t memory_limit);
void unwinder_destroy(struct unwinder *unwinder);

// Lets it read JIT code from running processes. `open_memory` is as procfs_open_memory, or nullptr.
void unwinder_set_memory_source(struct unwinder *unwinder,
                                int (*open_memory)(pid_t pid, pid_t tid));

// Writes up to `capacity` (at least 1) frames, leaf first. Their objects are borrowed from the
// maps.
[[nodiscard]] struct unwind_result unwind_stack(struct unwinder *unwinder,
                                                const struct unwind_input *input,
                                                struct unwound_frame *frames, size_t capacity);
