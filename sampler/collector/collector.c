#include "sampler/collector/collector.h"

#include "sampler/collector/interpreter_queue.h"
#include "sampler/collector/records/loss_counter.h"
#include "sampler/collector/sample_handler.h"
#include "symbols/object.h"

// Under sustained loss, rereading /proc after each lost record would cause more loss.
static constexpr nanos RESYNC_INTERVAL = SECOND;
static constexpr nanos KERNEL_SYMBOLS_TIMEOUT = 2 * SECOND;
static constexpr size_t PRELOADED_TARGETS_MAX = 64; // More would delay the first rows.

struct collector {
    const struct sink *sink;
    struct stream_table streams;
    struct maps_context maps_context;
    struct kernel_maps kernel_maps;
    struct task_table tasks;
    struct stack_builder stack_builder;
    struct off_cpu off_cpu;
    struct sample_handler sample_handler;
    struct loss_counter losses;
    struct interpreter_queue interpreters;
    bool may_block; // The run has not started.
    bool needs_resync;
    nanos next_resync_time;
};

struct collector *collector_create(const struct collector_options *options, const struct sink *sink)
{
    struct collector *collector = ALLOC(struct collector);
    struct maps_context *context = &collector->maps_context;
    collector->sink = sink;
    collector->may_block = true;
    *context = (struct maps_context){.objects = sink->objects,
                                     .process_info = options->process_info,
                                     .target_pids = options->target_pids};
    collector->kernel_maps.context = context;
    collector->tasks = (struct task_table){
        .process_info = options->process_info,
        .maps_context = context,
        .filter = options->filter,
        .labeler = {options->process_info, .filter_cgroup = options->filter.cgroup},
        .keeps_exited = options->keep_exited_tasks,
        .maps_memory_limit = options->memory_limit / 2,
        .release_waiters = off_cpu_release_thread,
    };
    struct runtime_unwinder *unwinder =
        runtime_unwinder_create(options->runtimes ?: runtime_table, context, options->bpf,
                                sink->notices, options->memory_limit);
    stack_builder_init(&collector->stack_builder, &collector->kernel_maps, unwinder,
                       options->machine, options->max_stack);
    collector->stack_builder.bpf = options->bpf;
    collector->off_cpu = (struct off_cpu){
        .sink = sink, .tasks = &collector->tasks, .stack_builder = &collector->stack_builder};
    collector->sample_handler = (struct sample_handler){
        .sink = sink,
        .streams = &collector->streams,
        .tasks = &collector->tasks,
        .stack_builder = &collector->stack_builder,
        .off_cpu = &collector->off_cpu,
        .keep_idle = options->keep_idle,
        .parallelism = options->parallelism,
        .is_in_pid_namespace = options->process_info->is_in_pid_namespace &&
                               options->process_info->is_in_pid_namespace(),
        .detail = sample_detail_create(&collector->kernel_maps),
    };
    return collector;
}

void collector_destroy(struct collector *collector)
{
    if (!collector)
        return;
    sample_handler_deinit(&collector->sample_handler);
    off_cpu_deinit(&collector->off_cpu);
    task_table_deinit(&collector->tasks);
    stack_builder_deinit(&collector->stack_builder);
    kernel_maps_deinit(&collector->kernel_maps);
    maps_context_deinit(&collector->maps_context);
    stream_table_deinit(&collector->streams);
    interpreter_queue_deinit(&collector->interpreters);
    loss_counter_deinit(&collector->losses);
    free(collector);
}

stream_index collector_add_stream(struct collector *collector, const struct stream *stream)
{
    // Nearly every run needs the kernel's symbols, and they are the slowest to load.
    struct objects *objects = collector->sink->objects;
    struct object *kernel = nullptr;
    if (stream->role != STREAM_SIDEBAND && !stream->attr.exclude_kernel)
        kernel = collector->tasks.process_info->open_kernel(objects, nullptr, nullptr, 0);
    // Until they are loaded, the scheduler's frames would stay on the stacks of waits.
    if (kernel && collector->may_block && stream->role == STREAM_WAITS &&
        !stream->attr.context_switch) {
        objects_wait(objects, KERNEL_SYMBOLS_TIMEOUT, false);
        collector->may_block = false;
    }
    object_unref(kernel);
    return stream_table_add(&collector->streams, stream);
}

void collector_add_id(struct collector *collector, stream_index stream, uint64_t id)
{
    stream_table_add_id(&collector->streams, stream, id);
}

void collector_add_build_id(struct collector *collector, const char *path,
                            const struct build_id *build_id)
{
    maps_context_add_build_id(&collector->maps_context, path, build_id);
}

static struct task_thread *get_thread(struct collector *collector, pid_t pid, pid_t tid, nanos time)
{
    return task_table_get_thread(&collector->tasks, (struct task_key){pid, tid}, time);
}

// For MMAP, MMAP2, COMM, FORK and EXIT.
static void handle_task_record(struct collector *collector, const struct perf_event_header *header,
                               struct sideband_record *record, nanos time)
{
    struct task_table *tasks = &collector->tasks;
    struct task_key key = {record->task.pid, record->task.tid};
    struct task_key parent = {record->task.parent_pid, record->task.parent_tid};
    uint16_t cpu_mode = header->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    record->mapping.time = time;
    if (key.pid < tasks->process_info->minimum_pid)
        return;
    if (header->type == PERF_RECORD_COMM) {
        task_table_handle_comm(tasks, task_table_get_thread(tasks, key, time), record->name,
                               header->misc & PERF_RECORD_MISC_COMM_EXEC);
    } else if (header->type == PERF_RECORD_FORK) {
        // perf synthesizes forks for the tasks that predate it, and then describes them in full.
        if (!(header->misc & PERF_RECORD_MISC_FORK_EXEC))
            task_table_handle_fork(tasks, parent, key, time);
    } else if (header->type == PERF_RECORD_EXIT) {
        task_table_handle_exit(tasks, key, time);
    } else if (cpu_mode == PERF_RECORD_MISC_KERNEL) {
        kernel_maps_add(&collector->kernel_maps, &record->mapping);
    } else if (cpu_mode != PERF_RECORD_MISC_GUEST_KERNEL) {
        maps_add(task_table_get_thread(tasks, key, time)->process->maps, &record->mapping);
        if (runtime_unwinder_add_mapping(collector->stack_builder.unwinder, record->mapping.path))
            interpreter_queue_add(&collector->interpreters, key, time);
    }
}

static void handle_switch(struct collector *collector, const struct stream *stream, uint16_t misc,
                          const struct record_origin *origin)
{
    if (origin->pid <= 0 || origin->tid <= 0 || !stream_accepts_pid(stream, origin->pid))
        return;
    struct task_thread *thread = get_thread(collector, origin->pid, origin->tid, origin->time);
    if (!task_table_matches_filter(&collector->tasks, thread, origin->time))
        return;

    bool is_out = misc & PERF_RECORD_MISC_SWITCH_OUT;
    enum task_state state =
        misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_PREEMPTED : STATE_SLEEPING;
    if (stream->role != STREAM_WAITS)
        task_table_set_running(&collector->tasks, thread, !is_out);
    else if (is_out)
        off_cpu_switch_out(&collector->off_cpu, stream->event, thread, origin, state);
    else
        off_cpu_switch_in(thread, stream->event, origin->time);
}

static void resync_if_due(struct collector *collector, nanos time)
{
    if (!collector->needs_resync || time < collector->next_resync_time)
        return;
    collector->needs_resync = false;
    collector->next_resync_time = time + RESYNC_INTERVAL;
    task_table_invalidate(&collector->tasks);
    off_cpu_resynchronize(&collector->off_cpu, time);
}

static void handle_sideband(struct collector *collector, const struct perf_event_header *header)
{
    const struct stream *stream = stream_table_find(&collector->streams, header);
    __attribute__((uninitialized)) struct sideband_record record;
    if (!stream || !sideband_parse(header, collector->streams.expects_build_id, &record))
        return;
    struct record_origin origin = sideband_parse_origin(header, &stream->attr);
    switch (header->type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        handle_switch(collector, stream, header->misc, &origin);
        break;
    case PERF_RECORD_KSYMBOL:
        kernel_maps_update_symbol(&collector->kernel_maps, &record.mapping, record.is_removed);
        break;
    case PERF_RECORD_CGROUP:
        task_labeler_add_cgroup(&collector->tasks.labeler, record.id, record.name);
        break;
    case SIDEBAND_CALLCHAIN_DEFERRED:
        sample_handler_process_deferred(&collector->sample_handler, &record);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        calibrator_mark_throttled(&collector->sample_handler.calibrator, origin.cpu);
        [[fallthrough]];
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
        loss_counter_handle_record(&collector->losses, header, &record, origin.time);
        collector->needs_resync |= header->type == PERF_RECORD_LOST;
        resync_if_due(collector, origin.time);
        break;
    default:
        handle_task_record(collector, header, &record, origin.time);
    }
}

nanos collector_get_record_time(const struct collector *collector,
                                const struct perf_event_header *record)
{
    const struct stream *stream = stream_table_find(&collector->streams, record);
    if (!stream)
        return 0;
    if (record->type == PERF_RECORD_SAMPLE)
        return raw_sample_peek_time(record, stream->attr.sample_type);
    bool is_used = sideband_parse(record, false, &(struct sideband_record){0});
    return is_used ? sideband_parse_origin(record, &stream->attr).time : 0;
}

void collector_handle_sample(struct collector *collector, const struct perf_event_header *record,
                             struct bytes capture)
{
    sample_handler_handle_sample(&collector->sample_handler, record, capture);
}

void collector_handle_record(struct collector *collector, const struct perf_event_header *record)
{
    if (record->type == PERF_RECORD_SAMPLE)
        collector_handle_sample(collector, record, (struct bytes){});
    else
        handle_sideband(collector, record);
}

void collector_begin_drain(struct collector *collector)
{
    collector->may_block = false;
    maps_begin_drain(&collector->maps_context);
    runtime_unwinder_begin_drain(collector->stack_builder.unwinder);
    off_cpu_probe_stacks(&collector->off_cpu);
}

bool collector_prepare_interpreters(struct collector *collector, nanos time)
{
    return interpreter_queue_process(&collector->interpreters, &collector->tasks,
                                     collector->stack_builder.unwinder, time);
}

enum runtime_activity collector_take_runtime_activity(struct collector *collector)
{
    return runtime_unwinder_take_activity(collector->stack_builder.unwinder);
}

void collector_add_timing(struct collector *collector, const struct calibrator_timing *timing)
{
    calibrator_add_timing(&collector->sample_handler.calibrator, timing);
}

void collector_close_slice(struct collector *collector, nanos time, struct interval_counts counts)
{
    sample_handler_flush(&collector->sample_handler);
    collector->needs_resync |= counts.lost > 0;
    resync_if_due(collector, time);
    off_cpu_flush(&collector->off_cpu, time);
    task_table_collect_garbage(&collector->tasks, time);
    kernel_maps_expire_modules(&collector->kernel_maps, time);

    loss_counter_flush(&collector->losses, time, &counts);
    counts.cpu_time =
        calibrator_close_slice(&collector->sample_handler.calibrator, collector->sink->histogram);
    histogram_close_slice(collector->sink->histogram, time, &counts);
}

void collector_read_targets(struct collector *collector, nanos time)
{
    const pid_t *pids = collector->maps_context.target_pids;
    for (size_t i = 0; i < MIN(arrlenu(pids), PRELOADED_TARGETS_MAX); i++) {
        struct task_thread *thread = get_thread(collector, pids[i], pids[i], time);
        if (!task_table_matches_filter(&collector->tasks, thread, time))
            continue;
        maps_find(thread->process->maps, 0);
        interpreter_queue_add(&collector->interpreters, thread->key, time);
    }
}

bool collector_handle_exec(struct collector *collector, pid_t pid, const char *name, nanos time)
{
    struct task_thread *thread =
        task_table_find_thread(&collector->tasks, (struct task_key){pid, pid});
    if (!thread || !thread->has_exited)
        return false;
    thread->last_seen = time;
    task_table_handle_comm(&collector->tasks, thread, name, true);
    maps_invalidate(thread->process->maps);
    return true;
}

static int compare_pids(const void *first, const void *second)
{
    return COMPARE(*(const pid_t *)first, *(const pid_t *)second);
}

pid_t *collector_list_processes(const struct collector *collector)
{
    pid_t *pids = nullptr;
    for (const struct task_thread *thread = collector->tasks.threads; thread;
         thread = thread->hh.next)
        if (thread->process->relation != TASK_RELATION_UNRELATED && !thread->has_exited)
            arrput(pids, thread->key.pid);
    arrsort(pids, compare_pids);
    return pids;
}

void collector_adopt_waits(struct collector *collector, event_index event, pid_t pid, nanos time)
{
    off_cpu_adopt_threads(&collector->off_cpu, event, pid, time);
    off_cpu_probe_stacks(&collector->off_cpu);
}

void collector_end_waits(struct collector *collector, event_index event, nanos time)
{
    off_cpu_end_event(&collector->off_cpu, event, time);
    for (size_t i = 0; i < arrlenu(collector->streams.all); i++) {
        struct stream *stream = &collector->streams.all[i];
        stream->has_ended |= stream->role == STREAM_WAITS && stream->event == event;
    }
}
