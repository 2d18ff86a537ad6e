// Reads the stack of a thread that is blocked now, without stopping it.
#pragma once

#include "sampler/collector/stack/builder.h"

enum blocked_result : uint8_t { BLOCKED_OK, BLOCKED_UNAVAILABLE, BLOCKED_ACCESS_DENIED };

// With BLOCKED_OK, sets `stack`, and `time` to an instant at which the thread had that stack.
[[nodiscard]] enum blocked_result blocked_read_stack(const struct process_info_provider *provider,
                                                     struct stack_builder *builder,
                                                     const struct task_thread *thread,
                                                     struct stack_view *stack, nanos *time);
