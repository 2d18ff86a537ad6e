// CRuby's runtime_ops.
#include "sampler/runtime/ruby/jit.h"
#include "sampler/runtime/ruby/stack.h"

struct ruby_state {
    struct runtime_state base;
    struct ruby_heap heap;
    struct ruby_methods methods;
    struct ruby_jit jit;
};

// An interpreter that is linked statically is in `ruby`, `ruby3.1` or the like.
static bool matches_path(const char *path)
{
    const char *name = basename(path);
    return strncmp(name, "libruby", strlen("libruby")) == 0 ||
           strncmp(name, "ruby", strlen("ruby")) == 0;
}

static struct runtime_state *create_state(struct runtime_target *target)
{
    char version[16] = "";
    struct runtime_range symbol = runtime_target_find_symbol(target, "ruby_version");
    if (!symbol.start ||
        !runtime_target_read(target, symbol.start, version, MIN(symbol.size, sizeof version - 1)))
        return nullptr;
    const struct ruby_layout *layout = ruby_layout_find(version);
    if (!layout || target->machine != MACHINE_X86_64) {
        notices_post(target->notices, "ruby version",
                     "no ruby frames for Ruby %s in %s: only 3.1 to 4.0 on x86-64 are supported",
                     version, target->path);
        return nullptr;
    }
    struct ruby_state *state = ALLOC(struct ruby_state);
    state->base.target = target;
    state->heap = (struct ruby_heap){.target = target, .layout = layout};
    return &state->base;
}

static void destroy_state(struct runtime_state *base)
{
    struct ruby_state *state = (struct ruby_state *)base;
    ruby_methods_deinit(&state->methods);
    ruby_jit_deinit(&state->jit);
    free(state);
}

static size_t get_size(const struct runtime_state *base)
{
    const struct ruby_state *state = (const struct ruby_state *)base;
    return sizeof *state + ruby_methods_get_size(&state->methods) + ruby_jit_get_size(&state->jit);
}

// Generated code keeps the control frames up to date, so list_frames names it.
static enum runtime_step unwind_frame(struct runtime_state *base, const struct unwind_input *input,
                                      struct unwind_cursor *cursor, bool,
                                      struct runtime_frame_list *)
{
    struct ruby_state *state = (struct ruby_state *)base;
    return ruby_jit_step(&state->jit, base->target, input, cursor) ? RUNTIME_STEP_REPLACED
                                                                   : RUNTIME_STEP_UNRECOGNIZED;
}

static bool describe_capture(struct runtime_state *base, struct capture_descriptor *descriptor)
{
    const struct ruby_state *state = (struct ruby_state *)base;
    return ruby_capture_describe(base->target, state->heap.layout, descriptor);
}

static bool list_frames(struct runtime_state *base, const struct unwind_input *input,
                        const struct unwound_frame *native_frames, size_t native_depth,
                        struct runtime_frame_list *list)
{
    struct ruby_state *state = (struct ruby_state *)base;
    return ruby_stack_list_frames(&state->heap, &state->methods, input, native_frames, native_depth,
                                  list);
}

static bool symbolize_frame(struct runtime_state *base, struct runtime_frame frame,
                            struct runtime_symbol *symbol)
{
    struct ruby_state *state = (struct ruby_state *)base;
    if (frame.function == RUBY_MARKER_GC || frame.function == RUBY_MARKER_GVL_WAIT) {
        *symbol = (struct runtime_symbol){.function =
                                              frame.function == RUBY_MARKER_GC ? "[gc]" : "[gvl]"};
        return true;
    }
    return ruby_methods_symbolize(&state->methods, &state->heap, frame.function, frame.position,
                                  symbol);
}

// NOLINTNEXTLINE(misc-use-internal-linkage): runtime_table declares it.
const struct runtime_ops ruby_runtime = {
    .language = LANGUAGE_RUBY,
    .symbol_prefixes = (const char *const[]){"ruby_version", "ruby_current_ec", "rb_cObject",
                                             "rb_during_gc", "rb_errinfo", nullptr},
    .matches_path = matches_path,
    .create = create_state,
    .destroy = destroy_state,
    .get_size = get_size,
    .unwind = unwind_frame,
    .describe_capture = describe_capture,
    .list_frames = list_frames,
    .symbolize = symbolize_frame,
};
