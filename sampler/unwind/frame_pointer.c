#include "sampler/unwind/frame_pointer.h"

#include "symbols/object.h"

static constexpr file_offset FRAMELESS_FUNCTION_SIZE_MAX = 4096;

// Whether the latest frame is in JIT code whose frame pointer may be that of an outer frame.
static bool jit_omits_frame_pointers(const struct unwind_walk *walk)
{
    const struct object *object = walk->frames[walk->depth - 1].frame.object;
    return object && object_get_info(object)->omits_frame_pointers;
}

// JIT code is not disassembled, so this accepts a `word` that follows an indirect call in compiled
// code. The word may be stale, so it is rejected if `record` returns into the runtime's own code.
static bool is_jit_return_address(const struct unwind_walk *walk, run_address word,
                                  const struct unwind_frame_record *record)
{
    const struct unwind_location *outer =
        record ? walk_find_caller(walk, record->return_address) : nullptr;
    if (jit_omits_frame_pointers(walk) || (outer && outer->rule.kind == RULE_NONE))
        return false;
    const struct unwind_location *caller = walk_find_caller(walk, word);
    if (!caller || caller->rule.kind == RULE_NONE)
        return false;
    struct unwind_call call = walk_get_call(walk, caller);
    return call.is_call && !call.is_direct;
}

// Whether `word` is the return address of a function that has not pushed a frame record: it follows
// a call to shortly before the pc, and the call that `record` returns from, if any, is no
// nearer.
static bool is_return_address(const struct unwind_walk *walk, run_address word,
                              const struct unwind_frame_record *record)
{
    file_offset here = walk->location.offset, start, record_callee;
    if (!walk->location.object)
        return is_jit_return_address(walk, word, record);
    if (walk->location.rule.is_frameless)
        return walk_find_caller(walk, word);
    if (walk->location.rule.is_go || !walk_find_callee(walk, word, &start) ||
        here - start >= FRAMELESS_FUNCTION_SIZE_MAX)
        return false;
    return start == here || !record ||
           !walk_find_callee(walk, record->return_address, &record_callee) ||
           record_callee < start || record_callee > here;
}

// An interrupted function may have no frame record. Using its caller's record would skip a frame.
static bool step_without_record(struct unwind_walk *walk, const struct unwind_frame_record *record)
{
    struct unwind_cursor *cursor = &walk->cursor;
    const struct unwind_abi *abi = cursor->abi;
    run_address sp = cursor->registers[abi->sp] + walk->location.rule.cfa_offset;
    uint64_t word = cursor->registers[abi->extra];
    if (abi->has_link_register) {
        if (!cursor_has_register(cursor, abi->extra) || !is_return_address(walk, word, record))
            return false;
        cursor->known &= UNWIND_REGISTER_BIT(abi->fp);
    } else {
        if (!cursor_read_word(cursor, sp, &word) || !is_return_address(walk, word, record))
            return false;
        cursor_set_register(cursor, abi->sp, sp + abi->word_size);
    }
    cursor_set_register(cursor, abi->pc, word);
    return true;
}

// The 32-bit vdso cannot be read from here. Its __kernel_vsyscall pushes three registers, the frame
// pointer last, and makes no record.
static bool step_from_vsyscall(struct unwind_walk *walk)
{
    struct unwind_cursor *cursor = &walk->cursor;
    const struct unwind_abi *abi = cursor->abi;
    run_address sp = cursor->registers[abi->sp];
    uint64_t top, pc;
    if (abi->machine != MACHINE_I386 || !cursor_read_word(cursor, sp, &top) ||
        top != cursor->registers[abi->fp] || !cursor_read_word(cursor, sp + 12, &pc) ||
        !walk_find_caller(walk, pc))
        return false;
    cursor_set_register(cursor, abi->sp, sp + 16);
    cursor_set_register(cursor, abi->pc, pc);
    return true;
}

// Code that does not set the frame pointer exposes the record of an outer function. That is true of
// most x86-64 code, so it is assumed for an unreadable file.
static bool is_outer_frame_record(const struct unwind_walk *walk, run_address return_address)
{
    if (walk->location.rule.is_unreadable)
        return walk->cursor.abi->machine == MACHINE_X86_64 &&
               !(walk->location.object && object_get_info(walk->location.object)->is_ready_to_run);
    struct frame callee = {.object = walk->location.object};
    return !walk->location.rule.is_go && walk_find_callee(walk, return_address, &callee.offset) &&
           rule_cache_get_rule(walk->rules, callee, walk->cursor.abi).kind != RULE_NONE;
}

// A JVM's compiled code saves the frame pointer beside its return address without setting it. So
// the record at `fp` is an outer frame's if there is such a pair below it, or a bare return
// address.
static bool has_frame_below(const struct unwind_walk *walk, run_address fp)
{
    const struct unwind_cursor *cursor = &walk->cursor;
    run_address at = cursor->registers[cursor->abi->sp];
    struct unwind_frame_record record;
    if (walk->is_interrupted && cursor_read_word(cursor, at, &record.return_address) &&
        walk_find_caller(walk, record.return_address))
        return true;
    for (; at < fp && cursor_read_record(cursor, at, &record); at += cursor->abi->word_size)
        if (record.caller_fp == fp && walk_find_caller(walk, record.return_address))
            return true;
    return false;
}

bool frame_pointer_step(struct unwind_walk *walk)
{
    struct unwind_cursor *cursor = &walk->cursor;
    const struct unwind_abi *abi = cursor->abi;
    run_address fp = cursor->registers[abi->fp];
    struct unwind_frame_record record;
    bool has_record = cursor_has_register(cursor, abi->fp) && fp >= cursor->registers[abi->sp] &&
                      fp % abi->word_size == 0 && cursor_read_record(cursor, fp, &record);
    if (walk->is_interrupted && step_without_record(walk, has_record ? &record : nullptr))
        return true;
    if (walk->is_interrupted && walk->location.rule.is_unreadable && step_from_vsyscall(walk))
        return true;
    if (!has_record || is_outer_frame_record(walk, record.return_address) ||
        (jit_omits_frame_pointers(walk) && has_frame_below(walk, fp)))
        return false;
    // On aarch64 the record may lie anywhere in its frame, so this only bounds the stack pointer.
    cursor->registers[abi->sp] = fp + 2 * abi->word_size;
    cursor->known = abi->has_link_register ? 0 : UNWIND_REGISTER_BIT(abi->sp);
    cursor_set_register(cursor, abi->fp, record.caller_fp);
    cursor_set_register(cursor, abi->pc, record.return_address);
    return true;
}

// Whether the frame pointer in the latest frame leads to that frame's own caller.
static bool leads_to_caller(const struct unwind_walk *walk, run_address return_address)
{
    const struct unwind_rule *rule = &walk->location.rule;
    return rule->kind != RULE_NONE ? rule->has_record
                                   : !is_outer_frame_record(walk, return_address);
}

// Whether a chain that ends at the latest frame counts as complete. Most builds of glibc keep no
// frame pointer above main. Go keeps one in every function that makes a call.
static bool may_end_chain(const struct unwind_walk *walk, bool is_trusted)
{
    const struct unwind_rule *rule = &walk->location.rule;
    return rule->is_start || (rule->is_go && walk->depth > 1) ||
           (rule->is_unreadable && is_trusted);
}

static enum unwind_stop choose_stop(bool is_root, enum unwind_stop otherwise)
{
    return is_root ? UNWIND_STOP_ROOT : otherwise;
}

enum unwind_stop frame_pointer_follow_chain(struct unwind_walk *walk, size_t chain_index)
{
    const struct unwind_input *input = walk->input;
    bool is_trusted = input->trust_chain || !walk->cursor.known;
    for (; walk->location.rule.kind != RULE_ROOT; chain_index++) {
        bool may_be_root = may_end_chain(walk, is_trusted);
        if (chain_index >= input->chain_depth)
            return choose_stop(may_be_root && !input->is_chain_truncated, UNWIND_STOP_NO_CALLER);
        // Without registers the chain is the only source, so it is followed even there.
        if (walk->cursor.known && jit_omits_frame_pointers(walk))
            return UNWIND_STOP_NO_CALLER;
        if (!is_trusted && !leads_to_caller(walk, input->chain[chain_index]))
            return choose_stop(may_be_root, UNWIND_STOP_NO_CALLER);
        const struct unwind_location *caller = walk_find_caller(walk, input->chain[chain_index]);
        if (!caller)
            return choose_stop(may_be_root, UNWIND_STOP_UNMAPPED_ADDRESS);
        if (!walk_push_frame(walk, caller, 0))
            return UNWIND_STOP_CAPACITY;
        walk->is_interrupted = false;
        walk_describe_frame(walk, input->chain[chain_index]);
    }
    return UNWIND_STOP_ROOT;
}

enum unwind_stop frame_pointer_join_chain(struct unwind_walk *walk)
{
    const struct unwind_cursor *cursor = &walk->cursor;
    run_address fp = cursor->registers[cursor->abi->fp];
    if (!cursor_has_register(cursor, cursor->abi->fp))
        return UNWIND_STOP_NO_CALLER;
    if (!fp)
        return choose_stop(may_end_chain(walk, walk->input->trust_chain), UNWIND_STOP_NO_CALLER);
    // The kernel read chain[N] from the Nth record. This finds the N of `fp`.
    struct unwind_frame_record record = {.caller_fp = walk->first_fp};
    for (size_t index = 1; index <= walk->input->chain_depth; index++) {
        if (record.caller_fp == fp)
            return frame_pointer_follow_chain(walk, index);
        if (!cursor_read_record(cursor, record.caller_fp, &record))
            break;
    }
    return UNWIND_STOP_NO_CALLER;
}
