#include "sampler/collector/stack/builder.h"

#include "sampler/unwind/unwind.h"
#include "symbols/lookup.h"
#include "symbols/object.h"

void stack_builder_init(struct stack_builder *builder, struct kernel_maps *kernel_maps,
                        struct runtime_unwinder *unwinder, enum machine machine, uint32_t max_depth)
{
    builder->kernel_maps = kernel_maps;
    builder->unwinder = unwinder;
    builder->machine = machine;
    builder->limit = MIN(max_depth ?: UINT32_MAX, (uint32_t)STACK_DEPTH_MAX - 1);
}

void stack_builder_deinit(struct stack_builder *builder)
{
    runtime_unwinder_destroy(builder->unwinder);
    for (size_t i = 0; i < arrlenu(builder->placeholders); i++)
        object_unref(builder->placeholders[i]);
    arrfree(builder->placeholders);
    object_unref(builder->named_kernel);
    string_pool_deinit(&builder->names);
}

struct frame stack_builder_get_placeholder(struct stack_builder *builder, const char *name,
                                           bool in_kernel)
{
    uint32_t id = string_pool_intern(&builder->names, name);
    arrfit(builder->placeholders, id + 1);
    struct object **object = &builder->placeholders[id];
    if (!*object) {
        *object = objects_create_defined(builder->kernel_maps->context->objects, name, nullptr,
                                         in_kernel);
        object_define(*object, 0, &(struct lookup_symbol){.name = name, .size = 1}, nullptr);
    }
    return (struct frame){.object = *object};
}

static bool has_capacity(const struct stack_builder *builder)
{
    return builder->depth <= builder->limit;
}

static void push_frame(struct stack_builder *builder, struct frame frame)
{
    if (has_capacity(builder))
        builder->frames[builder->depth++] = frame;
}

static struct stack_view finish_stack(struct stack_builder *builder)
{
    if (!has_capacity(builder))
        builder->frames[builder->limit] = FRAME_TRUNCATED;
    return (struct stack_view){builder->frames, builder->depth};
}

static void push_unwound(struct stack_builder *builder, struct task_process *process,
                         const struct unwind_input *input)
{
    struct unwind_result result = {0, UNWIND_STOP_CAPACITY};
    if (builder->depth < builder->limit)
        result = runtime_unwind_stack(builder->unwinder, &process->runtime, input,
                                      builder->user_frames, builder->limit + 1 - builder->depth);
    for (size_t i = 0; i < result.depth; i++)
        builder->frames[builder->depth + i] = builder->user_frames[i].frame;
    builder->depth += result.depth;
    if (result.stop != UNWIND_STOP_ROOT && result.stop != UNWIND_STOP_NO_USER_STACK)
        push_frame(builder, FRAME_TRUNCATED);
}

// The LBR holds 8, 16 or 32 calls, and overwrites the oldest.
static bool is_lbr_full(struct stack_builder *builder, size_t count)
{
    builder->deepest_lbr = MAX(builder->deepest_lbr, count);
    return count == builder->deepest_lbr && count >= 8 && powerof2(count);
}

// Each entry's source is a call instruction, so it needs no adjustment to lie in the caller.
static void push_lbr(struct stack_builder *builder, const struct raw_sample *sample,
                     struct maps *maps)
{
    run_address leaf = !builder->depth            ? sample->ip
                       : sample->chain.user.count ? sample->chain.user.values[0]
                                                  : sample->branches[0].to;
    push_frame(builder, maps_get_frame(maps, leaf, sample->origin.time));
    for (size_t i = 0; i < sample->branch_count; i++)
        push_frame(builder, maps_get_frame(maps, sample->branches[i].from, sample->origin.time));
    if (is_lbr_full(builder, sample->branch_count))
        push_frame(builder, FRAME_TRUNCATED);
}

static void push_user(struct stack_builder *builder, const struct raw_sample *sample,
                      struct task_process *process)
{
    if (!process) {
        push_frame(builder, stack_builder_get_placeholder(builder, "[outside]", false));
    } else if (raw_sample_has_lbr_stack(sample)) {
        push_lbr(builder, sample, process->maps);
    } else {
        bool has_large_copy = sample->attr->sample_type & PERF_SAMPLE_STACK_USER &&
                              sample->attr->sample_stack_user > UNWIND_LEAF_STACK_BYTES;
        struct unwind_input input = {
            .maps = process->maps,
            .machine = builder->machine,
            .time = sample->origin.time,
            .pid = process->pid,
            .tid = sample->origin.tid,
            .is_32_bit = sample->register_abi == PERF_SAMPLE_REGS_ABI_32,
            .register_mask = sample->attr->sample_regs_user,
            .registers = sample->registers,
            .stack = sample->stack,
            .capture = sample->capture,
            .chain = sample->chain.user.values,
            .chain_depth = sample->chain.user.count,
            .is_chain_truncated = sample->chain.is_truncated,
            .trust_chain = !has_large_copy && sample->chain.user.count,
        };
        struct unwind_stack_usage usage = {};
        if (builder->bpf && has_large_copy) {
            input.pages = builder->bpf->outputs.stack_pages;
            input.usage = &usage;
        }
        push_unwound(builder, process, &input);
        // An empty copy in the kernel usually means that the process is in exec or exit.
        usage.is_truncated &= sample->stack.size || sample->cpu_mode == PERF_RECORD_MISC_USER;
        if (input.usage)
            bpf_session_handle_stack_usage(builder->bpf, &input, sample->attr->sample_stack_user);
    }
}

// Registers without a stack copy are not recorded for unwinding.
static bool has_user_stack(const struct raw_sample *sample)
{
    return sample->chain.user.count ||
           (sample->registers && sample->attr->sample_type & PERF_SAMPLE_STACK_USER) ||
           raw_sample_has_lbr_stack(sample);
}

// The leaf is always the sample's own ip: for a precise event, the chain starts at a later address.
static void push_from_kernel(struct stack_builder *builder, const struct raw_sample *sample,
                             struct task_process *process)
{
    const struct record_words *kernel = &sample->chain.kernel;
    bool has_ip = sample->attr->sample_type & PERF_SAMPLE_IP || !kernel->count;
    push_frame(builder, kernel_maps_get_frame(builder->kernel_maps,
                                              has_ip ? sample->ip : kernel->values[0]));
    for (size_t i = 1; i < kernel->count && has_capacity(builder); i++)
        push_frame(builder, kernel_maps_get_frame(builder->kernel_maps, kernel->values[i] - 1));
    if (sample->chain.is_truncated && !sample->chain.user.count)
        push_frame(builder, FRAME_TRUNCATED);
    else if (has_user_stack(sample))
        push_user(builder, sample, process);
}

static bool is_runtime_kind(struct frame frame)
{
    return frame.kind == FRAME_KIND_IMPORTED || frame.kind == FRAME_KIND_INTERPRETER ||
           frame.kind == FRAME_KIND_REPLACED;
}

// Without a call graph, a runtime can still name the code that it runs at the sample's ip.
static void push_leaf(struct stack_builder *builder, const struct raw_sample *sample,
                      struct task_process *process)
{
    const struct mapping *mapping = maps_find(process->maps, sample->ip);
    if (!mapping || !(mapping->is_jit || sample->capture.size))
        return;
    struct unwind_input input = {
        .maps = process->maps,
        .machine = builder->machine,
        .time = sample->origin.time,
        .pid = process->pid,
        .tid = sample->origin.tid,
        .capture = sample->capture,
        .chain = &sample->ip,
        .chain_depth = 1,
    };
    push_unwound(builder, process, &input);
    builder->depth -= frame_is_marker(builder->frames[builder->depth - 1]);
    if (sample->capture.size) // Keeps the innermost captured frame, if the ip is the interpreter's.
        builder->depth = MIN(builder->depth, is_runtime_kind(builder->frames[0]) ? 2 : 1);
}

static void push_from_user(struct stack_builder *builder, const struct raw_sample *sample,
                           struct task_process *process)
{
    if (!process || has_user_stack(sample))
        push_user(builder, sample, process);
    else
        push_leaf(builder, sample, process);
    bool has_runtime_leaf = builder->depth && is_runtime_kind(builder->frames[0]);
    if (process && !has_runtime_leaf && (!builder->depth || sample->attr->precise_ip)) {
        builder->frames[0] = maps_get_frame(process->maps, sample->ip, sample->origin.time);
        builder->depth = MAX(builder->depth, 1);
    }
}

struct stack_view stack_builder_build_sampled(struct stack_builder *builder,
                                              const struct raw_sample *sample,
                                              struct task_process *process)
{
    builder->depth = 0;
    switch (sample->cpu_mode) {
    case PERF_RECORD_MISC_KERNEL:
        push_from_kernel(builder, sample, process);
        break;
    case PERF_RECORD_MISC_GUEST_KERNEL:
        push_frame(builder, stack_builder_get_placeholder(builder, "[guest.kernel]", true));
        break;
    case PERF_RECORD_MISC_GUEST_USER:
        push_frame(builder, stack_builder_get_placeholder(builder, "[guest]", false));
        break;
    case PERF_RECORD_MISC_HYPERVISOR:
        push_frame(builder, stack_builder_get_placeholder(builder, "[hypervisor]", true));
        break;
    default:
        push_from_user(builder, sample, process);
    }
    if (sample->chain.cookie && !has_user_stack(sample))
        push_frame(builder, FRAME_TRUNCATED);
    return finish_stack(builder);
}

static struct frame get_named_kernel_frame(struct stack_builder *builder, const char *name)
{
    if (!builder->named_kernel)
        builder->named_kernel = objects_create_defined(builder->kernel_maps->context->objects,
                                                       "[kernel]", nullptr, true);
    size_t known_count = arrlenu(builder->names.texts);
    uint32_t id = string_pool_intern(&builder->names, name);
    if (id == known_count)
        object_define(builder->named_kernel, id,
                      &(struct lookup_symbol){.name = name, .start = id, .size = 1}, nullptr);
    return (struct frame){.object = builder->named_kernel, .offset = id};
}

struct stack_view stack_builder_build_blocked(struct stack_builder *builder,
                                              const char *const *kernel_names, size_t kernel_depth,
                                              struct task_process *process,
                                              const struct unwind_input *user)
{
    builder->depth = 0;
    for (size_t i = 0; i < kernel_depth; i++)
        push_frame(builder, get_named_kernel_frame(builder, kernel_names[i]));
    if (user)
        push_unwound(builder, process, user);
    return finish_stack(builder);
}
