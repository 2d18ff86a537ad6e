#include "sampler/runtime/v8/unwinder.h"

#include "sampler/runtime/v8/regexp.h"
#include "sampler/runtime/v8/resolver.h"

// The slots of a frame, in words below its frame pointer.
enum frame_slot : uint8_t {
    SLOT_CONTEXT_OR_TYPE = 1, // A frame without a context has its type here, times 2.
    SLOT_CLOSURE = 2,
    SLOT_BYTECODE = 4,
    SLOT_BYTECODE_OFFSET = 5, // From the tagged pointer to the bytecode.
};

// By DWARF number.
static constexpr unwind_register CLOSURE_REGISTER = 5;
static constexpr unwind_register BYTECODE_OFFSET_REGISTER = 9;
static constexpr unwind_register BYTECODE_REGISTER = 12;

static constexpr uint64_t FRAME_TYPE_LIMIT = 64;

// The state of one step. A value that is not known is 0.
struct frame_step {
    struct v8_locator *locator;
    struct unwind_cursor *cursor;
    struct runtime_frame_list *list;
    nanos time;
    bool is_interrupted;
    run_address pc, sp, fp;
    run_address address; // The pc, or an address in the call before it.
    // Of the frame at `fp`, which is the caller's if this code has none.
    v8_value closure;
    uint8_t frame_type;
    struct v8_location location;
};

void v8_unwinder_init(struct v8_unwinder *unwinder, struct runtime_target *target,
                      const struct v8_layout *layout)
{
    static const char *const WASM_FRAME_TYPES[] = {
        "v8dbg_frametype_WasmFrame", "v8dbg_frametype_WasmToJsFrame",
        "v8dbg_frametype_WasmExitFrame", "v8dbg_frametype_WasmSegmentStartFrame"};
    v8_locator_init(&unwinder->locator, target, layout);
    unwinder->wasm_frame_types = 0;
    for (size_t i = 0; i < countof(WASM_FRAME_TYPES); i++) {
        uint32_t type = v8_read_constant(target, WASM_FRAME_TYPES[i]);
        if (type && type < FRAME_TYPE_LIMIT)
            unwinder->wasm_frame_types |= UINT64_C(1) << type;
    }
}

static uint64_t get_register(const struct unwind_cursor *cursor, unwind_register index)
{
    return cursor_has_register(cursor, index) ? cursor->registers[index] : 0;
}

// 0 if the word is outside the copy, or below the frame's stack pointer.
static uint64_t read_stack_word(const struct frame_step *step, run_address address)
{
    uint64_t word;
    return address >= step->sp && cursor_read_word(step->cursor, address, &word) ? word : 0;
}

static uint64_t read_slot(const struct frame_step *step, enum frame_slot slot)
{
    return read_stack_word(step, step->fp - slot * V8_WORD_SIZE);
}

static void list_function(const struct frame_step *step, identity function)
{
    runtime_frame_list_append(step->list, (struct runtime_frame){function, 0, step->sp});
}

static void list_stub(const struct frame_step *step, const char *name)
{
    list_function(step, v8_functions_add_stub(&step->locator->functions, name));
}

static void move_to_caller(const struct frame_step *step, struct v8_frame_rule rule)
{
    struct unwind_cursor *cursor = step->cursor;
    const struct unwind_abi *abi = cursor->abi;
    run_address pc = 0;
    if (rule.kind == V8_RULE_REGISTER) {
        pc = step->is_interrupted ? get_register(cursor, rule.return_register) : 0;
    } else if (rule.kind == V8_RULE_STACK) {
        pc = read_stack_word(step, step->sp + rule.stack_offset);
        cursor->registers[abi->sp] += rule.stack_offset + V8_WORD_SIZE;
    } else if (rule.kind == V8_RULE_FRAME_POINTER) {
        pc = step->fp >= step->sp ? read_stack_word(step, step->fp + V8_WORD_SIZE) : 0;
        cursor->known &= UNWIND_REGISTER_BIT(abi->fp);
        if (pc) {
            cursor->registers[abi->fp] = read_stack_word(step, step->fp);
            cursor_set_register(cursor, abi->sp, step->fp + 2 * V8_WORD_SIZE);
        }
    }
    if (pc)
        cursor_set_register(cursor, abi->pc, pc);
    else if (rule.kind != V8_RULE_FRAME_POINTER)
        cursor->known = 0;
}

static struct v8_site *get_site(const struct frame_step *step)
{
    return v8_locator_get_site(step->locator, step->location, step->pc, step->time);
}

// Sparkplug code calls a builtin that creates its frame. That builtin was interrupted, and keeps
// the closure in a register.
static bool has_baseline_frame(const struct frame_step *step)
{
    v8_value closure = get_register(step->cursor, CLOSURE_REGISTER);
    return !closure || !step->closure || closure == step->closure;
}

static struct v8_frame_rule find_compiled_rule(const struct frame_step *step)
{
    const struct v8_code *code = step->location.code;
    uint64_t offset = step->pc - code->start;
    if (!step->sp)
        return (struct v8_frame_rule){.kind = V8_RULE_FRAME_POINTER};
    if (offset < code->prologue_end)
        return (struct v8_frame_rule){.kind = V8_RULE_STACK};
    if (offset == code->prologue_end && code->kind == V8_CODE_BASELINE &&
        !has_baseline_frame(step)) {
        bool has_pushed_fp = read_stack_word(step, step->sp) == step->fp;
        return (struct v8_frame_rule){V8_RULE_STACK, .stack_offset = has_pushed_fp * V8_WORD_SIZE};
    }
    // Without a frame of its own, the code sees its caller's closure. In a recursion that is the
    // same, and then the return address is in this code.
    bool has_frame = step->closure && step->closure == code->own_closure &&
                     read_stack_word(step, step->sp) - code->start >= code->size &&
                     offset != code->prologue_end;
    return !step->is_interrupted || has_frame
               ? (struct v8_frame_rule){.kind = V8_RULE_FRAME_POINTER}
               : get_site(step)->rule;
}

static void list_regexp(const struct frame_step *step)
{
    struct v8_code *code = step->location.code;
    const struct unwind_cursor *cursor = step->cursor;
    if (code->function == V8_FUNCTION_UNKNOWN && step->fp)
        v8_regexp_resolve(&step->locator->functions, code,
                          bytes_from(cursor->stack, step->fp - cursor->stack_start));
    if (code->function == V8_FUNCTION_UNKNOWN)
        list_stub(step, "[regexp]");
    else
        list_function(step, code->function);
}

// False if the frame at the frame pointer is neither the interpreter's nor Sparkplug's. The latter
// has no offset, and is seen here only in the builtin that is its epilogue.
static bool list_unoptimized(const struct frame_step *step)
{
    struct v8_code_cache *codes = &step->locator->codes;
    v8_value bytecode = read_slot(step, SLOT_BYTECODE);
    v8_value saved_offset = read_slot(step, SLOT_BYTECODE_OFFSET);
    if (!step->closure || !v8_value_is_pointer(bytecode))
        return false;
    struct v8_code *code = v8_code_cache_find(codes, bytecode, step->closure, step->time);
    if (!code || code->descriptor != bytecode || code->kind != V8_CODE_BYTECODE)
        code = v8_code_cache_load_bytecode(codes, bytecode, step->time);
    if (!code)
        return false;
    v8_code_cache_resolve(codes, code, step->closure);
    // The frame's offset is updated only at a call. A bytecode handler has the current one.
    uint64_t offset = get_register(step->cursor, BYTECODE_OFFSET_REGISTER);
    uint64_t first_offset = step->locator->heap.layout->bytecode.data - 1;
    if (get_register(step->cursor, BYTECODE_REGISTER) != bytecode || offset < first_offset ||
        offset >= code->size)
        offset = v8_value_is_smi(saved_offset) ? v8_value_get_smi(saved_offset) : 0;
    v8_code_list_frames(code, (int32_t)(offset - first_offset), step->sp, step->list);
    return true;
}

static enum runtime_step step_compiled(const struct frame_step *step)
{
    struct v8_code *code = step->location.code;
    struct v8_frame_rule rule = find_compiled_rule(step);
    bool has_frame = rule.kind == V8_RULE_FRAME_POINTER;
    if (code->kind == V8_CODE_REGEXP) {
        list_regexp(step);
    } else if (code->kind == V8_CODE_STUB) {
        // With --interpreted-frames-native-stack, each function has a copy of the interpreter's
        // entry.
        if (!has_frame || !list_unoptimized(step))
            list_stub(step, "[stub]");
    } else {
        v8_value closure = has_frame ? step->closure : 0;
        code->own_closure = closure ?: code->own_closure;
        if (!closure && code->kind == V8_CODE_BASELINE)
            closure = get_register(step->cursor, CLOSURE_REGISTER);
        v8_code_cache_resolve(&step->locator->codes, code, closure);
        v8_code_list_frames(code, (int32_t)(step->address - code->start), step->sp, step->list);
    }
    move_to_caller(step, rule);
    return RUNTIME_STEP_REPLACED;
}

// A builtin such as Array.prototype.map has a closure too, and its spill slots may hold a stale
// pointer to bytecode. The closure may be stale as well, so the result is final only if both agree.
static enum v8_frame_owner find_frame_owner(const struct frame_step *step, struct v8_site *site)
{
    struct v8_heap *heap = &step->locator->heap;
    struct v8_object function, bytecode;
    if (site->frame_owner != V8_FRAME_OWNER_UNKNOWN ||
        !v8_closure_read_function(heap, step->closure, &function))
        return site->frame_owner;
    v8_value saved_bytecode = read_slot(step, SLOT_BYTECODE);
    if (v8_function_read_bytecode(heap, &function, &bytecode)) {
        if (bytecode.pointer == saved_bytecode)
            site->frame_owner = V8_FRAME_OWNER_FUNCTION;
        return site->frame_owner;
    }
    if (v8_heap_read_object(heap, saved_bytecode, &bytecode) != V8_TYPE_BYTECODE)
        site->frame_owner = V8_FRAME_OWNER_BUILTIN;
    return V8_FRAME_OWNER_BUILTIN;
}

static enum runtime_step list_builtin(const struct frame_step *step)
{
    struct v8_locator *locator = step->locator;
    identity name = step->location.builtins_start
                        ? v8_builtins_find_name(&locator->builtins, &locator->functions,
                                                step->location.builtins_start, step->address)
                        : V8_FUNCTION_UNKNOWN;
    if (name == V8_FUNCTION_UNKNOWN)
        return RUNTIME_STEP_KEPT;
    list_function(step, name);
    return RUNTIME_STEP_REPLACED;
}

// Some builtins run in the frame of a JavaScript function, as the interpreter does. Returns whether
// this one does, and then lists that function.
static bool list_frame_owner(const struct frame_step *step, struct v8_site *site)
{
    // The interpreter's entry stays a builtin until it has pushed the whole frame.
    if (site->rule.kind != V8_RULE_FRAME_POINTER || !step->closure ||
        (step->is_interrupted && step->fp - step->sp < SLOT_BYTECODE_OFFSET * V8_WORD_SIZE))
        return false;
    enum v8_frame_owner owner = find_frame_owner(step, site);
    if (owner == V8_FRAME_OWNER_UNKNOWN ||
        (owner == V8_FRAME_OWNER_FUNCTION && !list_unoptimized(step)))
        list_function(step, V8_FUNCTION_UNKNOWN);
    return owner != V8_FRAME_OWNER_BUILTIN;
}

// The deoptimizer writes frames that return to the start of a builtin, which follows padding.
static bool is_deoptimized_frame(const struct frame_step *step)
{
    constexpr uint8_t INT3 = 0xcc;
    return !step->is_interrupted &&
           (uint8_t)runtime_target_read_u32(step->locator->heap.target, step->address) == INT3;
}

// Also for code that was not identified, under a frame of V8's.
static enum runtime_step step_builtin(const struct frame_step *step)
{
    if (!step->sp)
        return list_builtin(step);
    struct v8_site *site = get_site(step);
    struct v8_site deoptimized_site = {.rule.kind = V8_RULE_FRAME_POINTER};
    if (site->rule.kind != V8_RULE_FRAME_POINTER && is_deoptimized_frame(step))
        site = &deoptimized_site;
    enum runtime_step result =
        list_frame_owner(step, site) ? RUNTIME_STEP_REPLACED : list_builtin(step);
    move_to_caller(step, site->rule);
    return result;
}

// Whether V8 was told to write a perf map or a jitdump.
static bool has_perf_logger(struct runtime_target *target)
{
    static const char *const FILE_VARIABLES[] = {
        "_ZN2v88internal13PerfJitLogger19perf_output_handle_E",
        "_ZN2v88internal15PerfBasicLogger19perf_output_handle_E",
        "_ZN2v88internal18LinuxPerfJitLogger19perf_output_handle_E",
        "_ZN2v88internal20LinuxPerfBasicLogger19perf_output_handle_E"};
    for (size_t i = 0; i < countof(FILE_VARIABLES); i++)
        if (v8_read_constant(target, FILE_VARIABLES[i]))
            return true;
    return false;
}

// Only those files name WebAssembly functions.
static enum runtime_step step_wasm(const struct frame_step *step)
{
    move_to_caller(step, step->is_interrupted && step->sp
                             ? get_site(step)->rule
                             : (struct v8_frame_rule){.kind = V8_RULE_FRAME_POINTER});
    if (step->location.chunk->has_perf_names)
        return RUNTIME_STEP_KEPT;
    list_stub(step, "[wasm]");
    return RUNTIME_STEP_REPLACED;
}

enum runtime_step v8_unwinder_step(struct v8_unwinder *unwinder, nanos time,
                                   struct unwind_cursor *cursor, bool is_interrupted,
                                   struct runtime_frame_list *list)
{
    const struct unwind_abi *abi = cursor->abi;
    struct frame_step step = {&unwinder->locator, cursor, list, time,
                              .is_interrupted = is_interrupted};
    step.pc = get_register(cursor, abi->pc);
    step.sp = get_register(cursor, abi->sp);
    step.fp = get_register(cursor, abi->fp);
    step.address = step.pc - !is_interrupted;
    v8_value context = read_slot(&step, SLOT_CONTEXT_OR_TYPE);
    if (v8_value_is_pointer(context) && v8_value_is_pointer(read_slot(&step, SLOT_CLOSURE)))
        step.closure = read_slot(&step, SLOT_CLOSURE);
    else if (context % 2 == 0 && context / 2 < FRAME_TYPE_LIMIT)
        step.frame_type = context / 2;

    v8_locator_trim(step.locator);
    step.location = v8_locator_locate(step.locator, step.address, step.closure, time);
    struct v8_chunk *chunk = step.location.chunk;
    if (chunk && !chunk->has_wasm && unwinder->wasm_frame_types >> step.frame_type & 1) {
        chunk->has_wasm = true;
        chunk->has_perf_names = has_perf_logger(step.locator->heap.target);
    }
    if (step.location.code)
        return step_compiled(&step);
    if (chunk && chunk->has_wasm)
        return step_wasm(&step);
    return step.location.builtins_start || step.closure || step.frame_type
               ? step_builtin(&step)
               : RUNTIME_STEP_UNRECOGNIZED;
}
