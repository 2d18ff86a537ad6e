#include "sampler/attach/attachment.h"

#include "base/id_table.h"

#include <poll.h>
#include <sys/ioctl.h>

ID_TABLE(attached_tids, pid_t)

static struct kernel_reading read_event(const struct attachment *attachment,
                                        const struct event_descriptor *descriptor)
{
    return kernel_read_event(attachment->context->access->kernel, descriptor->event);
}

static uint64_t read_lost_count(const struct attachment *attachment,
                                const struct event_descriptor *descriptor)
{
    bool is_stack = descriptor->channel->purpose == CHANNEL_WAIT_STACKS; // It loses no wait time.
    return is_stack ? 0 : read_event(attachment, descriptor).lost;
}

bool attachment_has_channel(const struct attachment *attachment, enum channel_purpose purpose)
{
    for (size_t i = 0; i < arrlenu(attachment->channels); i++)
        if (attachment->channels[i].purpose == purpose)
            return true;
    return false;
}

// `thread` is nullptr for whole CPUs.
static bool open_events(struct attachment *attachment, const struct target_thread *thread,
                        const struct cpu_set *cpus, struct error *error)
{
    struct event_open_request request = {attachment->context, attachment->target, thread,
                                         attachment->channels, attachment->period_indexes};
    return event_open_on_cpus(&request, cpus, &attachment->descriptors, error);
}

// `threads` is the result of `query`. A thread that starts before its parent is attached inherits
// nothing, so the query is repeated until it finds no new thread. The collector deduplicates a
// thread that is both inherited and opened.
static bool open_threads(struct attachment *attachment, const struct target_thread *threads,
                         struct target_thread_query query, const struct cpu_set *cpus,
                         struct error *error)
{
    constexpr int ROUNDS_MAX = 4; // A target may start threads continuously.
    struct attached_tids opened = {};
    AUTO_ARRAY struct target_thread *rescanned = nullptr;
    bool is_open = true;
    for (int round = 1; is_open; round++) {
        uint32_t previous_count = opened.index.count;
        for (size_t i = 0; i < arrlenu(threads) && is_open; i++)
            if (attached_tids_intern(&opened, threads[i].tid) >= previous_count)
                is_open = open_events(attachment, &threads[i], cpus, error);
        if (opened.index.count == previous_count || round == ROUNDS_MAX)
            break;
        arrfree(rescanned);
        threads = rescanned = target_threads_list(attachment->target, query);
    }
    attached_tids_deinit(&opened);
    return is_open;
}

static bool open_missing_cpus(struct attachment *attachment, const struct target_thread *threads,
                              struct target_thread_query query, struct error *error)
{
    const struct event_open_context *context = attachment->context;
    struct ring_request requests[RING_KIND_COUNT];
    channel_get_ring_requests(attachment->channels, &context->access->online, context->ring_pages,
                              requests);
    struct cpu_set missing = cpu_set_subtract(&context->access->online, &attachment->covered_cpus);
    cpu_set_add_all(&attachment->covered_cpus, &missing);
    return ring_set_map(context->rings, requests, error) &&
           (attachment->is_cpu_wide ? open_events(attachment, nullptr, &missing, error)
                                    : open_threads(attachment, threads, query, &missing, error));
}

static void close_descriptors(struct attachment *attachment)
{
    while (arrlenu(attachment->descriptors))
        close(arrpop(attachment->descriptors).event);
    attachment->covered_cpus = (struct cpu_set){};
}

static size_t count_needed_descriptors(const struct attachment *attachment,
                                       const struct target_thread *threads)
{
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(threads); i++)
        count += threads[i].is_sampled ? arrlenu(attachment->channels) : 1;
    return count * cpu_set_count(&attachment->context->access->online);
}

static bool check_file_limit(const struct attachment *attachment,
                             const struct target_thread *threads, struct error *error)
{
    const struct access *access = attachment->context->access;
    size_t limit = access_raise_file_limit();
    size_t reserved = MIN(16 + limit / 4, 64); // For our own files and the target's.
    size_t total = arrlenu(attachment->descriptors) +
                   count_needed_descriptors(attachment, threads) +
                   RING_KIND_COUNT * cpu_set_count(&access->online) + reserved;
    return total <= limit ||
           error_fail(error,
                      "attaching to %zu thread%s needs %zu descriptors; the limit is %zu: raise "
                      "`ulimit -n`%s",
                      arrlenu(threads), arrlenu(threads) == 1 ? "" : "s", total, limit,
                      access->level == ACCESS_CPU_WIDE ? "" : ", or run with sudo");
}

static bool open_per_cpu(struct attachment *attachment, struct error *error)
{
    access_raise_file_limit();
    attachment->is_cpu_wide = true;
    return open_missing_cpus(attachment, nullptr, (struct target_thread_query){}, error);
}

static bool open_with_fallback(struct attachment *attachment, struct target_thread_query query,
                               struct error *error)
{
    constexpr size_t FAST_DESCRIPTORS_MAX = 2048; // Opening more would delay the start.
    enum target_kind kind = attachment->target->kind;
    if (kind == TARGET_MACHINE)
        return open_per_cpu(attachment, error);
    bool has_fallback =
        attachment->context->access->level == ACCESS_CPU_WIDE && kind == TARGET_TASKS;
    AUTO_ARRAY struct target_thread *threads = target_threads_list(attachment->target, query);
    if (has_fallback && count_needed_descriptors(attachment, threads) > FAST_DESCRIPTORS_MAX)
        return open_per_cpu(attachment, error);
    if (check_file_limit(attachment, threads, error) &&
        open_missing_cpus(attachment, threads, query, error))
        return true;
    if (!has_fallback || error->kind == ERROR_USAGE)
        return false;
    close_descriptors(attachment);
    *error = (struct error){};
    return open_per_cpu(attachment, error);
}

bool attachment_open(struct attachment *attachment, struct error *error)
{
    return open_with_fallback(attachment, (struct target_thread_query){}, error);
}

static void replace_with_clock(struct channel *channel)
{
    struct perf_event_attr *attr = &channel->stream.attr;
    attr->type = PERF_TYPE_SOFTWARE;
    attr->config = PERF_COUNT_SW_CPU_CLOCK;
    attr->precise_ip = 0;
    channel->counts_per_second = SECOND;
    channel_set_frequency(channel, channel->frequency);
}

bool attachment_reopen(struct attachment *attachment, bool on_whole_cpus, uint32_t max_frequency,
                       struct error *error)
{
    struct attachment next = *attachment;
    next.channels = nullptr;
    next.descriptors = nullptr;
    next.registered_count = 0;
    next.covered_cpus = (struct cpu_set){};
    next.closed_lost_count = attachment_read_lost_count(attachment);
    for (size_t i = 0; i < arrlenu(attachment->channels); i++) {
        struct channel channel = attachment->channels[i];
        channel.is_registered = false;
        if (channel_needs_clock(&channel))
            replace_with_clock(&channel);
        if (channel.has_default_rate)
            channel_set_frequency(&channel, MIN(channel.frequency, max_frequency));
        arrput(next.channels, channel);
    }
    // A descendant whose parent has exited cannot be found from /proc.
    AUTO_ARRAY pid_t *descendants =
        on_whole_cpus ? nullptr : collector_list_processes(next.context->collector);
    struct target_thread_query query = {.known_descendants = descendants};
    if (!(on_whole_cpus ? open_per_cpu(&next, error) : open_with_fallback(&next, query, error))) {
        attachment_close(&next);
        return false;
    }
    attachment_close(attachment);
    *attachment = next;
    attachment_register(attachment);
    return true;
}

void attachment_close(struct attachment *attachment)
{
    close_descriptors(attachment);
    arrfree(attachment->descriptors);
    arrfree(attachment->channels);
    *attachment = (struct attachment){};
}

void attachment_register(struct attachment *attachment)
{
    const struct event_open_context *context = attachment->context;
    while (attachment->registered_count < arrlenu(attachment->descriptors)) {
        const struct event_descriptor *descriptor =
            &attachment->descriptors[attachment->registered_count++];
        struct channel *channel = descriptor->channel;
        if (channel_get_ring_kind(channel) == RING_NONE)
            continue;
        if (!channel->is_registered) {
            channel->stream.per_task = !attachment->is_cpu_wide;
            channel->index = collector_add_stream(context->collector, &channel->stream);
            channel->is_registered = true;
        }
        uint64_t id = 0;
        if (kernel_control_event(context->access->kernel, descriptor->event, PERF_EVENT_IOC_ID,
                                 (uintptr_t)&id))
            collector_add_id(context->collector, channel->index, id);
    }
}

bool attachment_attach_bpf(const struct attachment *attachment)
{
    for (size_t i = 0; i < arrlenu(attachment->descriptors); i++) {
        const struct channel *channel = attachment->descriptors[i].channel;
        bpf_session_attach(attachment->context->bpf, attachment->descriptors[i].event,
                           &channel->stream.attr, channel_get_ring_kind(channel));
    }
    return !attachment->channels || attachment->is_cpu_wide ||
           attachment->target->kind == TARGET_COMMAND;
}

// When a CPU goes offline, its CPU-wide events are detached permanently and their clocks stop.
static bool is_detached(const struct attachment *attachment,
                        const struct event_descriptor *descriptor)
{
    enum channel_purpose purpose = descriptor->channel->purpose;
    bool is_always_scheduled =
        purpose == CHANNEL_SIDEBAND ||
        (purpose == CHANNEL_SWITCHES && !attachment_is_on_cgroup(attachment));
    if (!is_always_scheduled || ring_set_is_cpu_active(attachment->context->rings, descriptor->cpu))
        return false;
    nanos previous = read_event(attachment, descriptor).enabled;
    return read_event(attachment, descriptor).enabled == previous;
}

static void remove_descriptor(struct attachment *attachment, size_t index)
{
    attachment->closed_lost_count += read_lost_count(attachment, &attachment->descriptors[index]);
    close(attachment->descriptors[index].event);
    arrdelswap(attachment->descriptors, index);
    attachment->registered_count--;
}

static void remove_detached_cpus(struct attachment *attachment)
{
    struct cpu_set *covered = &attachment->covered_cpus;
    *covered = cpu_set_intersect(covered, &attachment->context->access->online);
    const struct event_descriptor *descriptors = attachment->descriptors;
    for (size_t i = 0; i < arrlenu(descriptors); i++)
        if (is_detached(attachment, &descriptors[i]))
            cpu_set_remove(covered, descriptors[i].cpu);
    for (size_t i = arrlenu(descriptors); i-- > 0;)
        if (!cpu_set_contains(covered, descriptors[i].cpu))
            remove_descriptor(attachment, i);
}

bool attachment_add_new_cpus(struct attachment *attachment)
{
    if (!attachment->channels)
        return false;
    if (attachment->is_cpu_wide)
        remove_detached_cpus(attachment);
    struct cpu_set missing =
        cpu_set_subtract(&attachment->context->access->online, &attachment->covered_cpus);
    if (!cpu_set_count(&missing))
        return false;
    struct target_thread_query query = {};
    AUTO_ARRAY struct target_thread *threads =
        attachment->is_cpu_wide ? nullptr : target_threads_list(attachment->target, query);
    struct error error;
    if (open_missing_cpus(attachment, threads, query, &error))
        notices_post(attachment->context->notices, "new CPU",
                     "CPU %d came online, and up to a second of it was missed.",
                     cpu_set_get_first(&missing));
    else
        notices_post(attachment->context->notices, "new CPU",
                     "A CPU that came online is not sampled: %s.", error.message);
    attachment_register(attachment);
    return true;
}

// An event reports POLLHUP once its thread and all threads that inherited it have exited. One
// without a ring buffer always does, so a thread's sideband event decides for all of its events.
static void remove_exited_threads(struct attachment *attachment)
{
    struct attached_tids alive = {};
    const struct event_descriptor *descriptors = attachment->descriptors;
    for (size_t i = 0; i < arrlenu(descriptors); i++) {
        struct pollfd state = {.fd = descriptors[i].event};
        if (descriptors[i].channel->purpose == CHANNEL_SIDEBAND && poll(&state, 1, 0) <= 0)
            attached_tids_intern(&alive, descriptors[i].thread);
    }
    for (size_t i = arrlenu(descriptors); i-- > 0;)
        if (attached_tids_find(&alive, descriptors[i].thread) == ID_NONE)
            remove_descriptor(attachment, i);
    attached_tids_deinit(&alive);
}

void attachment_add_new_processes(struct attachment *attachment)
{
    struct target_thread_query query = {.only_new = true};
    AUTO_ARRAY struct target_thread *threads = target_threads_list(attachment->target, query);
    if (!threads)
        return;
    remove_exited_threads(attachment);
    struct error error;
    if (!check_file_limit(attachment, threads, &error) ||
        !open_threads(attachment, threads, query, &attachment->covered_cpus, &error))
        notices_post(attachment->context->notices, "new processes",
                     "Some new processes are not sampled: %s.", error.message);
    attachment_register(attachment);
}

// The channels of one thread and CPU are adjacent, so few occurrences fall between their ioctls.
void attachment_select_period(struct attachment *attachment, enum channel_purpose purpose,
                              unsigned period_index)
{
    const struct kernel_ops *kernel = attachment->context->access->kernel;
    unsigned previous = attachment->period_indexes[purpose];
    attachment->period_indexes[purpose] = period_index;
    for (size_t i = 0; i < arrlenu(attachment->descriptors) && period_index != previous; i++) {
        const struct channel *channel = attachment->descriptors[i].channel;
        bool is_enabled = channel->period_index == period_index;
        if (channel->purpose == purpose && (is_enabled || channel->period_index == previous))
            kernel_control_event(kernel, attachment->descriptors[i].event,
                                 is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

uint64_t attachment_read_lost_count(const struct attachment *attachment)
{
    uint64_t count = attachment->closed_lost_count;
    for (size_t i = 0; i < arrlenu(attachment->descriptors); i++)
        count += read_lost_count(attachment, &attachment->descriptors[i]);
    return count;
}
