#include "sampler/runtime/php/stack.h"

#include "sampler/collector/maps/maps.h"

size_t php_stack_find_frame(const struct php_stack *stack, struct runtime_range function,
                            size_t first_index)
{
    for (size_t i = first_index; i < stack->depth; i++) {
        const struct frame *frame = &stack->frames[i].frame;
        if (frame->object == stack->target->object &&
            runtime_range_contains(function, frame->offset + stack->address_bias))
            return i;
    }
    return stack->depth;
}

static size_t find_activation(const struct php_stack *stack, size_t first_index)
{
    return php_stack_find_frame(stack, stack->code->execute_ex, first_index);
}

// The interpreter's own outermost frames are _start and main, and libc's lie between them.
static bool is_complete(const struct php_stack *stack)
{
    return stack->depth > 2 &&
           stack->frames[stack->depth - 1].frame.object == stack->target->object &&
           stack->frames[stack->depth - 2].frame.object != stack->target->object;
}

// The two sequences differ at their inner ends while execute_ex is entered or left, and while it is
// in its cold part. So they are aligned at their outer ends where both of those are known.
void php_stack_init(struct php_stack *stack, const struct runtime_target *target,
                    const struct php_code *code, const struct unwound_frame *frames, size_t depth,
                    size_t activation_count)
{
    const struct mapping *mapping =
        target->maps ? maps_find(target->maps, target->code.start) : nullptr;
    *stack = (struct php_stack){target, code, frames, depth,
                                .address_bias = mapping ? mapping->start - mapping->offset : 0};
    size_t native_count = 0;
    for (size_t i = find_activation(stack, 0); i < depth; i = find_activation(stack, i + 1))
        native_count++;
    if (!activation_count || !is_complete(stack))
        activation_count = MAX(native_count, 1);
    if (activation_count > native_count) {
        stack->unmatched_count = activation_count - native_count;
        while (stack->index < depth && frames[stack->index].frame.object != target->object)
            stack->index++;
        return;
    }
    stack->index = find_activation(stack, 0);
    for (; native_count > activation_count; native_count--)
        php_stack_leave_activation(stack);
}

void php_stack_leave_activation(struct php_stack *stack)
{
    if (!stack->unmatched_count)
        stack->index = find_activation(stack, stack->index + 1);
    else if (!--stack->unmatched_count)
        stack->index = find_activation(stack, stack->index);
}

run_address php_stack_get_pointer(const struct php_stack *stack, size_t index)
{
    return (index < stack->depth ? stack->frames[index].stack_pointer : 0) ?: UINT64_MAX;
}
