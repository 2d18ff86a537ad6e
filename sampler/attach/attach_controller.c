#include "sampler/attach/attach_controller.h"

#include "base/clock.h"
#include "sampler/attach/time_meter.h"
#include "sampler/collector/records/sideband.h"

void attach_controller_deinit(struct attach_controller *controller)
{
    attachment_close(&controller->attachment);
    arrfree(controller->exited_threads);
    arrfree(controller->timings);
}

static bool has_sampled_event(const struct attachment *attachment,
                              bool (*matches)(const struct perf_event_attr *))
{
    for (size_t i = 0; i < arrlenu(attachment->channels); i++)
        if ((attachment->channels[i].purpose == CHANNEL_SAMPLES ||
             attachment->channels[i].purpose == CHANNEL_OCCURRENCES) &&
            matches(&attachment->channels[i].stream.attr))
            return true;
    return false;
}

bool attach_controller_reopen(struct attach_controller *controller, bool on_whole_cpus,
                              uint32_t max_frequency, struct error *error)
{
    time_meter_read(&controller->attachment, &controller->timings);
    bool is_open = attachment_reopen(&controller->attachment, on_whole_cpus, max_frequency, error);
    time_meter_read(&controller->attachment, &controller->timings);
    return is_open;
}

void attach_controller_measure_time(struct attach_controller *controller)
{
    struct attachment *attachment = &controller->attachment;
    time_meter_read(attachment, &controller->timings);
    for (size_t i = 0; i < arrlenu(attachment->channels); i++) {
        struct error ignored = {};
        if (channel_needs_clock(&attachment->channels[i]) &&
            attach_controller_reopen(controller, attachment->is_cpu_wide, UINT32_MAX, &ignored))
            notices_post(
                attachment->context->notices, attachment->channels[i].name,
                "Other events occupy the counters, so a clock has replaced %s. Its periods "
                "are nanoseconds from then on.",
                attachment->channels[i].name);
    }
}

static bool skips_occurrences(const struct perf_event_attr *attr)
{
    return attr->freq || attr->sample_period > 1;
}

static bool is_tracepoint(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT;
}

// A tracepoint on whole CPUs would slow unrelated programs far more than a timer does.
static bool try_whole_cpus(struct attach_controller *controller)
{
    struct error ignored = {};
    return !has_sampled_event(&controller->attachment, is_tracepoint) &&
           controller->attachment.context->access->level == ACCESS_CPU_WIDE &&
           attach_controller_reopen(controller, true, UINT32_MAX, &ignored);
}

static void handle_short_tasks(struct attach_controller *controller)
{
    constexpr size_t EXIT_COUNT_THRESHOLD = 10;
    const struct attachment *attachment = &controller->attachment;
    bool has_fixed_threads = attachment->target->tids && !attachment->target->pids;
    if (controller->recent_exit_count < EXIT_COUNT_THRESHOLD ||
        controller->has_handled_short_tasks || attachment->is_cpu_wide || has_fixed_threads ||
        !has_sampled_event(attachment, skips_occurrences))
        return;
    controller->has_handled_short_tasks = true;
    if (!try_whole_cpus(controller))
        notices_post(attachment->context->notices, "short tasks",
                     "Many tasks are short-lived, and one that ends before its first sample is not "
                     "counted. Raise the rate with -F, or sample whole CPUs (sudo stacktop -a).");
}

// When a thread runs a setuid program, the kernel ends its events with an EXIT record.
static void handle_setuid_exec(struct attach_controller *controller, pid_t pid)
{
    const struct event_open_context *context = controller->attachment.context;
    struct procfs_stat stat;
    if (!procfs_read_stat(pid, &stat) || stat.is_exiting ||
        !collector_handle_exec(context->collector, pid, stat.comm, clock_now()))
        return;
    if (!controller->attachment.is_cpu_wide && !try_whole_cpus(controller))
        notices_post(context->notices, "changed identity",
                     "Process %d (%s) has changed its identity, so the kernel has stopped sampling "
                     "it. To see it, sample whole CPUs (sudo stacktop -a).",
                     pid, stat.comm);
}

void attach_controller_add_exit(struct attach_controller *controller,
                                const struct perf_event_header *record)
{
    struct sideband_task task;
    if (!controller->attachment.is_cpu_wide && sideband_parse_task(record, &task))
        arrput(controller->exited_threads, task.tid);
}

void attach_controller_handle_exits(struct attach_controller *controller)
{
    // The notice for TARGET_OWN_PROCESSES already says that setuid programs are excluded.
    if (controller->attachment.target->kind != TARGET_OWN_PROCESSES)
        for (size_t i = 0; i < arrlenu(controller->exited_threads); i++)
            handle_setuid_exec(controller, controller->exited_threads[i]);
    controller->recent_exit_count += arrlenu(controller->exited_threads);
    arrclear(controller->exited_threads);
    handle_short_tasks(controller);
}

static void update_cgroup(struct attach_controller *controller, struct target_cgroup *cgroup)
{
    struct notices *notices = controller->attachment.context->notices;
    enum target_cgroup_state state = target_cgroup_refresh(cgroup);
    struct error error = {};
    if (state == TARGET_CGROUP_REMOVED)
        notices_post(notices, "cgroup removed",
                     "The cgroup %s was removed. Sampling resumes if it is recreated.",
                     cgroup->path);
    else if (state == TARGET_CGROUP_UNCHANGED || !attachment_is_on_cgroup(&controller->attachment))
        return;
    else if (attach_controller_reopen(controller, true, UINT32_MAX, &error))
        notices_post(notices, "cgroup removed",
                     "The cgroup %s was recreated, and up to a second of it was missed.",
                     cgroup->path);
    else
        notices_post(notices, "cgroup removed",
                     "The cgroup %s was recreated and is not sampled: %s.", cgroup->path,
                     error.message);
}

void attach_controller_update_target(struct attach_controller *controller)
{
    struct resolved_target *target = controller->attachment.target;
    controller->recent_exit_count = 0;
    if (target->kind == TARGET_OWN_PROCESSES) {
        attachment_add_new_processes(&controller->attachment);
        target_threads_mark_attached(target);
    }
    if (target->cgroup.path)
        update_cgroup(controller, &target->cgroup);
}
