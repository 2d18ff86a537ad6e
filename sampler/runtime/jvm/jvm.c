// The frames of HotSpot, which are on the native stack.
#include "sampler/runtime/jvm/variables.h"
#include "sampler/runtime/jvm/vm_structs.h"
#include "sampler/runtime/jvm/x86_frames.h"

struct jvm {
    struct runtime_state base;
    enum jvm_status status;
    int64_t checked_drain; // -1 before the first check for unloaded code.
    struct jvm_layout layout;
    struct jvm_sites sites;
    struct jvm_reader reader;
};

static bool matches_path(const char *path)
{
    const char *name = strrchr(path, '/');
    return name && strncmp(name, "/libjvm.so", strlen("/libjvm.so")) == 0;
}

static struct runtime_state *create_jvm(struct runtime_target *target)
{
    if (!jvm_has_vm_structs(target))
        return nullptr;
    struct jvm *jvm = ALLOC(struct jvm);
    jvm->base.target = target;
    jvm->checked_drain = -1;
    return &jvm->base;
}

static void destroy_jvm(struct runtime_state *state)
{
    jvm_sites_deinit(&((struct jvm *)state)->sites);
    free(state);
}

static size_t get_size(const struct runtime_state *state)
{
    return sizeof(struct jvm) + jvm_sites_get_size(&((const struct jvm *)state)->sites);
}

static enum jvm_status load_jvm(struct jvm *jvm, struct jvm_reader *reader)
{
    struct runtime_target *target = jvm->base.target;
    enum jvm_status status = jvm_load_layout(&jvm->layout, target);
    if (status == JVM_STATUS_PENDING)
        return status;
    if (status == JVM_STATUS_UNSUPPORTED || target->machine != MACHINE_X86_64 ||
        MACHINE_NATIVE != MACHINE_X86_64) {
        notices_post(target->notices, "java version",
                     "no java frames for pid %d: this build of Java %u is not supported "
                     "(expected HotSpot %u to %u on x86-64)",
                     target->pid, jvm->layout.version, JVM_VERSION_MIN, JVM_VERSION_MAX);
        return JVM_STATUS_UNSUPPORTED;
    }
    jvm->base.omits_frame_pointers = !jvm_read_boolean_flag(reader, "PreserveFramePointer");
    return jvm_sites_init(&jvm->sites, reader) ? JVM_STATUS_READY : JVM_STATUS_PENDING;
}

static enum runtime_step unwind_frame(struct runtime_state *state, const struct unwind_input *input,
                                      struct unwind_cursor *cursor, bool is_interrupted,
                                      struct runtime_frame_list *list)
{
    struct jvm *jvm = (struct jvm *)state;
    struct jvm_reader *reader = &jvm->reader;
    jvm_reader_init(reader, state->target, &jvm->layout);
    if (jvm->checked_drain != state->target->drain_count) {
        jvm->checked_drain = state->target->drain_count;
        if (jvm->status == JVM_STATUS_PENDING)
            jvm->status = load_jvm(jvm, reader);
        if (jvm->status == JVM_STATUS_READY)
            jvm_sites_refresh(&jvm->sites, reader, input->time);
    }
    if (jvm->status != JVM_STATUS_READY || cursor->abi->machine != MACHINE_X86_64 ||
        !jvm_code_cache_find_heap(&jvm->sites.code_cache, cursor->registers[cursor->abi->pc]))
        return RUNTIME_STEP_UNRECOGNIZED;
    jvm_unwind_frame(&jvm->sites, reader, cursor, is_interrupted, list);
    return RUNTIME_STEP_REPLACED;
}

static bool symbolize_frame(struct runtime_state *state, struct runtime_frame frame,
                            struct runtime_symbol *symbol)
{
    const struct jvm *jvm = (struct jvm *)state;
    const struct jvm_function *function = jvm_functions_get(&jvm->sites.functions, frame.function);
    if (function)
        *symbol = (struct runtime_symbol){
            function->name, function->file,
            jvm_function_read_line(function, state->target, jvm->layout.version, frame.position)};
    return function;
}

// NOLINTNEXTLINE(misc-use-internal-linkage): runtime_table declares it.
const struct runtime_ops java_runtime = {
    .language = LANGUAGE_JAVA,
    .symbol_prefixes = (const char *const[]){"gHotSpotVM", "_ZN12StubCodeDesc5_list", nullptr},
    .matches_path = matches_path,
    .create = create_jvm,
    .destroy = destroy_jvm,
    .get_size = get_size,
    .unwind = unwind_frame,
    .symbolize = symbolize_frame,
};
