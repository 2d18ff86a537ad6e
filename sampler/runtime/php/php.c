// PHP 7.4 to 8.5. See docs/runtimes/php.md.
#include "base/alloc.h"
#include "sampler/runtime/php/jit.h"
#include "sampler/runtime/php/leaf.h"
#include "sampler/runtime/php/stack.h"
#include "symbols/object.h"

// Values of runtime_frame.function other than the identity of a function.
enum : uint64_t { FUNCTION_UNKNOWN, FUNCTION_GC };

struct php_state {
    struct runtime_state base;
    run_address executor_globals, module_registry, dispatch;
    struct php_code code;
    enum php_detection detection;
    const struct php_layout *layout; // nullptr until PHP has started.
    struct php_leaf_cache leaf_cache;
    struct php_function *functions; // An stb_ds array: those of the latest stack.
    struct php_names names;
};

static bool matches_path(const char *path)
{
    const char *name = basename(path);
    return strncmp(name, "php", strlen("php")) == 0 ||
           strncmp(name, "libphp", strlen("libphp")) == 0 ||
           strncmp(name, "lsphp", strlen("lsphp")) == 0;
}

static struct runtime_state *create_state(struct runtime_target *target)
{
    struct runtime_range registry = runtime_target_find_symbol(target, "module_registry");
    struct runtime_range execute_ex = runtime_target_find_symbol(target, "execute_ex");
    if (!registry.start || !execute_ex.start)
        return nullptr;
    struct php_state *state = ALLOC(struct php_state);
    state->base.target = target;
    state->module_registry = registry.start;
    state->executor_globals = runtime_target_find_symbol(target, "executor_globals").start;
    state->code =
        (struct php_code){execute_ex, runtime_target_find_symbol(target, "zend_gc_collect_cycles")};
    state->dispatch = php_jit_find_dispatch(target, execute_ex);
    return &state->base;
}

static void destroy_state(struct runtime_state *base)
{
    struct php_state *state = (struct php_state *)base;
    php_leaf_cache_deinit(&state->leaf_cache);
    php_names_deinit(&state->names);
    arrfree(state->functions);
    free(state);
}

static size_t get_size(const struct runtime_state *base)
{
    const struct php_state *state = (const struct php_state *)base;
    return sizeof *state + php_leaf_cache_get_size(&state->leaf_cache) +
           php_names_get_size(&state->names) + arrcap(state->functions) * sizeof *state->functions;
}

static bool describe_capture(struct runtime_state *base, struct capture_descriptor *descriptor)
{
    struct php_state *state = (struct php_state *)base;
    if (state->detection == PHP_NOT_STARTED)
        state->detection = php_layout_detect(base->target, state->module_registry, &state->layout);
    if (state->layout)
        php_capture_describe(state->layout, state->executor_globals, descriptor);
    return state->layout;
}

static enum runtime_step unwind_frame(struct runtime_state *base, const struct unwind_input *input,
                                      struct unwind_cursor *cursor, bool,
                                      struct runtime_frame_list *)
{
    const struct php_state *state = (struct php_state *)base;
    return state->layout ? php_jit_step(state->dispatch, input, cursor) : RUNTIME_STEP_UNRECOGNIZED;
}

static bool append_frame(struct php_state *state, const struct php_frame *frame,
                         run_address stack_pointer, struct runtime_frame_list *list)
{
    if (frame->kind == PHP_FRAME_PLACEHOLDER || frame->kind == PHP_FRAME_FIBER_START)
        return true;
    arrput(state->functions, frame->function);
    identity function = frame->kind == PHP_FRAME_INVALID
                            ? FUNCTION_UNKNOWN
                            : php_function_get_identity(&frame->function);
    return runtime_frame_list_append(list,
                                     (struct runtime_frame){function, frame->line, stack_pointer});
}

// Generated code updates neither the opline register nor the saved opline at each line.
static bool is_in_generated_code(const struct php_stack *stack)
{
    size_t end = php_stack_find_frame(stack, stack->code->execute_ex, 0);
    for (size_t i = 0; i < end; i++) {
        const struct object *object = stack->frames[i].frame.object;
        if (object && object_get_info(object)->kind == OBJECT_JIT)
            return true;
    }
    return false;
}

// A function outside the interpreter's loop may use the register, but most are called after the
// opline is saved.
static uint32_t find_leaf_line(struct php_state *state, const struct unwind_input *input,
                               const struct capture *capture, const struct php_stack *stack,
                               const struct php_frame *frame)
{
    if (is_in_generated_code(stack))
        return 0;
    struct php_leaf leaf = php_capture_get_leaf(capture);
    bool is_saved = stack->index > 0 && php_oplines_contain(leaf.oplines, leaf.saved_opline);
    return php_leaf_find_line(&state->leaf_cache, state->base.target, input, &frame->function,
                              leaf.oplines)
               ?: (is_saved ? frame->line : 0);
}

static size_t count_activations(const struct capture *capture)
{
    size_t count = 0;
    for (size_t i = 0; i < capture->frame_count; i++) {
        struct php_frame frame = php_capture_get_frame(capture, i);
        if (frame.kind == PHP_FRAME_FIBER_START)
            return 0;
        count += frame.starts_activation;
    }
    return capture->status == CAPTURE_STATUS_COMPLETE ? count : 0;
}

// Lists [gc] if the collector's native frame, `*gc_index`, lies before the native frame `index`.
static void append_gc(const struct php_stack *stack, size_t *gc_index, size_t index,
                      struct runtime_frame_list *list)
{
    if (*gc_index >= index)
        return;
    runtime_frame_list_append(
        list, (struct runtime_frame){FUNCTION_GC, 0, php_stack_get_pointer(stack, *gc_index)});
    *gc_index = stack->depth;
}

static bool list_frames(struct runtime_state *base, const struct unwind_input *input,
                        const struct unwound_frame *native_frames, size_t native_depth,
                        struct runtime_frame_list *list)
{
    struct php_state *state = (struct php_state *)base;
    struct capture capture = php_capture_parse(input->capture);
    struct php_stack stack;
    php_stack_init(&stack, base->target, &state->code, native_frames, native_depth,
                   count_activations(&capture));
    size_t gc_index = php_stack_find_frame(&stack, state->code.collect_cycles, 0);
    arrclear(state->functions);
    struct php_frame frame;
    if (capture.status == CAPTURE_STATUS_ABSENT) {
        if (state->layout && !is_in_generated_code(&stack) &&
            php_leaf_find_frame(&state->leaf_cache, base->target, state->layout, input, &frame))
            append_frame(state, &frame, php_stack_get_pointer(&stack, stack.index), list);
        return false;
    }
    for (size_t i = 0; i < capture.frame_count; i++) {
        frame = php_capture_get_frame(&capture, i);
        if (i == 0 && frame.kind == PHP_FRAME_USER)
            frame.line = find_leaf_line(state, input, &capture, &stack, &frame);
        append_gc(&stack, &gc_index, stack.index, list);
        if (!append_frame(state, &frame, php_stack_get_pointer(&stack, stack.index), list))
            return false;
        if (frame.starts_activation)
            php_stack_leave_activation(&stack);
        // A fiber's native stack starts in the interpreter, with no mark in the unwind tables.
        list->reaches_thread_start |=
            frame.kind == PHP_FRAME_FIBER_START && native_depth &&
            native_frames[native_depth - 1].frame.object == base->target->object;
    }
    if (capture.status == CAPTURE_STATUS_COMPLETE)
        append_gc(&stack, &gc_index, native_depth, list);
    return capture.status == CAPTURE_STATUS_COMPLETE;
}

static bool symbolize_frame(struct runtime_state *base, struct runtime_frame frame,
                            struct runtime_symbol *symbol)
{
    struct php_state *state = (struct php_state *)base;
    if (frame.function == FUNCTION_GC) {
        symbol->function = "[gc]";
        return true;
    }
    for (size_t i = 0; i < arrlenu(state->functions); i++) {
        if (php_function_get_identity(&state->functions[i]) == frame.function) {
            bool is_valid =
                php_function_symbolize(&state->functions[i], base->target, &state->names, symbol);
            symbol->line = (uint32_t)frame.position;
            return is_valid;
        }
    }
    return false;
}

extern const struct runtime_ops php_runtime;
const struct runtime_ops php_runtime = {
    .language = LANGUAGE_PHP,
    .symbol_prefixes =
        (const char *const[]){"execut", "module_registry", "zend_gc_collect", nullptr},
    .matches_path = matches_path,
    .create = create_state,
    .destroy = destroy_state,
    .get_size = get_size,
    .unwind = unwind_frame,
    .describe_capture = describe_capture,
    .list_frames = list_frames,
    .symbolize = symbolize_frame,
};
