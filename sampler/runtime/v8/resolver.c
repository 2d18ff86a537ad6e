#include "sampler/runtime/v8/resolver.h"

#include "sampler/runtime/v8/maglev.h"

// Unoptimized code does not refer to its function. The closure's is verified by its bytecode.
static void resolve_unoptimized(struct v8_functions *functions, struct v8_code *code,
                                const struct v8_object *function)
{
    struct v8_heap *heap = functions->heap;
    struct v8_object bytecode, descriptor;
    v8_value data = v8_object_get_word(function, V8_FIRST_FIELD);
    if (function->type != V8_TYPE_FUNCTION ||
        !v8_function_read_bytecode(heap, function, &bytecode) ||
        (data != code->descriptor && bytecode.pointer != code->descriptor))
        return;
    code->function = v8_functions_add(functions, function);
    if (code->function == V8_FUNCTION_UNKNOWN)
        return;
    v8_position_table_read_bytecode(&code->positions, heap, &bytecode);
    if (code->kind != V8_CODE_BASELINE)
        return;
    v8_heap_read_object(heap, code->descriptor, &descriptor);
    AUTO_ARRAY uint8_t *content = v8_heap_read_bytes(heap, bytecode.pointer);
    AUTO_ARRAY uint8_t *code_sizes =
        v8_heap_read_bytes(heap, v8_object_get_word(&descriptor, heap->layout->code.positions));
    v8_position_table_convert_to_baseline(
        &code->positions, bytes_of(content, arrlenu(content)),
        bytes_of(code_sizes, arrlenu(code_sizes)),
        bytes_of(heap->bytecode_sizes, heap->bytecode_sizes_length));
}

// An InliningPosition is the call's position and an index in the literals, where -1 is the
// outermost function.
static void read_inlinings(struct v8_functions *functions, struct v8_code *code,
                           const struct v8_object *data)
{
    struct v8_heap *heap = functions->heap;
    AUTO_ARRAY uint8_t *encoded = v8_heap_read_bytes(
        heap, v8_heap_read_element(heap, data, heap->layout->deoptimization_index.inlinings));
    if (!encoded)
        return;
    struct v8_object literals;
    v8_heap_read_object(
        heap, v8_heap_read_element(heap, data, heap->layout->deoptimization_index.literals),
        &literals);
    for (struct bytes rest = bytes_of(encoded, arrlenu(encoded));
         rest.size && arrlenu(code->inlinings) < V8_INLINING_ID_MAX;) {
        struct v8_inlining inlining = {code->function, v8_position_decode(bytes_u64(&rest))};
        uint32_t literal_index = bytes_u64(&rest);
        if (literal_index != UINT32_MAX)
            inlining.function = v8_functions_add_element(functions, &literals, literal_index);
        arrput(code->inlinings, inlining);
    }
}

// The code was found after the sample, and may have replaced what ran then. `closure_function`
// rules that out if it is still readable.
static void resolve_optimized(struct v8_functions *functions, struct v8_code *code,
                              const struct v8_object *closure_function)
{
    struct v8_heap *heap = functions->heap;
    const struct v8_layout *layout = heap->layout;
    struct v8_object descriptor, data;
    if (v8_heap_read_object(heap, code->descriptor, &descriptor) != V8_TYPE_CODE)
        return;
    v8_heap_read_child(heap, &descriptor, layout->code.data, &data);
    identity function =
        v8_functions_add_element(functions, &data, layout->deoptimization_index.function);
    if (function == V8_FUNCTION_UNKNOWN ||
        (closure_function->type == V8_TYPE_FUNCTION &&
         v8_functions_add(functions, closure_function) != function))
        return;
    code->function = function;
    if (code->is_maglev && layout->needs_maglev_translations) {
        v8_maglev_read_positions(functions, code, &data);
        return;
    }
    // The deoptimization exits at the end of the code have no entries of their own.
    uint32_t exit_start = v8_value_get_smi(
        v8_heap_read_element(heap, &data, layout->deoptimization_index.exit_start));
    v8_position_table_read(&code->positions, heap,
                           v8_object_get_word(&descriptor, layout->code.positions),
                           MIN(exit_start ?: UINT32_MAX, code->size));
    read_inlinings(functions, code, &data);
}

void v8_code_resolve(struct v8_functions *functions, struct v8_code *code, v8_value closure)
{
    struct v8_object function;
    v8_closure_read_function(functions->heap, closure, &function);
    if (code->kind == V8_CODE_OPTIMIZED)
        resolve_optimized(functions, code, &function);
    else
        resolve_unoptimized(functions, code, &function);
}

void v8_code_list_frames(const struct v8_code *code, int32_t offset, run_address stack_pointer,
                         struct runtime_frame_list *list)
{
    struct v8_position position = v8_position_table_find(&code->positions, offset);
    // A caller's inlining id is lower than its callee's.
    for (size_t id_max = arrlenu(code->inlinings); position.inlining_id;) {
        if (position.inlining_id > id_max) {
            runtime_frame_list_append(
                list, (struct runtime_frame){V8_FUNCTION_UNKNOWN, 0, stack_pointer});
            position.script_offset = 0;
            break;
        }
        id_max = position.inlining_id - 1;
        const struct v8_inlining *inlining = &code->inlinings[id_max];
        runtime_frame_list_append(
            list,
            (struct runtime_frame){inlining->function, position.script_offset, stack_pointer});
        position = inlining->call_position;
    }
    runtime_frame_list_append(
        list, (struct runtime_frame){code->function, position.script_offset, stack_pointer});
}
