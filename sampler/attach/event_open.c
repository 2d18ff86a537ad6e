#include "sampler/attach/event_open.h"

#include <errno.h>
#include <sys/ioctl.h>

static int open_event(const struct event_open_request *request, const struct channel *channel,
                      int cpu, int leader)
{
    const struct resolved_target *target = request->target;
    const struct target_thread *thread = request->thread;
    struct perf_event_attr attr = channel->stream.attr;
    struct perf_target perf_target = {.task = thread ? thread->tid : KERNEL_ALL_TASKS, .cpu = cpu};
    bool is_sideband = channel->purpose == CHANNEL_SIDEBAND;
    if (!thread && target->cgroup.descriptor >= 0 && !is_sideband)
        perf_target = (struct perf_target){target->cgroup.descriptor, cpu, true};
    if (thread && (thread->is_inherited || is_sideband)) {
        attr.inherit = 1;
        attr.inherit_thread = !(thread->is_inherited && target->descendants) &&
                              request->context->access->has_inherit_thread;
    }
    attr.disabled = channel->period_index != request->period_indexes[channel->purpose];
    if (leader >= 0)
        attr.pinned = attr.exclusive = 0;
    else if (thread && !attr.disabled && !is_sideband && target->kind == TARGET_COMMAND)
        attr.disabled = attr.enable_on_exec = 1;
    const struct kernel_ops *kernel = request->context->access->kernel;
    int event = kernel->open_event(kernel, &attr, perf_target, leader);
    if (event >= 0 || errno != EINVAL || !attr.freq)
        return event;
    uint64_t rate_limit = kernel_read_rate_limit(kernel); // It may have fallen since the probe.
    attr.sample_freq = MIN(attr.sample_freq, rate_limit);
    return kernel->open_event(kernel, &attr, perf_target, leader);
}

// The event writes nothing until it has a ring buffer, so whatever must apply to every sample is
// set first.
static bool configure_event(const struct event_open_request *request, const struct channel *channel,
                            int event, int cpu, struct error *error)
{
    const struct kernel_ops *kernel = request->context->access->kernel;
    if (channel->filter &&
        !kernel_control_event(kernel, event, PERF_EVENT_IOC_SET_FILTER, (uintptr_t)channel->filter))
        return error_usage(error,
                           "the kernel rejects the filter '%s' for %s: its fields are in "
                           "the tracepoint's format file",
                           channel->filter, channel->name);
    enum ring_kind kind = channel_get_ring_kind(channel);
    bpf_session_attach(request->context->bpf, event, &channel->stream.attr, kind);
    int output = ring_set_find_descriptor(request->context->rings, kind, cpu);
    return output < 0 || kernel_control_event(kernel, event, PERF_EVENT_IOC_SET_OUTPUT, output) ||
           access_fail_open(kernel, errno, channel->name, error);
}

// Returns whether to continue without the event.
static bool handle_open_failure(const struct event_open_request *request,
                                const struct channel *channel, int open_errno, struct error *error)
{
    const struct target_thread *thread = request->thread;
    if (open_errno == ESRCH || open_errno == ENODEV) // The thread exited or the CPU went offline.
        return true;
    if (open_errno == ENOENT) {
        notices_post(request->context->notices, channel->name,
                     "Some core types do not have %s, and are not sampled for it.", channel->name);
        return true;
    }
    if (!thread || (open_errno != EACCES && open_errno != EPERM))
        return access_fail_open(request->context->access->kernel, open_errno, channel->name, error);
    if (thread->is_required)
        return error_fail(error,
                          "cannot sample process %d, which is another user's or has changed "
                          "its identity: run with sudo or with CAP_PERFMON",
                          thread->pid);
    notices_post(request->context->notices, "denied processes",
                 "Processes that have changed their identity, such as %d, are left out: they need "
                 "sudo or CAP_PERFMON.",
                 thread->pid);
    return true;
}

static bool is_needed(const struct event_open_request *request, const struct channel *channel)
{
    const struct perf_event_attr *attr = &channel->stream.attr;
    bool observes_all_tasks = !request->thread && request->target->cgroup.descriptor < 0;
    if (request->thread && !request->thread->is_sampled)
        return channel->purpose == CHANNEL_SIDEBAND;
    if (channel->purpose == CHANNEL_SAMPLED_TIME)
        return observes_all_tasks || attr->exclude_kernel || attr->exclude_user;
    return channel->purpose != CHANNEL_COUNTED_TIME || !observes_all_tasks;
}

static bool open_on_cpu(const struct event_open_request *request, int cpu,
                        struct event_descriptor **descriptors, struct error *error)
{
    const struct target_thread *thread = request->thread;
    pid_t tid = thread ? thread->tid : KERNEL_ALL_TASKS;
    int leaders[EVENTS_MAX];
    memset(leaders, -1, sizeof leaders);
    for (size_t i = 0; i < arrlenu(request->channels); i++) {
        struct channel *channel = &request->channels[i];
        if (!cpu_set_contains(&channel->cpus, cpu) || !is_needed(request, channel))
            continue;
        int leader = channel->in_group ? leaders[channel->group] : -1;
        int event = open_event(request, channel, cpu, leader);
        if (event < 0) {
            if (!handle_open_failure(request, channel, errno, error))
                return false;
            continue;
        }
        // A CPU's idle time does not start at 0, so its first reading is only a baseline.
        struct event_times times = {.is_valid = thread != nullptr};
        arrput(*descriptors, ((struct event_descriptor){event, tid, cpu, channel, times}));
        if (channel->in_group && leader < 0)
            leaders[channel->group] = event;
        if (!configure_event(request, channel, event, cpu, error))
            return false;
    }
    return true;
}

bool event_open_on_cpus(const struct event_open_request *request, const struct cpu_set *cpus,
                        struct event_descriptor **descriptors, struct error *error)
{
    for (int cpu = -1; cpu_set_iterate(cpus, &cpu);)
        if (!open_on_cpu(request, cpu, descriptors, error))
            return false;
    return true;
}
