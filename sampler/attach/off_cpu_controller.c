#include "sampler/attach/off_cpu_controller.h"

#include "base/clock.h"
#include "base/text.h"
#include "sampler/collector/tasks/cgroups.h"

static struct attachment *get_attachment(struct off_cpu_controller *controller)
{
    return controller->on_demand.channels ? &controller->on_demand : controller->main_attachment;
}

void off_cpu_controller_deinit(struct off_cpu_controller *controller)
{
    attachment_close(&controller->on_demand);
    target_deinit(&controller->on_demand_process);
    controller->thinning.next_switch_time = INT64_MAX;
}

// Returns an stb_ds array of pids. KERNEL_ALL_TASKS selects all that pass the collector's filter.
static pid_t *list_processes(const struct off_cpu_controller *controller,
                             const struct attachment *attachment)
{
    pid_t *pids = nullptr;
    if (attachment_is_on_cgroup(attachment)) {
        AUTO_ARRAY pid_t *all = procfs_list_processes();
        char listing[4096];
        for (size_t i = 0; i < arrlenu(all); i++)
            if (procfs_read(all[i], PROCFS_PROCESS, "cgroup", listing, sizeof listing) &&
                cgroup_contains(attachment->target->cgroup.path, listing))
                arrput(pids, all[i]);
    } else if (attachment->is_cpu_wide && attachment->target != &controller->on_demand_process) {
        arrput(pids, KERNEL_ALL_TASKS);
    } else {
        AUTO_ARRAY struct target_thread *threads =
            target_threads_list(attachment->target, (struct target_thread_query){});
        for (size_t i = 0; i < arrlenu(threads); i++)
            if (threads[i].tid == threads[i].pid)
                arrput(pids, threads[i].pid);
    }
    return pids;
}

void off_cpu_controller_adopt_waits(struct off_cpu_controller *controller, nanos time)
{
    const struct attachment *attachment = get_attachment(controller);
    for (size_t i = 0; i < arrlenu(attachment->channels); i++) {
        if (attachment->channels[i].purpose != CHANNEL_SWITCHES)
            continue;
        AUTO_ARRAY pid_t *pids = list_processes(controller, attachment);
        for (size_t j = 0; j < arrlenu(pids); j++)
            collector_adopt_waits(attachment->context->collector,
                                  attachment->channels[i].stream.event, pids[j], time);
    }
}

void off_cpu_controller_start(struct off_cpu_controller *controller, nanos time)
{
    controller->thinning.window_start = time;
    // A command's wait to exec is not part of the run.
    if (controller->main_attachment->target->kind != TARGET_COMMAND)
        off_cpu_controller_adopt_waits(controller, time);
}

void off_cpu_controller_end_waits(struct off_cpu_controller *controller, nanos time)
{
    const struct attachment *attachment = get_attachment(controller);
    for (size_t i = 0; i < arrlenu(attachment->channels); i++)
        if (attachment->channels[i].purpose == CHANNEL_SWITCHES)
            collector_end_waits(attachment->context->collector,
                                attachment->channels[i].stream.event, time);
}

static void post_thinning_notice(const struct off_cpu_controller *controller)
{
    notices_post(controller->main_attachment->context->notices, "throttled waits",
                 "Threads switched so often that stacks were taken for only a sample of their "
                 "waits. Each thread's total is still exact.");
}

void off_cpu_controller_add_lost_stacks(struct off_cpu_controller *controller, uint64_t count)
{
    controller->lost_stack_count += count;
    post_thinning_notice(controller);
}

uint64_t off_cpu_controller_read_lost_count(const struct off_cpu_controller *controller)
{
    return controller->closed_lost_count + attachment_read_lost_count(&controller->on_demand);
}

void off_cpu_controller_add_new_cpus(struct off_cpu_controller *controller)
{
    attachment_add_new_cpus(&controller->on_demand);
}

static uint64_t count_stacks(const struct off_cpu_controller *controller)
{
    return controller->lost_stack_count +
           ring_set_count_records(controller->main_attachment->context->rings, RING_WAIT_STACKS);
}

bool off_cpu_controller_thin_stacks(struct off_cpu_controller *controller, nanos now)
{
    struct attachment *attachment = get_attachment(controller);
    if (!attachment_has_channel(attachment, CHANNEL_SWITCHES) ||
        !thinning_apply(&controller->thinning, attachment, CHANNEL_WAIT_STACKS,
                        count_stacks(controller), now))
        return false;
    if (controller->thinning.level)
        post_thinning_notice(controller);
    return true;
}

static bool open_on_demand(struct off_cpu_controller *controller, pid_t pid, struct error *error)
{
    if (pid != KERNEL_ALL_TASKS && !process_table_read_thread_pid(pid))
        return error_fail(error, "process %d has exited", pid);
    target_init_process(&controller->on_demand_process, pid);
    struct attachment *attachment = &controller->on_demand;
    attachment->context = controller->main_attachment->context;
    attachment->target = pid == KERNEL_ALL_TASKS ? controller->main_attachment->target
                                                 : &controller->on_demand_process;
    struct event_info *info = &controller->on_demand_info;
    TEXT_COPY(info->name, "off-cpu");
    info->leader = controller->on_demand_index;
    info->is_on_demand = true;
    plan_add_waits(controller->plan, controller->on_demand_index, info, &attachment->channels);
    for (size_t i = 0; i < arrlenu(attachment->channels); i++)
        attachment->channels[i].stream.only_pid = MAX(pid, 0);
    return attachment_open(attachment, error);
}

bool off_cpu_controller_watch(struct off_cpu_controller *controller, pid_t pid, nanos time)
{
    if (attachment_has_channel(controller->main_attachment, CHANNEL_SWITCHES))
        return false;
    struct notices *notices = controller->main_attachment->context->notices;
    controller->closed_lost_count = off_cpu_controller_read_lost_count(controller);
    off_cpu_controller_deinit(controller);
    notices_withdraw(notices, "watch");
    if (!pid)
        return false;
    struct error error = {};
    if (!open_on_demand(controller, pid, &error)) {
        attachment_close(&controller->on_demand);
        notices_post(notices, "watch", "No waiting time: %s.", error.message);
        return false;
    }
    struct event_info *info = &controller->on_demand_info;
    if (controller->has_on_demand_event && info->only_pid != MAX(pid, 0))
        info->moved_at = time;
    info->only_pid = MAX(pid, 0);
    controller->has_on_demand_event = true;
    controller->thinning = (struct thinning){.window_start = clock_now(),
                                             .previous_sample_total = count_stacks(controller)};
    attachment_register(&controller->on_demand);
    return true;
}

void off_cpu_controller_describe(const struct off_cpu_controller *controller, struct run_info *run)
{
    if (controller->has_on_demand_event) {
        run->events[controller->on_demand_index] = controller->on_demand_info;
        run->event_count = controller->on_demand_index + 1;
    }
    for (size_t i = 0; i < run->event_count; i++)
        if (run->events[i].type.kind == VALUE_WAIT_TIME)
            run->events[i].thinned_by = thinning_get_period(&controller->thinning);
}
