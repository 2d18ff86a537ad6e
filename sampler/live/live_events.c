#include "sampler/live/live_events.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <sys/utsname.h>

static void describe_host(const struct access *access, struct run_info *run)
{
    struct utsname system;
    uname(&system);
    TEXT_COPY(run->host, system.nodename);
    TEXT_COPY(run->kernel, system.release);
    struct procfs_cpu_model model = procfs_read_cpu_model(access->kernel->root);
    run->cpu = (struct cpu_model){.family = model.family, .model = model.model};
    TEXT_COPY(run->cpu.vendor, model.vendor);
    TEXT_COPY(run->cpu.name, model.name);
    run->wall_offset = clock_read(CLOCK_REALTIME) - clock_now();
    for (int cpu = -1; cpu_set_iterate(&access->online, &cpu);) {
        AUTO_FREE char *socket = KERNEL_READ_FILE(
            access->kernel, "/sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
        run->socket_of[cpu] = socket && isdigit((unsigned char)*socket) ? atoi(socket) : 0;
    }
}

static void init_bpf(struct live_events *events, const struct sampling_options *options)
{
    struct bpf_session *bpf = &events->bpf;
    const struct channel *channels = events->attach.attachment.channels;
    bpf_session_init(bpf, &events->access, &events->rings, events->context.notices);
    for (size_t i = 0; i < arrlenu(channels); i++)
        bpf_session_plan_event(bpf, &channels[i].stream.attr, channel_get_ring_kind(&channels[i]));
    if (options->no_bpf)
        error_fail(&bpf->error, "--no-bpf forbids the BPF program that reads the running ones");
    // Loading takes longer than an interpreter takes to start.
    const char *command = options->target.command_name;
    if (command && runtime_table_matches_command(runtime_table, command))
        bpf_session_load(bpf);
}

bool live_events_open(struct live_events *events, const struct kernel_ops *kernel,
                      const struct sampling_options *options, struct notices *notices,
                      struct run_info *run, struct error *error)
{
    if (!event_parser_parse(&events->specs, options, kernel, error))
        return false;
    events->access = access_probe(kernel);
    struct resolved_target *target = &events->target;
    if (!target_resolve(target, &options->target, &events->access, notices, error) ||
        !plan_init(&events->plan, &events->access, options, target, notices, error))
        return false;

    events->context = (struct event_open_context){.access = &events->access,
                                                  .rings = &events->rings,
                                                  .notices = notices,
                                                  .bpf = &events->bpf,
                                                  .ring_pages = options->ring_pages};
    struct attachment *attachment = &events->attach.attachment;
    *attachment = (struct attachment){.context = &events->context, .target = target};
    events->off_cpu = (struct off_cpu_controller){.plan = &events->plan,
                                                  .main_attachment = attachment,
                                                  .on_demand_index = arrlenu(events->specs.events)};
    // Without access to whole CPUs, our main thread owns the buffers: it is the last to exit.
    pid_t ring_owner = events->access.level == ACCESS_CPU_WIDE ? KERNEL_ALL_TASKS : getpid();
    if (!plan_add_events(&events->plan, events->specs.events, &attachment->channels, run, error) ||
        !ring_set_init(&events->rings, kernel, ring_owner, error) ||
        !attachment_open(attachment, error))
        return false;
    init_bpf(events, options);
    if (target->kind == TARGET_OWN_PROCESSES)
        target_threads_mark_attached(target);

    describe_host(&events->access, run);
    TEXT_COPY(run->target, target->description);
    run->is_live = true;
    run->is_system_wide =
        target->kind == TARGET_MACHINE && !target->by_user && !target->cgroup.path;
    live_events_describe(events, run);
    return true;
}

void live_events_close(struct live_events *events)
{
    off_cpu_controller_deinit(&events->off_cpu);
    attach_controller_deinit(&events->attach);
    bpf_session_close(&events->bpf);
    ring_set_deinit(&events->rings);
}

void live_events_deinit(struct live_events *events)
{
    live_events_close(events);
    target_deinit(&events->target);
    event_parser_free_list(&events->specs);
}

struct task_filter live_events_get_filter(const struct live_events *events)
{
    const struct attachment *attachment = &events->attach.attachment;
    struct task_filter filter =
        target_get_filter(&events->target, events->access.level == ACCESS_CPU_WIDE);
    // The kernel's filter also tracks moves between cgroups, but misses already blocked threads.
    if (attachment_is_on_cgroup(attachment) &&
        !attachment_has_channel(attachment, CHANNEL_SWITCHES))
        filter.cgroup = nullptr;
    return filter;
}

void live_events_describe(const struct live_events *events, struct run_info *run)
{
    const struct channel *channels = events->attach.attachment.channels;
    for (size_t i = 0; i < arrlenu(channels); i++) {
        struct event_info *info = &run->events[channels[i].stream.event];
        if (channels[i].purpose == CHANNEL_SAMPLES)
            info->frequency = channels[i].frequency;
        else if (channels[i].purpose == CHANNEL_OCCURRENCES)
            info->period = thinning_get_period(&events->occurrences);
    }
    off_cpu_controller_describe(&events->off_cpu, run);
    struct cpu_set sampled = cpu_set_intersect(&events->target.cpus, &events->access.online);
    run->cpu_count = cpu_set_count(&sampled);
    run->ring_count = arrlenu(events->rings.rings);
    run->ring_bytes = ring_set_count_bytes(&events->rings);
    if (events->rings.has_reduced_size)
        notices_post(events->context.notices, "locked memory",
                     "The ring buffers were reduced to %zu KiB in total, so samples may "
                     "be lost: raise the limit on locked memory with `ulimit -l`.",
                     run->ring_bytes / KIB);
}

bool live_events_apply_thinning(struct live_events *events, nanos now)
{
    uint64_t total =
        ring_set_count_records(&events->rings, RING_OCCURRENCES) + events->lost_occurrence_count;
    bool has_changed = off_cpu_controller_thin_stacks(&events->off_cpu, now);
    return thinning_apply(&events->occurrences, &events->attach.attachment, CHANNEL_OCCURRENCES,
                          total, now) ||
           has_changed;
}

void live_events_attach_bpf(struct live_events *events)
{
    if (!events->bpf.needs_attaching)
        return;
    events->bpf.needs_attaching = false;
    struct attachment *on_demand = &events->off_cpu.on_demand;
    struct error error = {};
    if (!(attachment_attach_bpf(&events->attach.attachment) ||
          attach_controller_reopen(&events->attach, false, UINT32_MAX, &error)) ||
        !(attachment_attach_bpf(on_demand) ||
          attachment_reopen(on_demand, false, UINT32_MAX, &error)))
        notices_post(events->context.notices, "bpf event",
                     "Some threads have no Python, Ruby or PHP callers: %s.", error.message);
}

bool live_events_update_cpus(struct live_events *events, struct run_info *run)
{
    struct cpu_set previous = events->access.online;
    events->access.online = cpu_set_read_online(events->access.kernel);
    bool has_new_cpus = attachment_add_new_cpus(&events->attach.attachment);
    if (has_new_cpus)
        attach_controller_measure_time(&events->attach); // For a baseline of their idle time.
    off_cpu_controller_add_new_cpus(&events->off_cpu);
    ring_set_reset_activity(&events->rings);
    bool has_changed = memcmp(&previous, &events->access.online, sizeof previous) != 0;
    if (has_changed || has_new_cpus)
        bpf_session_handle_hotplug(&events->bpf);
    if (has_changed)
        describe_host(&events->access, run);
    return has_changed;
}
