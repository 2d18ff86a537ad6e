// The runtime of node: detects V8 and its release.
#include "sampler/runtime/v8/unwinder.h"

struct v8_state {
    struct runtime_state base;
    struct v8_unwinder unwinder;
};

static bool matches_path(const char *path)
{
    const char *name = basename(path);
    return strncmp(name, "node", strlen("node")) == 0 ||
           strncmp(name, "libnode.so", strlen("libnode.so")) == 0;
}

// nullptr if V8 is not in the file or is not supported.
static const struct v8_layout *detect_layout(struct runtime_target *target)
{
    // These constants are also unreadable through a second mapping of the builtins, from which the
    // addresses of symbols are wrong.
    if (v8_read_constant(target, "v8dbg_SystemPointerSize") != V8_WORD_SIZE ||
        v8_read_constant(target, "v8dbg_FirstNonstringType") != 128)
        return nullptr;
    uint32_t major = v8_read_constant(target, "_ZN2v88internal7Version6major_E");
    uint32_t minor = v8_read_constant(target, "_ZN2v88internal7Version6minor_E");
    const struct v8_layout *layout = v8_layout_find(major, minor);
    const char *reason = !layout ? "is not supported (expected that of node 18, 20, 22, 24 or 26)"
                         : target->machine != MACHINE_X86_64 || MACHINE_NATIVE != MACHINE_X86_64
                             ? "is supported only on x86-64"
                         : v8_read_constant(target, "v8dbg_TaggedSize") != V8_WORD_SIZE
                             ? "is not supported with pointer compression"
                             : nullptr;
    if (!reason)
        return layout;
    AUTO_FREE char *topic = alloc_printf("v8 %u.%u", major, minor);
    notices_post(target->notices, topic, "no JavaScript frames for pid %d: V8 %u.%u in %s %s",
                 target->pid, major, minor, target->path, reason);
    return nullptr;
}

static struct runtime_state *create_state(struct runtime_target *target)
{
    const struct v8_layout *layout = detect_layout(target);
    if (!layout)
        return nullptr;
    struct v8_state *state = ALLOC(struct v8_state);
    state->base.target = target;
    v8_unwinder_init(&state->unwinder, target, layout);
    return &state->base;
}

static void destroy_state(struct runtime_state *base)
{
    v8_locator_deinit(&((struct v8_state *)base)->unwinder.locator);
    free(base);
}

static size_t get_state_size(const struct runtime_state *base)
{
    const struct v8_state *state = (const struct v8_state *)base;
    return sizeof *state + v8_locator_get_size(&state->unwinder.locator);
}

static enum runtime_step unwind_frame(struct runtime_state *base, const struct unwind_input *input,
                                      struct unwind_cursor *cursor, bool is_interrupted,
                                      struct runtime_frame_list *list)
{
    return v8_unwinder_step(&((struct v8_state *)base)->unwinder, input->time, cursor,
                            is_interrupted, list);
}

static bool symbolize_frame(struct runtime_state *base, struct runtime_frame frame,
                            struct runtime_symbol *symbol)
{
    return v8_functions_symbolize(&((struct v8_state *)base)->unwinder.locator.functions, frame,
                                  symbol);
}

// NOLINTNEXTLINE(misc-use-internal-linkage): runtime_table declares it.
const struct runtime_ops node_runtime = {
    .language = LANGUAGE_NODE,
    .symbol_prefixes =
        (const char *const[]){
            "v8dbg_", "v8_Default_embedded_blob_", "Builtins_JSEntry", "_ZN2v88internal7Version",
            "_ZN2v88internal23DefaultEmbeddedBlob", "_ZN2v88internal27DefaultEmbeddedBlob",
            "_ZN2v88internal8Builtins4name", "_ZN2v88internal13PerfJitLogger",
            "_ZN2v88internal15PerfBasicLogger", "_ZN2v88internal18LinuxPerfJitLogger",
            "_ZN2v88internal20LinuxPerfBasicLogger",
            "_ZN2v88internal12_GLOBAL__N_1L16builtin_metadata",
            "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizes", nullptr},
    .matches_path = matches_path,
    .create = create_state,
    .destroy = destroy_state,
    .get_size = get_state_size,
    .unwind = unwind_frame,
    .symbolize = symbolize_frame,
};
