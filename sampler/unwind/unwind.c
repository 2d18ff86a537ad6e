#include "sampler/unwind/unwind.h"

#include "base/alloc.h"
#include "sampler/unwind/frame_pointer.h"
#include "sampler/unwind/goroutine.h"
#include "sampler/unwind/inferred_step.h"
#include "sampler/unwind/interpreter.h"
#include "sampler/unwind/stack_bounds.h"
#include "sampler/unwind/tables.h"
#include "symbols/object.h"

static constexpr uint64_t STACK_ARGUMENT_SIZE_MAX = 16;
static constexpr int SAVED_COPY_DISTANCE_MAX = 4096;

struct unwinder {
    struct unwind_location *locations;
    struct unwind_rule_cache *rules;
    struct unw_addr_space *interpreter;
    struct live_code live_code;
};

// Hand-written assembly may keep its frame address in any register.
uint64_t unwind_get_register_mask(void)
{
    const struct unwind_abi *abi = abi_find(MACHINE_NATIVE, false);
    uint64_t mask = 0;
    for (unsigned index = 0; index <= abi->pc; index++)
        mask |= abi_get_perf_bit(abi, index);
    return mask;
}

uint64_t unwind_get_leaf_register_mask(void)
{
    const struct unwind_abi *abi = abi_find(MACHINE_NATIVE, false);
    return abi_get_perf_bit(abi, abi->pc) | abi_get_perf_bit(abi, abi->sp) |
           abi_get_perf_bit(abi, abi->fp) | abi_get_perf_bit(abi, abi->extra);
}

struct unwinder *unwinder_create(size_t memory_limit)
{
    size_t size = sizeof(struct unwind_location) << WALK_LOCATION_BITS;
    struct unwinder *unwinder = ALLOC(struct unwinder);
    unwinder->locations = aligned_alloc(alignof(struct unwind_location), size);
    if (!unwinder->locations)
        alloc_abort(size);
    memset(unwinder->locations, 0xff, size); // No maps have such a version.
    unwinder->rules = rule_cache_create(memory_limit);
    unwinder->interpreter = interpreter_create();
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    interpreter_destroy(unwinder->interpreter);
    rule_cache_destroy(unwinder->rules);
    live_code_deinit(&unwinder->live_code);
    free(unwinder->locations);
    free(unwinder);
}

void unwinder_set_memory_source(struct unwinder *unwinder, int (*open_memory)(pid_t pid, pid_t tid))
{
    unwinder->live_code.open_memory = open_memory;
}

// False if the sample lacks the registers that every walk needs.
static bool load_registers(struct unwind_cursor *cursor, const struct unwind_input *input)
{
    const struct unwind_abi *abi = cursor->abi;
    if (!abi || !input->registers)
        return false;
    __attribute__((uninitialized)) uint64_t by_number[64];
    const uint64_t *next = input->registers;
    for (uint64_t mask = input->register_mask; mask; mask &= mask - 1)
        memcpy(&by_number[__builtin_ctzll(mask)], next++, sizeof *next);
    uint64_t word_mask = abi->word_size == 8 ? UINT64_MAX : UINT32_MAX;
    for (unsigned index = 0; index <= abi->pc; index++)
        if (input->register_mask >> abi->perf_number[index] & 1)
            cursor_set_register(cursor, index, by_number[abi->perf_number[index]] & word_mask);
    cursor->stack = input->stack;
    cursor->stack_start = cursor->registers[abi->sp];
    return cursor_has_register(cursor, abi->pc) && cursor_has_register(cursor, abi->sp);
}

static bool step_by_interpreter(struct unwinder *unwinder, struct unwind_walk *walk)
{
    elf_address file_address;
    const struct unwind_tables *tables = rule_cache_get_tables(
        walk->rules, walk_get_frame(&walk->location), walk->cursor.abi, &file_address);
    return tables && interpreter_step(unwinder->interpreter, tables, walk->location.address,
                                      file_address, &walk->cursor);
}

// OpenSSL's SHA-2 code finds its CFA through a word below the stack pointer, which the kernel does
// not copy, but it also saves that word in its frame. The copy is taken to be the nearest word that
// points slightly above itself, at the return address of a direct call.
static bool step_by_saved_copy(struct unwind_walk *walk)
{
    const struct unwind_abi *abi = walk->cursor.abi;
    struct unwind_rule rule = walk->location.rule;
    if (!rule.cfa_is_loaded || rule.cfa_register != abi->sp || rule.cfa_offset >= 0)
        return false;
    for (rule.cfa_offset = 0; rule.cfa_offset < SAVED_COPY_DISTANCE_MAX;
         rule.cfa_offset += abi->word_size) {
        run_address slot = walk->cursor.registers[abi->sp] + rule.cfa_offset, word;
        if (!cursor_read_word(&walk->cursor, slot, &word) || word - slot > SAVED_COPY_DISTANCE_MAX)
            continue;
        struct unwind_cursor caller = walk->cursor;
        file_offset start;
        if (rule_apply(&rule, &caller) &&
            walk_find_callee(walk, caller.registers[abi->pc], &start) &&
            start <= walk->location.offset) {
            walk->cursor = caller;
            return true;
        }
    }
    return false;
}

// Moves `frame` to the start of its function.
static bool find_function_start(const struct unwind_walk *walk, struct frame *frame)
{
    elf_address address;
    const struct unwind_tables *tables =
        rule_cache_get_tables(walk->rules, *frame, walk->cursor.abi, &address);
    if (!tables)
        return false;
    const struct eh_frame_section *index = &tables->index_section;
    address = index->address + eh_frame_find_index_entry(index, address).function;
    return object_address_to_offset(frame->object, address, &frame->offset);
}

// For a blocked thread, /proc gives no frame pointer. It equals the stack pointer plus the
// registers that the prologue pushes after setting it, plus the frame size.
static bool step_by_prologue(struct unwind_walk *walk)
{
    const struct unwind_abi *abi = walk->cursor.abi;
    struct frame function = walk_get_frame(&walk->location);
    if (abi->machine != MACHINE_X86_64 || !walk->location.rule.has_record ||
        cursor_has_register(&walk->cursor, abi->fp) || !find_function_start(walk, &function))
        return false;
    uint64_t pushed =
        __builtin_popcount(walk->location.rule.changed & ~UNWIND_REGISTER_BIT(abi->fp) &
                           ~UNWIND_REGISTER_BIT(abi->sp));
    uint64_t frame_size = code_read_frame_size(function, walk->location.offset);
    // The latest call may have had arguments on the stack, which stays aligned to 16 bytes.
    for (uint64_t argument_size = 0; argument_size <= STACK_ARGUMENT_SIZE_MAX;
         argument_size += 16) {
        struct unwind_cursor caller = walk->cursor;
        cursor_set_register(&caller, abi->fp,
                            caller.registers[abi->sp] + argument_size + frame_size +
                                pushed * abi->word_size);
        if (!rule_apply(&walk->location.rule, &caller))
            return false;
        // The hook validates a return address in generated code.
        const struct unwind_location *call = walk_find_caller(walk, caller.registers[abi->pc]);
        if (walk_get_call(walk, call).is_call || (call && !call->object && walk->input->hook)) {
            walk->cursor = caller;
            return true;
        }
    }
    return false;
}

// Moves the cursor to the caller of the latest frame. On failure it is unchanged.
static bool step_to_caller(struct unwinder *unwinder, struct unwind_walk *walk)
{
    const struct unwind_rule *rule = &walk->location.rule;
    if (rule->kind == RULE_COMPACT)
        return rule_apply(rule, &walk->cursor) || step_by_saved_copy(walk) ||
               step_by_prologue(walk);
    // libunwind needs .eh_frame_hdr, which musl-gcc does not request.
    if (rule->kind == RULE_COMPLEX)
        return step_by_interpreter(unwinder, walk) ||
               (!rule->is_signal && inferred_step_to_caller(walk));
    return inferred_step_to_caller(walk) ||
           (rule->kind != RULE_ROOT &&
            (frame_pointer_step(walk) || inferred_step_to_interpreter(walk)));
}

static enum unwind_stop push_callers(struct unwinder *unwinder, struct unwind_walk *walk)
{
    struct unwind_cursor *cursor = &walk->cursor;
    const struct unwind_abi *abi = cursor->abi;
    for (;;) {
        walk_push_plain_callers(walk);
        const struct unwind_rule *rule = &walk->location.rule;
        enum unwind_rule_kind kind = rule->kind;
        bool is_signal = rule->is_signal, is_go = rule->is_go;
        if (kind == RULE_ROOT)
            return UNWIND_STOP_ROOT;
        if (rule->is_morestack && goroutine_needs_saved_callers(walk))
            return goroutine_push_saved_callers(walk);
        bool is_hooked = kind == RULE_NONE && walk_call_hook(walk, cursor);
        if (is_hooked ? !cursor_has_register(cursor, abi->pc) : !step_to_caller(unwinder, walk)) {
            stack_bounds_check_truncation(walk, rule);
            return rule->kind == RULE_ROOT ? UNWIND_STOP_ROOT : frame_pointer_join_chain(walk);
        }
        if (is_signal)
            stack_bounds_select_copy(walk);

        run_address pc = cursor->registers[abi->pc];
        const struct unwind_location *caller =
            is_signal ? walk_find_location(walk, pc) : walk_find_caller(walk, pc);
        if (!caller) {
            // Coroutines mark their root with a return address of zero.
            bool is_root =
                is_hooked ? !pc : !walk->is_interrupted && (is_go || (!pc && kind != RULE_NONE));
            return is_root ? UNWIND_STOP_ROOT : UNWIND_STOP_UNMAPPED_ADDRESS;
        }
        run_address sp = cursor_has_register(cursor, abi->sp) ? cursor->registers[abi->sp] : 0;
        if (!walk_push_frame(walk, caller, sp))
            return UNWIND_STOP_CAPACITY;
        walk->is_interrupted = is_signal;
        // A signal handler returns to the first instruction of its trampoline, not after a call.
        if (caller->rule.is_signal && !is_signal)
            walk->frames[walk->depth - 1].frame.offset++;
    }
}

// After JIT code on aarch64, the cursor has only a lower bound for the stack pointer. Makes that
// the stack pointer, if the latest frame's return address then follows a call that can reach it.
static bool assume_stack_pointer(struct unwind_walk *walk)
{
    const struct unwind_abi *abi = walk->cursor.abi;
    struct unwind_cursor callee = walk->cursor;
    const struct unwind_rule *rule = &walk->location.rule;
    if (cursor_has_register(&callee, abi->sp) || rule->kind != RULE_COMPACT ||
        !walk->location.object)
        return false;
    const struct unwind_location *at_cursor = walk_find_caller(walk, callee.registers[abi->pc]);
    callee.known |= UNWIND_REGISTER_BIT(abi->sp);
    struct unwind_cursor caller = callee;
    if (!at_cursor || at_cursor->address != walk->location.address || !rule_apply(rule, &caller))
        return false;
    run_address return_address = caller.registers[abi->pc];
    struct unwind_call call = walk_get_call(walk, walk_find_caller(walk, return_address));
    struct frame function = walk_get_frame(&walk->location);
    file_offset target;
    if (!call.is_call || (walk_find_callee(walk, return_address, &target) &&
                          !(find_function_start(walk, &function) && function.offset == target)))
        return false;
    walk->cursor = callee;
    return true;
}

// Frames that depend on an assumed stack pointer are kept only if they lead to the thread's root.
static enum unwind_stop push_verified_callers(struct unwinder *unwinder, struct unwind_walk *walk)
{
    enum unwind_stop stop = push_callers(unwinder, walk);
    if (stop != UNWIND_STOP_NO_CALLER)
        return stop;
    struct unwind_walk trial = *walk;
    while (stop == UNWIND_STOP_NO_CALLER && assume_stack_pointer(&trial))
        stop = push_callers(unwinder, &trial);
    if (trial.location.rule.kind != RULE_ROOT)
        return UNWIND_STOP_NO_CALLER;
    *walk = trial;
    return UNWIND_STOP_ROOT;
}

static enum unwind_stop unwind_from_registers(struct unwinder *unwinder, struct unwind_walk *walk)
{
    stack_bounds_select_copy(walk);
    enum unwind_stop stop = push_verified_callers(unwinder, walk);
    const struct unwind_rule *last_rule = &walk->location.rule;
    if (last_rule->kind != RULE_ROOT && !last_rule->is_go && inferred_step_trim_to_fiber_root(walk))
        stop = UNWIND_STOP_ROOT;
    else if (stop == UNWIND_STOP_NO_CALLER || stop == UNWIND_STOP_UNMAPPED_ADDRESS)
        inferred_step_trim_invalid_caller(walk);
    if (walk->input->usage)
        stack_bounds_finish_usage(walk, stop);
    return stop;
}

struct unwind_result unwind_stack(struct unwinder *unwinder, const struct unwind_input *input,
                                  struct unwound_frame *frames, size_t capacity)
{
    struct unwind_walk walk = {
        .input = input,
        .locations = unwinder->locations,
        .rules = unwinder->rules,
        .live_code = &unwinder->live_code,
        .maps_version = maps_get_version(input->maps),
        .cursor.abi = abi_find(input->machine, input->is_32_bit),
        .is_interrupted = true,
        .frames = frames,
        .capacity = capacity,
    };
    const struct unwind_abi *abi = walk.cursor.abi;
    // The chain predicts the callers, whose lookups would otherwise miss the cache one at a time.
    for (size_t i = 0; i < input->chain_depth; i++)
        __builtin_prefetch(walk_get_cache_entry(&walk, input->chain[i] - (i > 0)));
    bool has_registers = load_registers(&walk.cursor, input);
    if (!has_registers && !input->chain_depth)
        return (struct unwind_result){0, UNWIND_STOP_NO_USER_STACK};
    run_address pc = has_registers ? walk.cursor.registers[abi->pc] : input->chain[0];
    walk.first_fp = has_registers ? walk.cursor.registers[abi->fp] : 0;

    const struct unwind_location *leaf = walk_find_location(&walk, pc);
    if (!leaf) {
        frames[0] = (struct unwound_frame){{.offset = pc}, walk.cursor.stack_start};
        return (struct unwind_result){1, UNWIND_STOP_UNMAPPED_ADDRESS};
    }
    walk_push_frame(&walk, leaf, walk.cursor.stack_start);
    if (!has_registers)
        walk_describe_frame(&walk, pc);
    enum unwind_stop stop = has_registers ? unwind_from_registers(unwinder, &walk)
                                          : frame_pointer_follow_chain(&walk, 1);
    return (struct unwind_result){walk.depth, stop};
}
