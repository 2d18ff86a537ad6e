#include "sampler/live/live_source.h"

#include "base/clock.h"

#include <poll.h>

static bool open_events(struct source_driver *source, struct error *error)
{
    struct live_source *live = (struct live_source *)source;
    const struct sampling_options *options = live->options;
    if (!wakeup_init(&live->requests, error) ||
        !live_events_open(&live->events, live->kernel, options, source->sink->notices, &source->run,
                          error))
        return false;
    source->collector_options = (struct collector_options){
        .process_info = &process_info_procfs,
        .bpf = &live->events.bpf,
        .machine = MACHINE_NATIVE,
        .keep_idle = options->idle,
        .parallelism = options->parallelism,
        .max_stack = options->max_stack,
        .memory_limit = options->memory_limit,
        .filter = live_events_get_filter(&live->events),
        .target_pids = live->events.target.pids,
    };
    return true;
}

static void register_streams(struct source_driver *source)
{
    struct live_events *events = &((struct live_source *)source)->events;
    events->context.collector = source->collector;
    attachment_register(&events->attach.attachment);
    nanos now = clock_now();
    if (events->target.kind == TARGET_TASKS)
        collector_read_targets(source->collector, now);
    collector_prepare_interpreters(source->collector, now);
    live_events_attach_bpf(events);
}

static void publish_run_info(struct live_source *live)
{
    live_events_describe(&live->events, &live->source.run);
    source_publish_run_info(&live->source);
}

static void handle_loss(struct live_source *live, const struct perf_event_header *record)
{
    struct ring_loss_record loss = ring_loss_parse_record(record);
    const struct ring *ring = ring_merge_get_current_ring(&live->merge);
    enum ring_kind kind = ring->kind;
    loss.count = bpf_outputs_handle_loss(&live->events.bpf.outputs, ring, loss.count);
    if (kind == RING_OCCURRENCES)
        live->events.lost_occurrence_count += loss.count;
    if (kind == RING_WAIT_STACKS) {
        off_cpu_controller_add_lost_stacks(&live->events.off_cpu, loss.count);
        return;
    }
    loss.count = ring_loss_add_record(&live->losses, loss.count);
    collector_handle_record(live->source.collector, &loss.header);
}

static bool is_sample_or_switch(const struct perf_event_header *record)
{
    return record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_SWITCH ||
           record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

// Returns whether there was any record up to `watermark`.
static bool drain_rings(struct live_source *live, nanos watermark)
{
    struct ring *rings = live->events.rings.rings;
    bool had_records = false;
    collector_begin_drain(live->source.collector);
    ring_merge_begin(&live->merge, rings, arrlenu(rings), clock_now());
    nanos time;
    for (const struct perf_event_header *record;
         (record = ring_merge_next_record(&live->merge, watermark, &time)); had_records = true) {
        struct bytes capture = {};
        if (record->type == PERF_RECORD_SAMPLE &&
            !bpf_outputs_pair_sample(&live->events.bpf.outputs,
                                     ring_merge_get_current_ring(&live->merge), record, &capture))
            continue;
        // The events are opened one at a time, and the run starts after the last.
        if (time < live->schedule.start && time && is_sample_or_switch(record))
            continue;
        if (record->type == PERF_RECORD_EXIT)
            attach_controller_add_exit(&live->events.attach, record);
        if (record->type == PERF_RECORD_LOST)
            handle_loss(live, record);
        else if (record->type == PERF_RECORD_SAMPLE)
            collector_handle_sample(live->source.collector, record, capture);
        else
            collector_handle_record(live->source.collector, record);
    }
    return had_records;
}

// Closes every slice that ends before `watermark`, and drains the rest. Returns as drain_rings.
static bool advance_to(struct live_source *live, nanos watermark)
{
    struct source_driver *source = &live->source;
    bool had_records = false, is_refresh = false;
    for (nanos end;
         (end = schedule_get_slice_end(&live->schedule, source->slice_start)) < watermark;) {
        had_records |= drain_rings(live, end);
        is_refresh |= end >= schedule_get_next_refresh(&live->schedule, source->slice_start);
        source_close_slice(source, end);
    }
    if (is_refresh)
        wakeup_signal(source->sink->changed);
    return drain_rings(live, watermark) || had_records;
}

static struct live_cpu_times read_cpu_times(void)
{
    return (struct live_cpu_times){
        .process = clock_read(CLOCK_PROCESS_CPUTIME_ID),
        .reader = clock_read(CLOCK_THREAD_CPUTIME_ID),
    };
}

// Returns the number of lost records that no LOST record has reported.
static uint64_t reconcile_losses(struct live_source *live)
{
    const struct live_events *events = &live->events;
    if (!events->access.has_lost_counts)
        return ring_loss_assume_one(&live->losses);
    return ring_loss_reconcile(&live->losses,
                               attachment_read_lost_count(&events->attach.attachment) +
                                   off_cpu_controller_read_lost_count(&events->off_cpu));
}

// With a `slice_length` of 0, the times precede the run and are discarded.
static void submit_timings(struct live_source *live, nanos slice_length)
{
    struct attach_controller *attach = &live->events.attach;
    attach_controller_measure_time(attach);
    for (size_t i = 0; i < arrlenu(attach->timings); i++) {
        struct calibrator_timing timing = attach->timings[i];
        if (!slice_length)
            timing = (struct calibrator_timing){
                .event = timing.event, .cpu = timing.cpu, .unit = timing.unit};
        timing.slice_length = slice_length;
        collector_add_timing(live->source.collector, &timing);
    }
    arrclear(attach->timings);
}

static struct interval_counts measure_slice(struct source_driver *source, nanos end)
{
    struct live_source *live = (struct live_source *)source;
    struct live_events *events = &live->events;
    nanos duration = end - source->slice_start;
    struct live_cpu_times before = live->cpu_times, after = read_cpu_times();
    live->cpu_times = after;
    rate_controller_add_slice(&events->rate, ring_set_count_records(&events->rings, RING_SAMPLES),
                              after.reader - before.reader, duration);
    submit_timings(live, duration);
    struct interval_counts counts = {
        .lost = live->merge.saw_full_ring ? reconcile_losses(live) : 0,
        .own_cpu_time = after.process - before.process,
        .watched = off_cpu_controller_is_watching(&events->off_cpu) ? duration : 0,
    };
    live->merge.saw_full_ring = false;
    return counts;
}

// Posts a notice if it returns true.
static bool check_for_exit(struct live_source *live)
{
    bool is_target = exit_monitor_have_all_exited(&live->target_monitor);
    if (!is_target && !exit_monitor_have_all_exited(&live->command_monitor))
        return false;
    notices_post(live->source.sink->notices, SAMPLING_EXIT_TOPIC,
                 "%s (%s) has exited; sampling has ended.",
                 is_target ? "The target" : "The command",
                 is_target ? live->source.run.target : live->options->target.command_name);
    return true;
}

struct live_wakeup_causes {
    bool request, watermark, sideband, exit;
};

static struct live_wakeup_causes wait_for_wakeup(const struct live_source *live, nanos deadline)
{
    const struct ring_set *rings = &live->events.rings;
    enum { REQUEST, WATERMARK, SIDEBAND, TARGET, COMMAND };
    struct pollfd polled[] = {
        [REQUEST] = {.fd = live->requests.descriptor, .events = POLLIN},
        [WATERMARK] = {.fd = rings->watermark_epoll, .events = POLLIN},
        [SIDEBAND] = {.fd = live->schedule.ignores_sideband ? -1 : rings->sideband_epoll,
                      .events = POLLIN},
        [TARGET] = {.fd = exit_monitor_get_descriptor(&live->target_monitor), .events = POLLIN},
        [COMMAND] = {.fd = exit_monitor_get_descriptor(&live->command_monitor), .events = POLLIN},
    };
    deadline = thinning_limit_deadline(&live->events.off_cpu.thinning, deadline);
    deadline = thinning_limit_deadline(&live->events.occurrences, deadline);
    nanos remaining = deadline - clock_now();
    struct timespec timeout = clock_timespec(MAX(remaining, 0));
    ppoll(polled, countof(polled), &timeout, nullptr);
    if (polled[REQUEST].revents)
        wakeup_clear(&live->requests);
    for (int i = WATERMARK; i <= SIDEBAND; i++)
        if (polled[i].revents)
            ring_set_clear_wakeup(polled[i].fd);
    return (struct live_wakeup_causes){polled[REQUEST].revents, polled[WATERMARK].revents,
                                       polled[SIDEBAND].revents,
                                       polled[TARGET].revents || polled[COMMAND].revents};
}

// Once a second. Returns whether the run's description changed.
static bool run_periodic_checks(struct live_source *live, nanos now)
{
    struct live_events *events = &live->events;
    live->last_check_time = now;
    bool has_changed = live_events_update_cpus(events, &live->source.run);
    attach_controller_update_target(&events->attach);
    return rate_controller_apply(&events->rate, &events->attach) || has_changed;
}

// Closes a slice between the old watch and the new one, so that each slice's waits come from one
// watch and are averaged only over the time for which it was open.
static void change_watch(struct live_source *live, pid_t pid, nanos time)
{
    struct off_cpu_controller *off_cpu = &live->events.off_cpu;
    if (off_cpu_controller_is_watching(off_cpu))
        off_cpu_controller_end_waits(off_cpu, time);
    if (time > live->source.slice_start && time < live->schedule.end)
        source_close_slice(&live->source, time);
    if (off_cpu_controller_watch(off_cpu, pid, time)) {
        publish_run_info(live);
        off_cpu_controller_adopt_waits(off_cpu, time);
    }
    wakeup_signal(live->source.sink->changed);
}

// Returns false when the run has ended.
static bool handle_next_wakeup(struct live_source *live)
{
    struct live_events *events = &live->events;
    struct schedule *schedule = &live->schedule;
    nanos slice_start = live->source.slice_start;
    struct live_wakeup_causes causes =
        wait_for_wakeup(live, schedule_get_wake_time(schedule, slice_start));
    nanos now = clock_now();
    if (causes.sideband) {
        schedule_handle_sideband(schedule, now);
        if (!causes.request && !causes.watermark && !causes.exit &&
            now < schedule_get_wake_time(schedule, slice_start))
            return true;
    }

    nanos watermark = now - SCHEDULE_RECORD_DELAY;
    bool is_check_due = now - live->last_check_time >= SECOND * 9 / 10;
    bool may_have_exited =
        causes.exit || (is_check_due && (exit_monitor_needs_polling(&live->target_monitor) ||
                                         exit_monitor_needs_polling(&live->command_monitor)));
    if (watermark >= schedule->end || (may_have_exited && check_for_exit(live)) ||
        live->is_stopping)
        return false;
    // A buffer of large samples can fill in less than SCHEDULE_RECORD_DELAY.
    if (causes.watermark)
        watermark = MIN(now - SCHEDULE_RECORD_DELAY / 20, schedule->end);
    bool had_records = advance_to(live, watermark);
    bool has_starting_interpreters =
        collector_prepare_interpreters(live->source.collector, watermark);
    live_events_attach_bpf(events);
    bool sees_unknown_tasks =
        events->target.kind != TARGET_TASKS || events->attach.attachment.is_cpu_wide;
    schedule_handle_runtime(schedule, now, collector_take_runtime_activity(live->source.collector));
    schedule_handle_drain(schedule, now, had_records && sees_unknown_tasks);
    if (has_starting_interpreters)
        schedule_handle_sideband(schedule, now);

    bool has_changed = live_events_apply_thinning(events, now);
    attach_controller_handle_exits(&events->attach);
    if (is_check_due)
        has_changed |= run_periodic_checks(live, now);
    if (has_changed)
        publish_run_info(live);
    pid_t pid = atomic_exchange(&live->requested_watch, LIVE_NO_REQUEST);
    if (pid != LIVE_NO_REQUEST)
        change_watch(live, pid, watermark);
    return true;
}

static nanos read_records(struct source_driver *source)
{
    struct live_source *live = (struct live_source *)source;
    struct live_events *events = &live->events;
    off_cpu_controller_start(&events->off_cpu, live->schedule.start);
    target_mark_started(&events->target);
    if (!check_for_exit(live))
        while (handle_next_wakeup(live))
            continue;

    nanos end = clock_now();
    end = MAX(MIN(end, live->schedule.end), source->slice_start);
    advance_to(live, end);
    off_cpu_controller_end_waits(&events->off_cpu, end);
    live->merge.saw_full_ring |= events->access.has_lost_counts; // A final check is cheap.
    return end;
}

static void destroy_source(struct source_driver *source)
{
    struct live_source *live = (struct live_source *)source;
    live_events_deinit(&live->events);
    ring_merge_deinit(&live->merge);
    exit_monitor_deinit(&live->target_monitor);
    exit_monitor_deinit(&live->command_monitor);
    wakeup_deinit(&live->requests);
    free(live);
}

struct live_source *live_source_create(const struct kernel_ops *kernel,
                                       const struct sampling_options *options,
                                       const struct sink *sink)
{
    static const struct source_ops ops = {open_events, register_streams, read_records,
                                          measure_slice, destroy_source};
    struct live_source *live = ALLOC(struct live_source);
    live->source.ops = &ops;
    live->source.sink = sink;
    live->kernel = kernel;
    live->options = options;
    live->requested_watch = LIVE_NO_REQUEST;
    return live;
}

static void monitor_tasks(struct exit_monitor *monitor, const struct resolved_target *target)
{
    for (size_t i = 0; i < arrlenu(target->tids); i++)
        exit_monitor_add_task(monitor, target->tids[i], true, nullptr);
    for (size_t i = 0; i < arrlenu(target->pids); i++) {
        const struct process_table_entry *entry =
            process_table_find(target->processes, target->pids[i]);
        exit_monitor_add_task(monitor, target->pids[i], false, entry ? &entry->stat : nullptr);
    }
}

void live_source_begin(struct live_source *live)
{
    const struct sampling_options *options = live->options;
    if (options->target.command)
        exit_monitor_add_task(&live->command_monitor, options->target.command, false, nullptr);
    if (live->events.target.kind == TARGET_TASKS)
        monitor_tasks(&live->target_monitor, &live->events.target);
    live->cpu_times = read_cpu_times();
    live->cpu_times.reader = 0; // The reader thread has not started.
    submit_timings(live, 0);
    nanos start = live->last_check_time = live->events.occurrences.window_start = clock_now();
    live->schedule = schedule_make(start, options->refresh, options->duration);
    source_begin(&live->source, start);
}
