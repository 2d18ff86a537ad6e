#include "sampler/runtime/runtime.h"

#include "agg/source_objects.h"
#include "sampler/runtime/capturer.h"
#include "sampler/runtime/live_target.h"
#include "sampler/unwind/unwind.h"
#include "symbols/object.h"

#include <utlist.h>

struct runtime_frame_key {
    uint64_t function, position;
};

ID_TABLE(runtime_key_table, struct runtime_frame_key)

struct runtime {
    struct runtime_unwinder *unwinder;
    struct runtime_slot *slot;
    const struct runtime_ops *ops;
    struct runtime_state *state;
    struct live_target target;
    struct capturer_process capture;
    struct objects_owner owner;
    struct runtime_key_table keys;
    struct frame *cached_frames; // An stb_ds array, by key id.
    size_t size;                 // As last added to the unwinder's.
    struct runtime *prev, *next;
};

struct runtime_unwinder {
    struct unwind_hook hook; // First, so that a pointer to it converts to the unwinder.
    const struct runtime_ops *const *table;
    struct unwinder *native;
    struct live_target_pool targets;
    struct capturer capturer;
    struct source_objects sources;
    struct runtime *runtimes; // A list, least recently sampled first.
    size_t runtimes_size, memory_limit;
    uint32_t drain_count;
    enum runtime_activity activity;

    // Of the stack being unwound.
    struct runtime *runtime;
    const struct unwind_input *input;
    struct runtime_frame runtime_frames[STACK_DEPTH_MAX];
    struct unwound_frame native_frames[STACK_DEPTH_MAX];
};

static void clear_cached_frames(struct runtime *runtime)
{
    runtime_key_table_deinit(&runtime->keys);
    arrfree(runtime->cached_frames);
}

void runtime_slot_evict(struct runtime_slot *slot)
{
    struct runtime *runtime = slot->runtime;
    *slot =
        (struct runtime_slot){.registration = slot->registration, .parent_pid = slot->parent_pid};
    if (!runtime)
        return;
    DL_DELETE(runtime->unwinder->runtimes, runtime);
    runtime->unwinder->runtimes_size -= runtime->size;
    runtime->ops->destroy(runtime->state);
    live_target_deinit(&runtime->target);
    objects_owner_deinit(&runtime->owner);
    clear_cached_frames(runtime);
    free(runtime);
}

void runtime_slot_reset(struct runtime_slot *slot)
{
    runtime_slot_evict(slot);
    bpf_registration_release(&slot->registration);
    slot->parent_pid = 0;
}

void runtime_slot_fork(struct runtime_slot *child, const struct runtime_slot *parent,
                       pid_t parent_pid)
{
    child->parent_pid = parent_pid;
    child->registration = bpf_registration_fork(&parent->registration);
}

static struct runtime *create_runtime(struct runtime_unwinder *unwinder,
                                      const struct runtime_ops *ops,
                                      const struct unwind_input *input,
                                      const struct mapping_event *file, pid_t parent_pid)
{
    struct runtime *runtime = ALLOC(struct runtime);
    if (live_target_init(&runtime->target, &unwinder->targets, ops, input, file, parent_pid)) {
        runtime->state = ops->create(&runtime->target.base);
        if (!runtime->state)
            live_target_deinit(&runtime->target);
    }
    if (!runtime->state) {
        free(runtime);
        return nullptr;
    }
    runtime->unwinder = unwinder;
    runtime->ops = ops;
    objects_owner_init(&runtime->owner, input->pid);
    DL_APPEND(unwinder->runtimes, runtime);
    return runtime;
}

static void detect_runtime(struct runtime_unwinder *unwinder, struct runtime_slot *slot,
                           const struct unwind_input *input)
{
    AUTO_ARRAY struct mapping_event *files =
        *unwinder->table && !input->is_32_bit ? maps_list_files(input->maps) : nullptr;
    for (const struct runtime_ops *const *ops = unwinder->table; *ops; ops++)
        for (size_t i = 0; !slot->runtime && i < arrlenu(files); i++)
            if ((*ops)->matches_path(files[i].path))
                slot->runtime = create_runtime(unwinder, *ops, input, &files[i], slot->parent_pid);
    if (slot->runtime)
        slot->runtime->slot = slot;
}

static void update_size(struct runtime *runtime)
{
    size_t size = sizeof *runtime + runtime->ops->get_size(runtime->state) +
                  runtime_key_table_bytes(&runtime->keys) +
                  arrcap(runtime->cached_frames) * sizeof *runtime->cached_frames;
    runtime->unwinder->runtimes_size += size - runtime->size;
    runtime->size = size;
}

// The names and the processes' states each get half of the limit.
void runtime_unwinder_begin_drain(struct runtime_unwinder *unwinder)
{
    unwinder->drain_count++;
    unwinder->capturer.drain_count++;
    if (source_objects_get_size(&unwinder->sources) > unwinder->memory_limit / 2) {
        source_objects_clear(&unwinder->sources);
        for (struct runtime *runtime = unwinder->runtimes; runtime; runtime = runtime->next) {
            clear_cached_frames(runtime);
            update_size(runtime);
        }
    }
    while (unwinder->runtimes && unwinder->runtimes_size > unwinder->memory_limit / 2)
        runtime_slot_evict(unwinder->runtimes->slot); // NOLINT(clang-analyzer-unix.Malloc)
}

// A failure is not cached, so the frame is tried again in the next sample.
static struct unwound_frame resolve_frame(struct runtime_unwinder *unwinder,
                                          struct runtime_frame frame)
{
    struct runtime *runtime = unwinder->runtime;
    struct runtime_frame_key key = {frame.function, frame.position};
    uint32_t id = runtime_key_table_find(&runtime->keys, key);
    if (id < arrlenu(runtime->cached_frames))
        return (struct unwound_frame){runtime->cached_frames[id], frame.stack_pointer};

    unwinder->activity = RUNTIME_ACTIVITY_NEW_CODE;
    struct runtime_symbol symbol = {};
    bool is_valid = runtime->ops->symbolize(runtime->state, frame, &symbol);
    if (!is_valid)
        symbol = (struct runtime_symbol){};
    struct frame resolved =
        source_objects_get_frame(&unwinder->sources, runtime->ops->language, &runtime->owner,
                                 symbol.function, symbol.file, symbol.line);
    if (is_valid) {
        runtime_key_table_intern(&runtime->keys, key);
        arrput(runtime->cached_frames, resolved);
    }
    return (struct unwound_frame){resolved, frame.stack_pointer};
}

static size_t step_runtime_frame(struct unwind_hook *hook, struct unwind_cursor *cursor,
                                 bool is_interrupted, struct unwound_frame *frames, size_t capacity)
{
    struct runtime_unwinder *unwinder = (struct runtime_unwinder *)hook;
    const struct runtime *runtime = unwinder->runtime;
    struct unwind_cursor caller = *cursor;
    struct runtime_frame_list list = {unwinder->runtime_frames, .capacity = capacity};
    enum runtime_step step =
        runtime->ops->unwind(runtime->state, unwinder->input, &caller, is_interrupted, &list);
    if (step == RUNTIME_STEP_UNRECOGNIZED)
        return 0;
    *cursor = caller;
    struct unwound_frame native = frames[0];
    if (native.frame.object && object_get_info(native.frame.object)->kind == OBJECT_JIT)
        object_jit_mark_decoded(native.frame.object, runtime->state->omits_frame_pointers);
    if (step == RUNTIME_STEP_REPLACED)
        native.frame.kind = FRAME_KIND_REPLACED;
    for (size_t i = 0; i < list.count; i++)
        frames[i] = resolve_frame(unwinder, list.frames[i]);
    if (list.count == capacity)
        return capacity;
    frames[list.count] = native;
    return list.count + 1;
}

static void mark_interpreter_frames(const struct runtime *runtime, struct unwound_frame *frames,
                                    size_t depth)
{
    bool is_interpreter = false;
    for (size_t i = depth; i--;) {
        struct object *object = frames[i].frame.object;
        bool is_generated = is_interpreter && runtime->ops->owns_called_jit_code && object &&
                            object_get_info(object)->kind == OBJECT_JIT;
        if (is_generated)
            object_jit_mark_decoded(object, false);
        is_interpreter = is_generated || object == runtime->target.base.object;
        if (is_interpreter)
            frames[i].frame.kind = FRAME_KIND_INTERPRETER;
    }
}

// `native` has a caller. If their stack pointers are unknown, as in the kernel's chain, all runtime
// frames are callees of the first interpreter frame.
static bool is_callee_of(const struct runtime_frame *frame, const struct unwound_frame *native)
{
    return native[1].stack_pointer ? frame->stack_pointer < native[1].stack_pointer
                                   : native->frame.kind == FRAME_KIND_INTERPRETER;
}

// A native frame's stack range ends at its caller's stack pointer. Runtime frames that lie in no
// known range are outer to all native frames, as they are on a truncated stack.
static struct unwind_result interleave_frames(struct runtime_unwinder *unwinder,
                                              struct unwind_result result,
                                              struct unwound_frame *frames, size_t capacity)
{
    const struct runtime *runtime = unwinder->runtime;
    struct runtime_frame_list list = {unwinder->runtime_frames, .capacity = capacity};
    bool is_complete =
        runtime->ops->list_frames(runtime->state, unwinder->input, frames, result.depth, &list);
    if (!list.count)
        return result;
    if (list.reaches_thread_start)
        result.stop = UNWIND_STOP_ROOT;
    struct unwound_frame *native =
        memcpy(unwinder->native_frames, frames, result.depth * sizeof *frames);
    const struct unwound_frame *native_end = native + result.depth;
    mark_interpreter_frames(runtime, native, result.depth);

    // The native callers of an incomplete list are left out, since frames are missing before them.
    const struct runtime_frame *next = list.frames, *end = next + list.count;
    size_t depth = 0;
    for (; next < end || (is_complete && native < native_end); depth++) {
        if (depth == capacity)
            return (struct unwind_result){depth, UNWIND_STOP_CAPACITY};
        bool is_runtime_next =
            next < end &&
            (native == native_end || (native + 1 < native_end && is_callee_of(next, native)));
        frames[depth] = is_runtime_next ? resolve_frame(unwinder, *next++) : *native++;
    }
    return (struct unwind_result){depth, is_complete ? result.stop : UNWIND_STOP_NO_CALLER};
}

struct runtime_unwinder *runtime_unwinder_create(const struct runtime_ops *const *table,
                                                 const struct maps_context *context,
                                                 struct bpf_session *bpf, struct notices *notices,
                                                 size_t memory_limit)
{
    static const struct runtime_ops *const NO_RUNTIMES[] = {nullptr};
    struct runtime_unwinder *unwinder = ALLOC(struct runtime_unwinder);
    unwinder->hook.step = step_runtime_frame;
    unwinder->table = context->process_info->open_memory ? table : NO_RUNTIMES;
    unwinder->native = unwinder_create(memory_limit / 2);
    unwinder_set_memory_source(unwinder->native, context->process_info->open_memory);
    unwinder->targets =
        (struct live_target_pool){.process_info = context->process_info, .notices = notices};
    unwinder->capturer.bpf = bpf;
    unwinder->sources.objects = context->objects;
    unwinder->memory_limit = memory_limit ?: SIZE_MAX;
    return unwinder;
}

void runtime_unwinder_destroy(struct runtime_unwinder *unwinder)
{
    unwinder_destroy(unwinder->native);
    live_target_pool_deinit(&unwinder->targets);
    source_objects_clear(&unwinder->sources);
    free(unwinder);
}

bool runtime_unwinder_add_mapping(struct runtime_unwinder *unwinder, const char *path)
{
    bool is_file = path[0] == '/' && path[1] != '/', needs_capture = false;
    for (const struct runtime_ops *const *ops = unwinder->table; is_file && *ops; ops++) {
        if ((*ops)->matches_path(path)) {
            unwinder->activity = RUNTIME_ACTIVITY_NEW_CODE;
            needs_capture |= (*ops)->describe_capture != nullptr;
        }
    }
    return needs_capture;
}

bool runtime_table_matches_command(const struct runtime_ops *const *table, const char *name)
{
    AUTO_FREE char *path = alloc_printf("/%s", name);
    for (; *table; table++)
        if ((*table)->describe_capture && (*table)->matches_path(path))
            return true;
    return false;
}

bool runtime_unwinder_prepare(struct runtime_unwinder *unwinder, struct runtime_slot *slot,
                              const struct unwind_input *input)
{
    uint64_t file_generation = maps_get_file_generation(input->maps);
    if (!slot->runtime && slot->file_generation != file_generation) {
        slot->file_generation = file_generation;
        detect_runtime(unwinder, slot, input);
    }
    struct runtime *runtime = slot->runtime;
    if (!runtime)
        return true;
    unwinder->activity = MAX(unwinder->activity, RUNTIME_ACTIVITY_KNOWN_CODE);
    runtime->target.tid = input->tid;
    return !runtime->ops->describe_capture ||
           capturer_prepare(&unwinder->capturer, &runtime->capture, runtime->ops, runtime->state,
                            &slot->registration, input->tid);
}

enum runtime_activity runtime_unwinder_take_activity(struct runtime_unwinder *unwinder)
{
    enum runtime_activity activity = unwinder->activity;
    unwinder->activity = RUNTIME_ACTIVITY_NONE;
    return activity;
}

struct unwind_result runtime_unwind_stack(struct runtime_unwinder *unwinder,
                                          struct runtime_slot *slot,
                                          const struct unwind_input *input,
                                          struct unwound_frame *frames, size_t capacity)
{
    runtime_unwinder_prepare(unwinder, slot, input);
    struct runtime *runtime = slot->runtime;
    if (!runtime)
        return unwind_stack(unwinder->native, input, frames, capacity);

    struct unwind_input hooked_input = *input;
    hooked_input.hook = runtime->ops->unwind ? &unwinder->hook : nullptr;
    runtime->target.base.drain_count = unwinder->drain_count;
    unwinder->runtime = runtime;
    unwinder->input = &hooked_input;
    if (runtime->ops->describe_capture) {
        hooked_input.capture = capturer_get_capture(&unwinder->capturer, &runtime->capture,
                                                    &runtime->target.base, input);
        slot->lacks_capture = !hooked_input.capture.size;
    }
    struct unwind_result result = unwind_stack(unwinder->native, &hooked_input, frames, capacity);
    if (runtime->ops->list_frames)
        result = interleave_frames(unwinder, result, frames, capacity);
    update_size(runtime);
    DL_DELETE(unwinder->runtimes, runtime);
    DL_APPEND(unwinder->runtimes, runtime);
    return result;
}
