// The runtime of tests/workloads/toy_interpreter.c. Linking it replaces stacktop's runtime_table.
#include "base/alloc.h"
#include "sampler/capture/capture.h"
#include "sampler/runtime/ops.h"
#include "tests/workloads/toy_interpreter.h"

enum { VALUE_ADDRESS, VALUE_NAME, VALUE_COUNT };

struct toy_state {
    struct runtime_state base;
    char name[16];
};

static bool matches_path(const char *path)
{
    return strstr(basename(path), "toy_interpreter");
}

static struct runtime_state *create_state(struct runtime_target *target)
{
    struct toy_state *state = ALLOC(struct toy_state);
    state->base.target = target;
    return &state->base;
}

static void destroy_state(struct runtime_state *state)
{
    free(state);
}

static size_t get_size(const struct runtime_state *)
{
    return sizeof(struct toy_state);
}

static bool describe_capture(struct runtime_state *state, struct capture_descriptor *descriptor)
{
    static const struct {
        const char *symbol;
        enum capture_root_kind kind;
    } ROOTS[] = {[TOY_STORAGE_GLOBAL] = {"toy_global", CAPTURE_ROOT_ADDRESS},
                 [TOY_STORAGE_KEY] = {"toy_key", CAPTURE_ROOT_KEY},
                 [TOY_STORAGE_TLS] = {"toy_tls", CAPTURE_ROOT_TLS}};
    struct runtime_target *target = state->target;
    uint32_t storage =
        runtime_target_read_u32(target, runtime_target_find_symbol(target, "toy_storage").start);
    if (storage == TOY_STORAGE_UNSET || storage >= countof(ROOTS))
        return false;
    *descriptor = (struct capture_descriptor){
        .root = runtime_target_find_symbol(target, ROOTS[storage].symbol).start,
        .root_kind = ROOTS[storage].kind,
        .thread_value_count = 2,
        .thread_loads[1] = {.offset = offsetof(struct toy_thread, frame)},
        .first_frame_index = 1,
        .link_offset = offsetof(struct toy_frame, caller),
        .frame_value_count = VALUE_COUNT,
        .frame_loads[VALUE_NAME] = {.offset = offsetof(struct toy_frame, name)},
    };
    return true;
}

static bool list_frames(struct runtime_state *, const struct unwind_input *input,
                        const struct unwound_frame *, size_t, struct runtime_frame_list *list)
{
    struct capture capture = capture_parse(input->capture, VALUE_COUNT);
    for (size_t i = 0; i < capture.frame_count; i++) {
        const uint64_t *values = capture_get_frame(&capture, i);
        runtime_frame_list_append(
            list, (struct runtime_frame){values[VALUE_NAME], 0, values[VALUE_ADDRESS]});
    }
    return capture.status == CAPTURE_STATUS_COMPLETE;
}

static bool symbolize_frame(struct runtime_state *base, struct runtime_frame frame,
                            struct runtime_symbol *symbol)
{
    struct toy_state *state = (struct toy_state *)base;
    symbol->function = state->name;
    return runtime_target_read(base->target, frame.function, state->name, sizeof state->name - 1);
}

static const struct runtime_ops TOY_RUNTIME = {
    .language = LANGUAGE_PYTHON,
    .symbol_prefixes = (const char *const[]){"toy_", nullptr},
    .matches_path = matches_path,
    .create = create_state,
    .destroy = destroy_state,
    .get_size = get_size,
    .describe_capture = describe_capture,
    .list_frames = list_frames,
    .symbolize = symbolize_frame,
};

const struct runtime_ops *const runtime_table[] = {&TOY_RUNTIME, nullptr};
