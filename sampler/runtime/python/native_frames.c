#include "sampler/runtime/python/native_frames.h"

#include "sampler/collector/maps/maps.h"
#include "symbols/disassembly/disassembler.h"

static constexpr size_t DECODED_BYTES_MAX = 512;
static constexpr size_t WRAPPER_SIZE_MAX = 192;
// The collector has several list heads in its frame; the other candidates are small helpers.
static constexpr uint64_t COLLECTOR_FRAME_SIZE_MIN = 80;

void python_native_code_init(struct python_native_code *code, struct runtime_target *target)
{
    *code = (struct python_native_code){
        .target = target,
        .eval = runtime_target_find_symbol(target, "_PyEval_EvalFrameDefault"),
        .eval_cold = runtime_target_find_symbol(target, "_PyEval_EvalFrameDefault.cold"),
    };
}

void python_native_code_deinit(struct python_native_code *code)
{
    identity_table_deinit(&code->eval_call_sites);
    identity_table_deinit(&code->gc_candidates);
    identity_table_deinit(&code->call_sites);
    arrfree(code->is_gc_call);
}

size_t python_native_code_get_size(const struct python_native_code *code)
{
    return identity_table_bytes(&code->eval_call_sites) +
           identity_table_bytes(&code->gc_candidates) + identity_table_bytes(&code->call_sites) +
           arrcap(code->is_gc_call);
}

// The address of a frame in the interpreter's file. 0 for another frame, or beyond the stack.
static run_address get_frame_address(const struct python_native_code *code,
                                     const struct python_native_stack *stack, size_t index)
{
    if (index >= stack->depth)
        return 0;
    struct frame frame = stack->frames[index].frame;
    const struct runtime_target *target = code->target;
    run_address address = frame.object ? 0 : frame.offset;
    if (frame.object && frame.object == target->object) {
        const struct mapping *mapping = maps_find(target->maps, target->code.start);
        address = mapping ? mapping->start + frame.offset - mapping->offset : 0;
    }
    return runtime_range_contains(target->code, address) ? address : 0;
}

size_t python_native_find_interpreter(const struct python_native_code *code,
                                      const struct python_native_stack *stack)
{
    size_t index = 0;
    while (index < stack->depth && !get_frame_address(code, stack, index))
        index++;
    return index;
}

// A stripped build has no symbol for the loop's cold part. A frame there is recognized by its
// caller, which other samples have shown to call the loop from the same address.
size_t python_native_find_eval(struct python_native_code *code,
                               const struct python_native_stack *stack, size_t first_index)
{
    for (size_t index = first_index; index < stack->depth; index++) {
        run_address address = get_frame_address(code, stack, index);
        run_address call_site = address ? get_frame_address(code, stack, index + 1) : 0;
        if (runtime_range_contains(code->eval, address) ||
            runtime_range_contains(code->eval_cold, address)) {
            if (call_site && !code->eval_cold.start)
                identity_table_intern(&code->eval_call_sites, call_site);
            return index;
        }
        if (identity_table_find(&code->eval_call_sites, call_site) != ID_NONE)
            return index;
    }
    return stack->depth;
}

// Returns an stb_ds array of the targets of the direct calls, or jumps, in `range`.
static run_address *list_targets(struct runtime_target *target, struct runtime_range range,
                                 enum instruction_flow flow)
{
    uint8_t buffer[DECODED_BYTES_MAX];
    size_t size =
        runtime_target_read_some(target, range.start, buffer, MIN(range.size, sizeof buffer));
    struct error error;
    struct disassembler *disassembler =
        disassembler_create(target->machine, DISASSEMBLER_ATT, &error);
    run_address *addresses = nullptr;
    for (struct bytes rest = bytes_of(buffer, size); disassembler && rest.size;) {
        struct instruction instruction =
            disassembler_next(disassembler, &rest, range.start + size - rest.size, nullptr);
        if (instruction.flow == flow && instruction.reference == INSTRUCTION_REFERENCE_CODE)
            arrput(addresses, instruction.target);
    }
    disassembler_destroy(disassembler);
    return addresses;
}

// Adds the functions that `range` calls. Returns them in an stb_ds array.
static run_address *add_gc_candidates(struct python_native_code *code, struct runtime_range range)
{
    run_address *callees = list_targets(code->target, range, INSTRUCTION_FLOW_CALL);
    for (size_t i = 0; i < arrlenu(callees); i++)
        identity_table_intern(&code->gc_candidates, callees[i]);
    return callees;
}

// The collector has no exported symbol, but PyGC_Collect calls it, directly or through a wrapper.
// Up to 3.10 the allocator may call a clone of it instead.
static void find_gc_candidates(struct python_native_code *code)
{
    AUTO_ARRAY run_address *allocator_callees =
        add_gc_candidates(code, runtime_target_find_symbol(code->target, "_PyObject_GC_Malloc"));
    AUTO_ARRAY run_address *callees =
        add_gc_candidates(code, runtime_target_find_symbol(code->target, "PyGC_Collect"));
    for (size_t i = 0; i < arrlenu(callees); i++) {
        AUTO_ARRAY run_address *indirect_callees =
            add_gc_candidates(code, (struct runtime_range){callees[i], WRAPPER_SIZE_MAX});
    }
    code->has_gc_candidates = true;
}

static bool has_gc_candidate(const struct python_native_code *code, const run_address *functions)
{
    for (size_t i = 0; i < arrlenu(functions); i++)
        if (identity_table_find(&code->gc_candidates, functions[i]) != ID_NONE)
            return true;
    return false;
}

// Whether the call that ends with the byte at `call_site` reaches a candidate, directly or through
// a tail call.
static bool decode_gc_call(const struct python_native_code *code, run_address call_site)
{
    uint64_t call_size = code->target->machine == MACHINE_X86_64 ? 5 : 4;
    AUTO_ARRAY run_address *callees =
        list_targets(code->target, (struct runtime_range){call_site + 1 - call_size, call_size},
                     INSTRUCTION_FLOW_CALL);
    if (!callees)
        return false;
    AUTO_ARRAY run_address *tail_callees = list_targets(
        code->target, (struct runtime_range){callees[0], WRAPPER_SIZE_MAX}, INSTRUCTION_FLOW_JUMP);
    return has_gc_candidate(code, callees) || has_gc_candidate(code, tail_callees);
}

static bool is_gc_call(struct python_native_code *code, run_address call_site)
{
    uint32_t id = identity_table_intern(&code->call_sites, call_site);
    if (id == arrlenu(code->is_gc_call))
        arrput(code->is_gc_call, decode_gc_call(code, call_site));
    return code->is_gc_call[id]; // NOLINT(clang-analyzer-core.NullDereference)
}

// The flag alone would not do: other threads run while a finalizer has released the GIL.
size_t python_native_find_collector(struct python_native_code *code,
                                    const struct python_native_stack *stack)
{
    if (!code->has_gc_candidates)
        find_gc_candidates(code);
    size_t collector_index = stack->depth;
    for (size_t index = 0; index + 1 < stack->depth; index++) {
        const struct unwound_frame *frame = &stack->frames[index];
        run_address call_site = get_frame_address(code, stack, index + 1);
        if (call_site &&
            frame[1].stack_pointer >= frame->stack_pointer + COLLECTOR_FRAME_SIZE_MIN &&
            is_gc_call(code, call_site))
            collector_index = index;
    }
    return collector_index;
}
