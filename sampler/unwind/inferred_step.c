#include "sampler/unwind/inferred_step.h"

#include "base/alloc.h"
#include "sampler/unwind/stack_bounds.h"
#include "symbols/object.h"

// The frames that can be unwound from the words above a fiber's stack, plus its root.
static constexpr size_t FIBER_ROOT_DISTANCE_MAX = 3;
static constexpr size_t TRACE_FRAME_SIZE_MAX = 2 * KIB;
static constexpr int VALIDATED_CALLER_COUNT = 4;

static bool is_in_file(struct frame frame)
{
    return frame.kind == FRAME_KIND_NATIVE && frame.object &&
           object_get_info(frame.object)->kind == OBJECT_FILE;
}

// makecontext and its relatives store the address of a trampoline as the first function's return
// address. It follows no call, and the trampoline never returns. `caller` is that address minus 1.
static bool is_fiber_root(const struct unwind_walk *walk, struct frame caller)
{
    const struct unwind_abi *abi = walk->cursor.abi;
    if (!is_in_file(caller) || rule_cache_get_call(walk->rules, caller, abi).is_call ||
        rule_cache_get_rule(walk->rules, caller, abi).is_signal)
        return false;
    caller.offset++;
    return rule_cache_get_rule(walk->rules, caller, abi).kind == RULE_ROOT ||
           rule_cache_never_returns(walk->rules, caller, abi);
}

static bool is_valid_return_address(const struct unwind_walk *walk, run_address return_address)
{
    const struct unwind_location *caller = walk_find_caller(walk, return_address);
    if (!caller)
        return false;
    if (!caller->object || caller->rule.is_unreadable)
        return live_code_follows_call(walk->live_code, walk->input, caller->address + 1);
    return caller->rule.is_signal || walk_get_call(walk, caller).is_call ||
           is_fiber_root(walk, walk_get_frame(caller));
}

static struct unwind_rule infer_rule(const struct unwind_walk *walk)
{
    const struct unwind_location *location = &walk->location;
    if (location->object && !location->rule.is_unreadable)
        return rule_cache_infer_rule(walk->rules, walk_get_frame(location), walk->cursor.abi,
                                     walk->is_interrupted);
    return live_code_infer_rule(walk->live_code, walk->input,
                                location->address + !walk->is_interrupted, walk->is_interrupted,
                                !location->object);
}

bool inferred_step_to_caller(struct unwind_walk *walk)
{
    // Go switches stacks within functions, and keeps frame pointers across the switch.
    if (walk->location.rule.is_go)
        return false;
    struct unwind_rule rule = infer_rule(walk);
    if (rule.kind == RULE_ROOT)
        walk->location.rule.kind = RULE_ROOT;
    struct unwind_cursor caller = walk->cursor;
    if (rule.kind != RULE_COMPACT)
        return false;
    if (!rule_apply(&rule, &caller)) {
        stack_bounds_check_truncation(walk, &rule);
        return false;
    }
    if (!is_valid_return_address(walk, caller.registers[caller.abi->pc]))
        return false;
    walk->cursor = caller;
    return true;
}

bool inferred_step_trim_to_fiber_root(struct unwind_walk *walk)
{
    size_t first_index = walk->depth - MIN(walk->depth - 1, FIBER_ROOT_DISTANCE_MAX);
    for (size_t index = first_index; index < walk->depth; index++) {
        struct unwound_frame *root = &walk->frames[index];
        struct frame callee = root[-1].frame;
        // A frame that a signal interrupted follows no call either, and nor does a chain's garbage.
        if (root->stack_pointer && is_in_file(callee) && is_fiber_root(walk, root->frame) &&
            !rule_cache_get_rule(walk->rules, callee, walk->cursor.abi).is_signal) {
            root->frame.offset++;
            walk->depth = index + 1;
            return true;
        }
    }
    return false;
}

void inferred_step_trim_invalid_caller(struct unwind_walk *walk)
{
    const struct unwound_frame *last = &walk->frames[walk->depth - 1];
    const struct unwind_rule *rule = &walk->location.rule;
    if (walk->depth > 1 && !last->stack_pointer && is_in_file(last->frame) && !rule->is_signal &&
        !rule->is_unreadable && !walk->is_interrupted &&
        !walk_get_call(walk, &walk->location).is_call)
        walk->depth--;
}

// Whether tables lead from `cursor` through several valid return addresses, or to their end.
static bool has_valid_callers(const struct unwind_walk *walk, struct unwind_cursor cursor)
{
    run_address *pc = &cursor.registers[cursor.abi->pc];
    for (int i = 0; i < VALIDATED_CALLER_COUNT; i++) {
        const struct unwind_location *location = walk_find_caller(walk, *pc);
        if (!location || location->rule.kind != RULE_COMPACT || location->rule.is_signal)
            return location;
        if (!rule_apply(&location->rule, &cursor) || !is_valid_return_address(walk, *pc))
            return false;
    }
    return true;
}

// LuaJIT's interpreter has one row for all its code. So, unlike any compiled function, it has a
// frame at its first instruction, which identifies the return address of a call to it.
bool inferred_step_to_interpreter(struct unwind_walk *walk)
{
    const struct unwind_abi *abi = walk->cursor.abi;
    run_address sp = walk->cursor.registers[abi->sp], word;
    if (walk->location.object || abi->has_link_register)
        return false;
    for (run_address cfa = sp + abi->word_size;
         cfa - sp < TRACE_FRAME_SIZE_MAX &&
         cursor_read_word(&walk->cursor, cfa - abi->word_size, &word);
         cfa += abi->word_size) {
        const struct unwind_location *caller = walk_find_caller(walk, word);
        struct unwind_call call = walk_get_call(walk, caller);
        if (!call.is_direct)
            continue;
        run_address entry = caller->address + (call.target - caller->offset);
        const struct unwind_location *callee = walk_find_location(walk, entry);
        if (!callee || !callee->rule.is_plain || callee->rule.cfa_register != abi->sp ||
            callee->rule.cfa_offset <= abi->word_size ||
            (uint64_t)callee->rule.cfa_offset > cfa - sp)
            continue;
        struct unwind_cursor interpreter = walk->cursor;
        interpreter.known = 0;
        cursor_set_register(&interpreter, abi->sp, cfa - callee->rule.cfa_offset);
        cursor_set_register(&interpreter, abi->pc, entry + 1);
        if (has_valid_callers(walk, interpreter)) {
            walk->cursor = interpreter;
            return true;
        }
    }
    return false;
}
