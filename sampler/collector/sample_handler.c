#include "sampler/collector/sample_handler.h"

#include <inttypes.h>

static constexpr size_t DEFERRED_MAX = 1024;
static constexpr nanos RESCAN_INTERVAL = SECOND;

// One sample, and what the steps of process_sample have found out about it.
struct sample_context {
    const struct stream *stream;
    struct raw_sample raw;
    struct task_thread *thread;
    struct maps *maps; // nullptr if the task's memory is not visible.
    bool is_idle;
};

void sample_handler_deinit(struct sample_handler *handler)
{
    sample_detail_destroy(handler->detail);
    for (size_t i = 0; i < arrlenu(handler->deferred); i++)
        free(handler->deferred[i]);
    arrfree(handler->deferred);
    arrfree(handler->values);
    calibrator_deinit(&handler->calibrator);
}

static bool decode_sample(const struct sample_handler *handler,
                          const struct perf_event_header *record, struct sample_context *context)
{
    context->stream = stream_table_find(handler->streams, record);
    return context->stream && context->stream->role != STREAM_SIDEBAND &&
           raw_sample_parse(record, &context->stream->attr, &context->raw);
}

// Returns false if the stream excludes the thread, or has already sampled it.
static bool resolve_thread(const struct sample_handler *handler, struct sample_context *context)
{
    const struct raw_sample *raw = &context->raw;
    struct task_table *tasks = handler->tasks;
    struct task_key key = {raw->origin.pid, raw->origin.tid};
    // Tasks outside our pid namespace have pid 0 too, but the idle task has no user mode.
    if (key.pid == 0 && handler->is_in_pid_namespace &&
        (raw->cpu_mode != PERF_RECORD_MISC_KERNEL || raw->registers || raw->chain.user.count))
        key = TASK_KEY_OUTSIDE;
    if (!stream_accepts_pid(context->stream, key.pid))
        return false;
    struct task_thread *thread = task_table_get_thread(tasks, key, raw->origin.time);
    if (stream_table_is_duplicate(handler->streams, context->stream, &raw->origin,
                                  &thread->counters))
        return false;
    if (raw->cgroup && raw->cgroup != thread->cgroup_id)
        task_labeler_set_cgroup(&tasks->labeler, thread, raw->cgroup);
    context->thread = thread;
    context->maps = key.pid == 0 && key.tid ? nullptr : thread->process->maps;
    return true;
}

// Interrupt work in the idle task is not idle time.
static bool is_idle(const struct sample_handler *handler, const struct sample_context *context)
{
    if (context->thread->key.pid || context->thread->key.tid)
        return false;
    const struct process_info_provider *provider = handler->tasks->process_info;
    struct record_words kernel = context->raw.chain.kernel;
    if (!kernel.count)
        kernel = (struct record_words){&context->raw.ip, 1};
    return !provider->is_interrupt_work ||
           !provider->is_interrupt_work(handler->sink->objects, kernel.values, kernel.count);
}

// Sets `handler->values`. It runs for dropped samples too, because their counters have advanced.
static void compute_values(struct sample_handler *handler, const struct sample_context *context)
{
    const struct raw_sample *raw = &context->raw;
    arrclear(handler->values);
    if (raw->readings.id_offset) {
        stream_table_read_group(handler->streams, raw, &context->thread->counters,
                                &handler->values);
        return;
    }
    struct stream_value *value = arraddnptr(handler->values, 1);
    value->event = context->stream->event;
    value->period = raw->period;
    if (context->thread->waiters && context->stream->per_task)
        value->period =
            off_cpu_consume_run_time(context->thread, value->event, raw->origin.time, raw->period);
}

// mremap generates no record, so an unmapped address may mean that the maps are stale.
static void validate_maps(const struct sample_context *context)
{
    struct task_process *process = context->thread->process;
    const struct raw_sample *raw = &context->raw;
    if (raw->cpu_mode != PERF_RECORD_MISC_USER || !context->maps ||
        raw->origin.time < process->rescan_time || maps_find(context->maps, raw->ip))
        return;
    process->rescan_time = raw->origin.time + RESCAN_INTERVAL;
    maps_mark_used(context->maps, raw->origin.tid);
    maps_invalidate(context->maps);
}

static struct stack_view build_stack(const struct sample_handler *handler,
                                     const struct sample_context *context)
{
    struct task_thread *thread = context->thread;
    validate_maps(context);
    struct stack_view stack = stack_builder_build_sampled(
        handler->stack_builder, &context->raw, context->maps ? thread->process : nullptr);
    if (!thread->is_in_exec)
        return stack;
    // During an exec, the user registers still point into the old program, which is unmapped. The
    // kernel frames are then the whole stack.
    size_t kernel_depth = MAX(context->raw.chain.kernel.count, 1);
    const struct frame *user = stack.depth > kernel_depth ? &stack.frames[kernel_depth] : nullptr;
    if (context->raw.cpu_mode != PERF_RECORD_MISC_KERNEL || (user && user->object))
        thread->is_in_exec = false;
    else if (user && !frame_is_marker(*user))
        stack.depth = kernel_depth;
    return stack;
}

// Every wait ends in the scheduler. Without those frames, the leaf shows what the thread waits for.
static void dispatch_wait(const struct sample_handler *handler, struct sample_context *context)
{
    struct record_words *kernel = &context->raw.chain.kernel;
    size_t depth =
        objects_count_scheduler_frames(handler->sink->objects, kernel->values, kernel->count);
    if (depth && depth < kernel->count) {
        *kernel = (struct record_words){kernel->values + depth, kernel->count - depth};
        context->raw.ip = kernel->values[0] - 1;
    }
    off_cpu_set_stack(handler->off_cpu, context->stream->event, context->thread,
                      build_stack(handler, context), context->raw.origin.time);
}

static void set_labels(struct sample_handler *handler, const struct sample_context *context,
                       struct label_values *labels)
{
    static const uint8_t modes[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
        [PERF_RECORD_MISC_KERNEL] = MODE_KERNEL,
        [PERF_RECORD_MISC_HYPERVISOR] = MODE_KERNEL,
        [PERF_RECORD_MISC_GUEST_KERNEL] = MODE_GUEST_KERNEL,
        [PERF_RECORD_MISC_GUEST_USER] = MODE_GUEST_USER};
    label_values_set_number(labels, LABEL_MODE, modes[context->raw.cpu_mode]);
    label_values_set_number(labels, LABEL_STATE, context->is_idle ? STATE_IDLE : STATE_RUNNING);
    label_values_set_number(labels, LABEL_CPU, context->raw.origin.cpu);
    if (handler->parallelism) {
        struct task_table *tasks = handler->tasks;
        struct task_thread *thread = context->thread;
        task_table_set_running(tasks, thread, thread->key.pid > 0 && thread->key.tid > 0);
        label_values_set_number(
            labels, LABEL_PARALLELISM,
            (int64_t)MIN(tasks->running_count + !thread->is_running, UINT16_MAX));
    }
    sample_detail_set_labels(handler->detail, context->stream, &context->raw, context->maps,
                             labels);
}

static void add_sample(const struct sample_handler *handler, const struct sample_context *context,
                       struct sample *sample)
{
    sample->cpu_time = calibrator_estimate_time(&handler->calibrator, sample->event,
                                                context->raw.origin.cpu, sample->period);
    histogram_add_sample(handler->sink->histogram, sample);
}

// The branches divide the sample's period, so that totals are the same as without them. One
// pseudo-random branch carries the sample's count.
static void emit_branches(struct sample_handler *handler, const struct sample_context *context,
                          struct sample *sample)
{
    size_t count = context->raw.branch_count;
    size_t counted_index = identity_join(0, (uint64_t)sample->time) % count;
    uint64_t period = sample->period;
    for (size_t i = 0; i < count; i++) {
        sample_detail_set_branch(handler->detail, &context->raw, i, context->maps, &sample->labels);
        sample->count = i == counted_index;
        sample->period = period / count + ((i + count - counted_index) % count < period % count);
        add_sample(handler, context, sample);
    }
}

static void emit_samples(struct sample_handler *handler, const struct sample_context *context)
{
    struct stack_view stack = build_stack(handler, context);
    __attribute__((uninitialized)) struct sample sample; // Absent labels are not read.
    sample.time = context->raw.origin.time;
    sample.count = 1;
    sample.task = &context->thread->task;
    sample.frames = stack.frames;
    sample.depth = stack.depth;
    sample.labels.mask = 0;
    set_labels(handler, context, &sample.labels);
    for (size_t i = 0; i < arrlenu(handler->values); i++) {
        sample.event = handler->values[i].event;
        sample.period = handler->values[i].period;
        if (context->raw.branch_count && !raw_sample_has_lbr_stack(&context->raw))
            emit_branches(handler, context, &sample);
        else
            add_sample(handler, context, &sample);
    }
}

static void process_sample(struct sample_handler *handler, struct sample_context *context)
{
    if (!resolve_thread(handler, context))
        return;
    context->is_idle = is_idle(handler, context);
    bool is_hidden = context->is_idle && !handler->keep_idle;
    bool matches_filter = !is_hidden && task_table_matches_filter(handler->tasks, context->thread,
                                                                  context->raw.origin.time);
    enum stream_role role = context->stream->role;
    cpu_index cpu = context->raw.origin.cpu;
    if (role == STREAM_CPU_TIME && !context->is_idle) {
        calibrator_add_clock_sample(&handler->calibrator, context->stream->event, cpu,
                                    (nanos)context->raw.period);
    } else if (role == STREAM_WAITS && matches_filter) {
        dispatch_wait(handler, context);
    } else if (role == STREAM_SAMPLES) {
        compute_values(handler, context);
        for (size_t i = 0; i < arrlenu(handler->values) && !context->is_idle; i++)
            calibrator_add_period(&handler->calibrator, handler->values[i].event, cpu,
                                  handler->values[i].period, matches_filter);
        if (matches_filter)
            emit_samples(handler, context);
    }
}

void sample_handler_process_deferred(struct sample_handler *handler,
                                     const struct sideband_record *callchain)
{
    size_t remaining_count = 0;
    for (size_t i = 0; i < arrlenu(handler->deferred); i++) {
        struct perf_event_header *record = handler->deferred[i];
        struct sample_context context;
        bool is_valid = decode_sample(handler, record, &context);
        if (is_valid && callchain && context.raw.chain.cookie) {
            if (*context.raw.chain.cookie != callchain->id) {
                handler->deferred[remaining_count++] = record;
                continue;
            }
            raw_sample_set_user_chain(&context.raw, callchain->chain);
        }
        if (is_valid)
            process_sample(handler, &context);
        free(record);
    }
    arrsetlen(handler->deferred, remaining_count);
}

void sample_handler_handle_sample(struct sample_handler *handler,
                                  const struct perf_event_header *record, struct bytes capture)
{
    __attribute__((uninitialized)) struct sample_context context;
    if (!decode_sample(handler, record, &context)) {
        handler->invalid_count += !context.stream || context.stream->role != STREAM_SIDEBAND;
    } else if (!context.raw.chain.cookie) {
        context.raw.capture = capture;
        process_sample(handler, &context);
    } else {
        if (arrlenu(handler->deferred) == DEFERRED_MAX)
            sample_handler_process_deferred(handler, nullptr);
        arrput(handler->deferred, alloc_copy(record, record->size, record->size));
    }
}

void sample_handler_flush(struct sample_handler *handler)
{
    sample_handler_process_deferred(handler, nullptr);
    struct notices *notices = handler->sink->notices;
    if (handler->invalid_count)
        notices_post(notices, "damaged samples",
                     "%" PRIu64 " samples were left out: they are damaged, or of an unknown event.",
                     handler->invalid_count);
    const struct task_thread *outside = task_table_find_thread(handler->tasks, TASK_KEY_OUTSIDE);
    if (outside && outside->matches_filter && handler->is_in_pid_namespace)
        notices_post(notices, "outside",
                     "Tasks outside this pid namespace show as [outside], and kernel threads there "
                     "count as idle. To name them, run in the host's pid namespace.");
}
