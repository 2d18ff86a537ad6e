#include "sampler/runtime/jvm/x86_frames.h"

enum : unwind_register { RAX = 0, RBX = 3, RBP = 6, RSP = 7, R13 = 13, RIP = 16 };

static constexpr uint64_t WORD_SIZE = 8;
static constexpr uint64_t SEARCH_DISTANCE_MAX = 96 * WORD_SIZE;
static constexpr uint64_t ARGUMENTS_SIZE_MAX = 4096; // A method has at most 255 parameters.
// How many frames must be valid above a caller that was found by a rule, and by a search.
static constexpr int RULE_CHECK_DEPTH = 1;
static constexpr int SEARCH_CHECK_DEPTH = 4;

// Slots of an interpreted frame, in bytes below its frame pointer. The bytecode pointer is the
// last.
static constexpr uint64_t SENDER_SP_SLOT = 8;
static constexpr uint64_t LAST_SP_SLOT = 16;
static constexpr uint64_t METHOD_SLOT = 24;
static constexpr uint64_t BYTECODE_SLOT = 64;
static constexpr uint64_t BYTECODE_SLOT_IN_JDK_8 = 56;

struct frame_walker {
    struct jvm_sites *sites;
    struct jvm_reader *reader;
    const struct unwind_cursor *cursor;
    uint64_t bytecode_slot;
};

// A member is 0 if it is unknown.
struct frame_registers {
    run_address pc, sp, fp;
};

struct method_position {
    jvm_function_id function;
    uint32_t bytecode_index;
};

static constexpr struct method_position UNKNOWN_POSITION = {ID_NONE, JVM_BYTECODE_INDEX_UNKNOWN};

static uint64_t get_register(const struct frame_walker *walker, unwind_register index)
{
    return cursor_has_register(walker->cursor, index) ? walker->cursor->registers[index] : 0;
}

// 0 outside the stack copy.
static uint64_t read_slot(const struct frame_walker *walker, run_address address)
{
    uint64_t value;
    return cursor_read_word(walker->cursor, address, &value) ? value : 0;
}

// Whether `address` is on this thread's stack, but was not copied.
static bool is_beyond_copy(const struct frame_walker *walker, run_address address)
{
    run_address end = walker->cursor->stack_start + walker->cursor->stack.size;
    return address + WORD_SIZE > end && address + WORD_SIZE - end < MIB;
}

// The caller whose return address is at `slot`.
static struct frame_registers get_caller_at(const struct frame_walker *walker, run_address slot)
{
    return (struct frame_registers){read_slot(walker, slot), slot + WORD_SIZE,
                                    read_slot(walker, slot - WORD_SIZE)};
}

static struct jvm_site find_site(const struct frame_walker *walker, struct frame_registers frame,
                                 bool is_interrupted)
{
    struct jvm_site site = jvm_sites_find(walker->sites, walker->reader, frame.pc, is_interrupted);
    if (site.kind == JVM_SITE_DEOPTIMIZED)
        site = jvm_sites_find(walker->sites, walker->reader,
                              read_slot(walker, frame.sp + site.original_pc_offset), false);
    return site.kind == JVM_SITE_DEOPTIMIZED ? (struct jvm_site){.scope = ID_NONE} : site;
}

// The function is ID_NONE unless `frame.fp` points at a complete interpreted frame.
static struct method_position read_interpreted_frame(const struct frame_walker *walker,
                                                     struct frame_registers frame)
{
    if (frame.fp % WORD_SIZE || frame.fp < frame.sp + walker->bytecode_slot ||
        read_slot(walker, frame.fp - SENDER_SP_SLOT) - frame.fp > MIB)
        return UNKNOWN_POSITION;
    struct jvm_functions *functions = &walker->sites->functions;
    run_address bytecode = read_slot(walker, frame.fp - walker->bytecode_slot);
    jvm_function_id id = jvm_functions_find_sampled_method(
        functions, walker->reader, read_slot(walker, frame.fp - METHOD_SLOT), bytecode);
    const struct jvm_function *function = jvm_functions_get(functions, id);
    // Only the frame of a native method has no bytecode pointer.
    if (!function || (!bytecode && function->bytecode_size))
        return UNKNOWN_POSITION;
    return (struct method_position){id, bytecode - function->bytecode};
}

// An interpreted method extends its caller's frame, and saves the original stack pointer.
static struct frame_registers get_interpreted_caller(const struct frame_walker *walker,
                                                     run_address fp)
{
    struct frame_registers caller = get_caller_at(walker, fp + WORD_SIZE);
    caller.sp = read_slot(walker, fp - SENDER_SP_SLOT);
    return caller;
}

// Whether `frame` and the next `depth` - 1 are frames of generated code that is in a call.
static bool is_valid_caller(const struct frame_walker *walker, struct frame_registers frame,
                            int depth)
{
    struct jvm_site site = find_site(walker, frame, false);
    run_address return_slot =
        site.frame_size ? frame.sp + site.frame_size - WORD_SIZE : frame.fp + WORD_SIZE;
    if (site.kind == JVM_SITE_INVALID)
        return false;
    if (site.kind == JVM_SITE_RETURN_BARRIER || is_beyond_copy(walker, return_slot))
        return true;
    if (return_slot < frame.sp || !read_slot(walker, return_slot))
        return site.frame_size && depth == 1;
    if (site.kind == JVM_SITE_INTERPRETER)
        return read_interpreted_frame(walker, frame).function != ID_NONE &&
               (depth == 1 ||
                is_valid_caller(walker, get_interpreted_caller(walker, frame.fp), depth - 1));
    return depth == 1 || site.kind == JVM_SITE_CALL_STUB ||
           is_valid_caller(walker, get_caller_at(walker, return_slot), depth - 1);
}

// While arguments are moved for a call or a return, the return address is on top of the stack or
// in `pc_register`, and the caller's stack pointer is in `sp_register`.
static bool find_caller_in_registers(const struct frame_walker *walker,
                                     struct frame_registers frame, unwind_register pc_register,
                                     unwind_register sp_register, struct frame_registers *caller)
{
    run_address sp = get_register(walker, sp_register);
    if (sp + ARGUMENTS_SIZE_MAX - frame.sp > 4 * ARGUMENTS_SIZE_MAX)
        return false;
    *caller = (struct frame_registers){get_register(walker, pc_register), sp, frame.fp};
    if (is_valid_caller(walker, *caller, SEARCH_CHECK_DEPTH))
        return true;
    caller->pc = read_slot(walker, frame.sp);
    return is_valid_caller(walker, *caller, SEARCH_CHECK_DEPTH);
}

// In a method's entry, rbx holds the method and r13 the caller's stack pointer until they are
// pushed. Returns false if the frame is complete.
static bool step_from_method_entry(const struct frame_walker *walker, struct frame_registers frame,
                                   struct method_position *position, struct frame_registers *caller)
{
    run_address method = get_register(walker, RBX);
    uint64_t pushed_size = frame.fp - frame.sp;
    if (pushed_size < walker->bytecode_slot) {
        *caller = get_interpreted_caller(walker, frame.fp);
        if (pushed_size < SENDER_SP_SLOT)
            caller->sp = get_register(walker, R13);
        if (pushed_size >= METHOD_SLOT)
            method = read_slot(walker, frame.fp - METHOD_SLOT);
    } else if (!find_caller_in_registers(walker, frame, RAX, R13, caller)) {
        return false;
    }
    *position = (struct method_position){
        jvm_functions_find_sampled_method(&walker->sites->functions, walker->reader, method, 0), 0};
    return position->function != ID_NONE;
}

// A thread that was already blocked has no known frame pointer, unless a callee saved it.
static run_address search_interpreted_frame(const struct frame_walker *walker,
                                            struct frame_registers frame)
{
    for (frame.fp = frame.sp; frame.fp - frame.sp < SEARCH_DISTANCE_MAX; frame.fp += WORD_SIZE)
        if (read_interpreted_frame(walker, frame).function != ID_NONE &&
            is_valid_caller(walker, get_interpreted_caller(walker, frame.fp), SEARCH_CHECK_DEPTH))
            return frame.fp;
    return 0;
}

static struct method_position get_stub_position(const struct frame_walker *walker, const char *name)
{
    return (struct method_position){jvm_functions_intern_stub(&walker->sites->functions, name), 0};
}

static bool step_from_interpreter(const struct frame_walker *walker, struct frame_registers frame,
                                  bool is_interrupted, struct method_position *position,
                                  struct frame_registers *caller)
{
    if (!cursor_has_register(walker->cursor, RBP) && frame.sp)
        frame.fp = search_interpreted_frame(walker, frame);
    struct method_position current = read_interpreted_frame(walker, frame);
    // The last stack pointer is set during a call, when rbp may belong to any outer frame.
    if (is_interrupted &&
        (current.function == ID_NONE || read_slot(walker, frame.fp - LAST_SP_SLOT))) {
        if (step_from_method_entry(walker, frame, position, caller))
            return is_valid_caller(walker, *caller, RULE_CHECK_DEPTH);
        if (find_caller_in_registers(walker, frame, R13, RBX, caller)) { // After `leave`.
            *position = get_stub_position(walker, "Interpreter");
            return true;
        }
    }
    if (current.function == ID_NONE) {
        bool is_copied = frame.sp && !is_beyond_copy(walker, frame.fp);
        *position =
            is_copied && !is_interrupted ? current : get_stub_position(walker, "Interpreter");
        return false;
    }
    // The frame's bytecode pointer is updated only for calls.
    const struct jvm_function *function =
        jvm_functions_get(&walker->sites->functions, current.function);
    if (is_interrupted && jvm_function_contains(function, get_register(walker, R13)))
        current.bytecode_index = get_register(walker, R13) - function->bytecode;
    *position = current;
    *caller = get_interpreted_caller(walker, frame.fp);
    return is_valid_caller(walker, *caller, RULE_CHECK_DEPTH);
}

static struct frame_registers apply_rule(const struct frame_walker *walker,
                                         struct frame_registers frame, struct jvm_frame_rule rule)
{
    if (rule.state == JVM_FRAME_POINTER_VALID)
        return frame.fp < frame.sp ? (struct frame_registers){}
                                   : get_caller_at(walker, frame.fp + WORD_SIZE);
    struct frame_registers caller = get_caller_at(walker, frame.sp + rule.return_offset);
    if (rule.state == JVM_FRAME_POINTER_LIVE)
        caller.fp = frame.fp;
    return caller;
}

// For code that has pushed registers, or whose frame has no constant size.
static bool search_caller(const struct frame_walker *walker, struct frame_registers frame,
                          struct jvm_site site, struct frame_registers *caller)
{
    for (uint64_t distance = 0; distance < SEARCH_DISTANCE_MAX; distance += WORD_SIZE) {
        run_address slot = frame.sp + site.frame_size + distance;
        *caller = get_caller_at(walker, slot);
        if (!site.frame_size && slot != frame.fp + WORD_SIZE)
            caller->fp = frame.fp;
        if (is_valid_caller(walker, *caller, SEARCH_CHECK_DEPTH))
            return true;
    }
    return false;
}

// To call the JVM, an adapter keeps the address of its return address in r13, and pushes all
// registers: the general ones first, directly below that address.
static bool search_adapter_caller(const struct frame_walker *walker, struct frame_registers frame,
                                  struct frame_registers *caller)
{
    constexpr uint64_t GENERAL_REGISTERS_SIZE_MAX = 40 * WORD_SIZE;
    for (uint64_t distance = 0; distance < ARGUMENTS_SIZE_MAX; distance += WORD_SIZE) {
        run_address saved = read_slot(walker, frame.sp + distance);
        *caller = (struct frame_registers){read_slot(walker, saved), saved + WORD_SIZE, frame.fp};
        if (saved - (frame.sp + distance) <= GENERAL_REGISTERS_SIZE_MAX &&
            is_valid_caller(walker, *caller, SEARCH_CHECK_DEPTH))
            return true;
    }
    return false;
}

static bool is_native_code(const struct frame_walker *walker, run_address pc)
{
    return pc && !jvm_code_cache_find_heap(&walker->sites->code_cache, pc);
}

static bool step_from_blob(const struct frame_walker *walker, struct frame_registers frame,
                           struct jvm_site site, bool is_interrupted,
                           struct frame_registers *caller)
{
    static constexpr struct jvm_frame_rule BY_FRAME_POINTER = {.state = JVM_FRAME_POINTER_VALID};
    if (site.kind == JVM_SITE_INVALID || site.kind == JVM_SITE_RETURN_BARRIER)
        return false;
    if (site.kind == JVM_SITE_CALL_STUB) {
        *caller = apply_rule(walker, frame, site.rule.state ? site.rule : BY_FRAME_POINTER);
        return is_native_code(walker, caller->pc);
    }
    if (site.kind == JVM_SITE_ADAPTER && !is_interrupted)
        return search_adapter_caller(walker, frame, caller);
    if (site.kind == JVM_SITE_ADAPTER && find_caller_in_registers(walker, frame, RAX, R13, caller))
        return true;
    if (site.rule.state) {
        *caller = apply_rule(walker, frame, site.rule);
        // Native code calls some stubs too, such as the accessors of JNI.
        if (is_valid_caller(walker, *caller, RULE_CHECK_DEPTH) ||
            (site.kind == JVM_SITE_STUB && !site.frame_size && is_native_code(walker, caller->pc)))
            return true;
    }
    if (site.frame_size) {
        *caller = get_caller_at(walker, frame.sp + site.frame_size - WORD_SIZE);
        if (site.kind == JVM_SITE_SAFEPOINT)
            return is_valid_caller(walker, *caller, RULE_CHECK_DEPTH);
        if (is_valid_caller(walker, *caller, SEARCH_CHECK_DEPTH))
            return true;
    }
    // In a stub without a frame, rbp may be that of an interpreted frame further out.
    if (site.kind == JVM_SITE_STUB && frame.fp - frame.sp < ARGUMENTS_SIZE_MAX &&
        read_interpreted_frame(walker, frame).function == ID_NONE) {
        *caller = apply_rule(walker, frame, BY_FRAME_POINTER);
        if (caller->pc == UINT64_MAX) // The entry barrier pushes -1 before it makes its frame.
            *caller = (struct frame_registers){read_slot(walker, caller->sp),
                                               caller->sp + WORD_SIZE, caller->fp};
        if (is_valid_caller(walker, *caller, SEARCH_CHECK_DEPTH))
            return true;
    }
    // The stubs that have a frame size remove frames, for exceptions and deoptimization.
    return (site.kind == JVM_SITE_NMETHOD || !site.frame_size) &&
           search_caller(walker, frame, site, caller);
}

static void list_scopes(const struct jvm_sites *sites, uint32_t scope_id, run_address sp,
                        struct runtime_frame_list *list)
{
    if (scope_id == ID_NONE)
        runtime_frame_list_append(list, (struct runtime_frame){ID_NONE, 0, sp});
    for (; scope_id != ID_NONE; scope_id = sites->scopes.keys[scope_id].caller) {
        struct jvm_scope scope = sites->scopes.keys[scope_id];
        runtime_frame_list_append(list,
                                  (struct runtime_frame){scope.function, scope.bytecode_index, sp});
    }
}

void jvm_unwind_frame(struct jvm_sites *sites, struct jvm_reader *reader,
                      struct unwind_cursor *cursor, bool is_interrupted,
                      struct runtime_frame_list *list)
{
    const struct frame_walker walker = {sites, reader, cursor,
                                        reader->layout->version == 8 ? BYTECODE_SLOT_IN_JDK_8
                                                                     : BYTECODE_SLOT};
    struct frame_registers frame = {get_register(&walker, RIP), get_register(&walker, RSP),
                                    get_register(&walker, RBP)};
    struct frame_registers caller;
    struct jvm_site site = find_site(&walker, frame, is_interrupted);
    bool has_caller;
    if (site.kind == JVM_SITE_INTERPRETER) {
        struct method_position position;
        has_caller = step_from_interpreter(&walker, frame, is_interrupted, &position, &caller);
        runtime_frame_list_append(
            list, (struct runtime_frame){position.function, position.bytecode_index, frame.sp});
    } else {
        has_caller = frame.sp && step_from_blob(&walker, frame, site, is_interrupted, &caller);
        list_scopes(sites, site.scope, frame.sp, list);
    }

    // Java code preserves no register. A stack pointer that does not rise could make a cycle.
    cursor->known = 0;
    if (has_caller && (caller.sp > frame.sp || is_interrupted)) {
        cursor_set_register(cursor, RIP, caller.pc);
        cursor_set_register(cursor, RSP, caller.sp);
        cursor_set_register(cursor, RBP, caller.fp);
    } else if (frame.fp &&
               (site.kind == JVM_SITE_INTERPRETER ||
                (site.frame_size && frame.fp == frame.sp + site.frame_size - 2 * WORD_SIZE))) {
        cursor_set_register(cursor, RBP, frame.fp);
    }
}
