#include "sampler/unwind/stack_bounds.h"

// Without a rule, a frame this near the end of a copy is taken to extend beyond it.
static constexpr size_t UNKNOWN_FRAME_SIZE_MAX = 2 * KIB;
// A shorter copy has usually reached the end of the stack itself.
static constexpr size_t DEEP_COPY_SIZE_MIN = 8 * KIB;

void stack_bounds_select_copy(struct unwind_walk *walk)
{
    struct unwind_cursor *cursor = &walk->cursor;
    const struct unwind_stack_pages *pages = &walk->input->pages;
    run_address sp = cursor->registers[cursor->abi->sp];
    // A handler on the same stack is just below the interrupted frame.
    if (!walk->usage.start || sp - walk->usage.start > cursor->stack.size) {
        walk->usage.has_switched_stacks = walk->usage.start;
        walk->usage.start = sp;
    }
    struct bytes extended = bytes_from(pages->bytes, sp - pages->start);
    if (extended.size > bytes_from(cursor->stack, sp - cursor->stack_start).size) {
        cursor->stack = extended;
        cursor->stack_start = sp;
    }
}

void stack_bounds_check_truncation(struct unwind_walk *walk, const struct unwind_rule *rule)
{
    const struct unwind_cursor *cursor = &walk->cursor;
    run_address sp = cursor->registers[cursor->abi->sp], fp = cursor->registers[cursor->abi->fp];
    run_address cfa;
    size_t size = cursor->stack.size;
    if (rule->is_go) // Its frame pointers lead further than pages would.
        return;
    if (sp - cursor->stack_start >= size)
        walk->usage.is_truncated = true;
    else if (rule->kind == RULE_COMPACT && rule_find_cfa(rule, cursor, &cfa))
        walk->usage.is_truncated |=
            cfa - cursor->stack_start > size && cfa - sp < UNWIND_STACK_SIZE_MAX;
    else
        walk->usage.is_truncated |=
            size >= DEEP_COPY_SIZE_MIN &&
            (sp - cursor->stack_start > size - UNKNOWN_FRAME_SIZE_MAX ||
             (fp - cursor->stack_start >= size && fp - sp < UNWIND_STACK_SIZE_MAX));
}

void stack_bounds_finish_usage(struct unwind_walk *walk, enum unwind_stop stop)
{
    const struct unwind_input *input = walk->input;
    struct unwind_stack_usage *usage = &walk->usage;
    run_address outermost = walk->cursor.registers[walk->cursor.abi->sp];
    usage->is_truncated &=
        usage->needs_goroutine || (stop != UNWIND_STOP_ROOT && stop != UNWIND_STOP_CAPACITY);
    usage->needs_pages =
        input->pages.bytes.size && outermost - walk->frames[0].stack_pointer > input->stack.size;
    usage->root = stop == UNWIND_STOP_ROOT ? outermost : 0;
    *input->usage = *usage;
}
