// The runtime_ops of CPython.
#include "sampler/runtime/python/descriptor.h"
#include "sampler/runtime/python/leaf.h"
#include "sampler/runtime/python/stack.h"
#include "sampler/runtime/python/version.h"
#include "sampler/unwind/registers.h"

static constexpr size_t CODE_CACHE_SIZE_MAX = 2 * MIB;
static constexpr unwind_register X86_64_RDI = 5;
static constexpr unwind_register AARCH64_X0 = 0;

struct python_state {
    struct runtime_state base;
    const struct python_layout *layout;
    run_address static_gil; // Up to 3.11.
    struct python_code_cache codes;
    struct python_native_code native_code;
    struct python_leaf_finder leaf_finder;
};

static bool matches_path(const char *path)
{
    static const char *const PREFIXES[] = {"python", "libpython", "platform-python", "uwsgi"};
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    for (size_t i = 0; i < countof(PREFIXES); i++)
        if (strncmp(name, PREFIXES[i], strlen(PREFIXES[i])) == 0)
            return true;
    return false;
}

static struct runtime_state *create_state(struct runtime_target *target)
{
    const struct python_layout *layout = python_version_find_layout(target);
    if (!layout)
        return nullptr;
    struct python_state *state = ALLOC(struct python_state);
    state->base.target = target;
    state->layout = layout;
    if (layout->runtime.gil)
        state->static_gil =
            runtime_target_find_symbol(target, "_PyRuntime").start + layout->runtime.gil;
    state->codes.heap = (struct python_heap){.target = target, .layout = layout};
    python_native_code_init(&state->native_code, target);
    return &state->base;
}

static void clear_caches(struct python_state *state)
{
    python_code_cache_clear(&state->codes);
    python_leaf_finder_clear(&state->leaf_finder);
}

static void destroy_state(struct runtime_state *base)
{
    struct python_state *state = (struct python_state *)base;
    clear_caches(state);
    python_native_code_deinit(&state->native_code);
    free(state);
}

static size_t get_state_size(const struct runtime_state *base)
{
    const struct python_state *state = (const struct python_state *)base;
    return sizeof *state + python_code_cache_get_size(&state->codes) +
           python_native_code_get_size(&state->native_code) +
           python_leaf_finder_get_size(&state->leaf_finder);
}

static bool describe_capture(struct runtime_state *base, struct capture_descriptor *descriptor)
{
    return python_descriptor_init(descriptor, base->target, ((struct python_state *)base)->layout);
}

// Inserts `function` as a callee of the native frame at `native_index`, if there is one.
static void insert_frame(struct runtime_frame_list *list, uint64_t function,
                         const struct python_native_stack *stack, size_t native_index)
{
    if (native_index == stack->depth)
        return;
    struct runtime_frame frame = {function, 0, stack->frames[native_index].stack_pointer};
    if (!runtime_frame_list_append(list, frame))
        return;
    size_t index = list->count - 1;
    for (; index && list->frames[index - 1].stack_pointer >= frame.stack_pointer; index--)
        list->frames[index] = list->frames[index - 1];
    list->frames[index] = frame;
}

// Whether the first argument of the system call or function is a futex inside the GIL.
static bool is_gil_argument(const struct unwind_input *input, run_address gil)
{
    run_address argument = unwind_input_get_register(
        input, input->machine == MACHINE_X86_64 ? X86_64_RDI : AARCH64_X0);
    return gil && argument - gil < PYTHON_GIL_SIZE_MAX;
}

static void list_register_leaf(struct python_state *state, const struct python_native_stack *stack,
                               struct runtime_frame_list *list)
{
    if (!stack->depth || python_native_find_eval(&state->native_code, stack, 0) != 0)
        return;
    uint32_t line;
    const struct python_code *code =
        python_leaf_finder_find_code(&state->leaf_finder, &state->codes, stack->input, &line);
    if (code)
        runtime_frame_list_append(
            list, (struct runtime_frame){code->serial, line, stack->frames->stack_pointer});
}

static bool list_frames(struct runtime_state *base, const struct unwind_input *input,
                        const struct unwound_frame *native_frames, size_t native_depth,
                        struct runtime_frame_list *list)
{
    struct python_state *state = (struct python_state *)base;
    if (python_code_cache_get_size(&state->codes) > CODE_CACHE_SIZE_MAX)
        clear_caches(state);
    const struct python_native_stack stack = {input, native_frames, native_depth};
    struct capture capture =
        capture_parse(input->capture, python_descriptor_get_frame_value_count(state->layout));
    if (capture.status == CAPTURE_STATUS_ABSENT) {
        list_register_leaf(state, &stack, list);
        return false;
    }
    bool is_complete =
        python_stack_list_frames(&state->codes, &state->native_code, &stack, &capture, list);
    if ((uint32_t)capture.thread_values[PYTHON_THREAD_COLLECTING])
        insert_frame(list, PYTHON_FUNCTION_GC, &stack,
                     python_native_find_collector(&state->native_code, &stack));
    if (is_gil_argument(input, state->static_gil ?: capture.thread_values[PYTHON_THREAD_GIL])) {
        size_t caller_index = python_native_find_interpreter(&state->native_code, &stack);
        if (caller_index > 0)
            insert_frame(list, PYTHON_FUNCTION_GIL, &stack, caller_index);
    }
    return is_complete;
}

static bool symbolize_frame(struct runtime_state *base, struct runtime_frame frame,
                            struct runtime_symbol *symbol)
{
    if (frame.function == PYTHON_FUNCTION_GC || frame.function == PYTHON_FUNCTION_GIL) {
        *symbol = (struct runtime_symbol){
            .function = frame.function == PYTHON_FUNCTION_GC ? "[gc]" : "[gil]"};
        return true;
    }
    const struct python_code *code =
        python_code_cache_find_serial(&((struct python_state *)base)->codes, frame.function);
    if (code)
        *symbol = (struct runtime_symbol){code->name, code->filename, (uint32_t)frame.position};
    return code;
}

// NOLINTNEXTLINE(misc-use-internal-linkage): table.c declares it.
const struct runtime_ops python_runtime = {
    .language = LANGUAGE_PYTHON,
    .symbol_prefixes =
        (const char *const[]){"PyEval_EvalFrameEx", "PyFrame_GetBack", "PyGC_Collect",
                              "PyGILState_GetThisThreadState", "PyIter_Send", "Py_BytesMain",
                              "Py_Version", "_PyEval_EvalFrameDefault", "_PyObject_GC_Malloc",
                              "_PyRuntime", "_Py_DecRefShared", "_Py_tss_gilstate", nullptr},
    .matches_path = matches_path,
    .create = create_state,
    .destroy = destroy_state,
    .get_size = get_state_size,
    .describe_capture = describe_capture,
    .list_frames = list_frames,
    .symbolize = symbolize_frame,
    .owns_called_jit_code = true, // The JIT's, and the trampolines of -X perf.
};
