#include "sampler/attach/time_meter.h"

// The increase of each time since the previous reading, on one CPU.
struct cpu_advance {
    nanos enabled, running, idle;
};

struct time_reader {
    struct attachment *attachment;
    struct procfs_cpu_time *cpu_times; // stb_ds array sorted by CPU. Only for whole CPUs.
    size_t cpu_limit;                  // Above every covered CPU.
};

static int compare_cpus(const void *cpu, const void *time)
{
    return COMPARE(*(const cpu_index *)cpu, ((const struct procfs_cpu_time *)time)->cpu);
}

// Returns an array of `cpu_limit` elements: the sums over the channel's descriptors.
static struct cpu_advance *read_channel(const struct time_reader *reader,
                                        const struct channel *channel)
{
    const struct attachment *attachment = reader->attachment;
    struct cpu_advance *advances = ALLOC_ARRAY(struct cpu_advance, reader->cpu_limit);
    for (size_t i = 0; i < arrlenu(attachment->descriptors); i++) {
        struct event_descriptor *descriptor = &attachment->descriptors[i];
        if (descriptor->channel != channel)
            continue;
        struct kernel_reading reading =
            kernel_read_event(attachment->context->access->kernel, descriptor->event);
        const struct procfs_cpu_time *cpu_time =
            reader->cpu_times ? bsearch(&descriptor->cpu, reader->cpu_times,
                                        arrlenu(reader->cpu_times), sizeof *cpu_time, compare_cpus)
                              : nullptr;
        struct event_times previous = descriptor->times;
        descriptor->times = (struct event_times){MAX(reading.enabled, previous.enabled),
                                                 MAX(reading.running, previous.running),
                                                 cpu_time ? cpu_time->idle : previous.idle, true};
        if (!previous.is_valid || (reader->cpu_times && !cpu_time)) // Or the CPU is offline.
            continue;
        struct cpu_advance *advance = &advances[descriptor->cpu];
        advance->enabled += descriptor->times.enabled - previous.enabled;
        advance->running += descriptor->times.running - previous.running;
        advance->idle += descriptor->times.idle - previous.idle;
    }
    return advances;
}

// Returns whether the channel has been multiplexed. A clock is read before its counter, so a delay
// between the two reads cannot increase the cumulative difference.
static bool check_counter(const struct attachment *attachment, struct channel *channel,
                          const struct calibrator_timing *timings, size_t count)
{
    constexpr nanos UNSCHEDULED_MIN = 50 * MILLISECOND;
    constexpr nanos STARVATION_TIMEOUT = 200 * MILLISECOND; // Many rotations of the counters.
    for (size_t i = 0; i < count; i++) {
        channel->unscheduled_time += timings[i].enabled - timings[i].running;
        channel->is_starved |= timings[i].enabled >= STARVATION_TIMEOUT && !timings[i].running;
    }
    if (channel->unscheduled_time < UNSCHEDULED_MIN ||
        !event_attr_is_hardware(&channel->stream.attr))
        return false;
    notices_post(attachment->context->notices, channel->name,
                 channel->is_starved
                     ? "Other events occupy the counters, so %s has no samples on some CPUs."
                     : "Other events share the counters, so %s is not sampled all the time. Its "
                       "counts are scaled to the whole time.",
                 channel->name);
    return true;
}

// The kernel's limit applies to each tick, and an idle CPU has no ticks. So a limit far above the
// event's frequency still throttles it after a short idle period.
static bool may_be_throttled(const struct channel *channel, long rate_limit)
{
    constexpr long MARGIN = 100;
    return rate_limit < MARGIN * (long)channel_get_frequency(channel);
}

// `clocks` is the result of read_channel for the counting clock, or nullptr if that is not open.
static void measure_channel(struct time_reader *reader, struct channel *channel,
                            const struct cpu_advance *clocks, long rate_limit,
                            struct calibrator_timing **timings)
{
    const struct attachment *attachment = reader->attachment;
    const struct perf_event_attr *attr = &channel->stream.attr;
    bool is_partial = attr->exclude_kernel || attr->exclude_user;
    bool has_fallback = !is_partial && may_be_throttled(channel, rate_limit);
    bool is_clock = event_attr_is_clock(attr) && !channel->is_cycles;
    // A clock needs a baseline in case the limit falls, unless that would take too many reads.
    constexpr size_t BASELINE_DESCRIPTORS_MAX = 1024;
    bool needs_baseline =
        !is_partial && arrlenu(attachment->descriptors) <= BASELINE_DESCRIPTORS_MAX;
    if (is_clock ? !has_fallback && !needs_baseline
                 : !channel->is_cycles && !event_attr_is_hardware(attr)) {
        for (size_t i = 0; i < arrlenu(attachment->descriptors); i++)
            attachment->descriptors[i].times.is_valid &=
                attachment->descriptors[i].channel != channel;
        return;
    }
    bool is_whole_cpu = attachment_observes_all_tasks(attachment);
    bool is_sampled = is_clock || is_partial ||
                      (is_whole_cpu && !attachment->context->access->has_exact_idle_time);
    if (is_whole_cpu && !reader->cpu_times)
        reader->cpu_times = procfs_list_cpu_times(attachment->context->access->kernel->root);
    size_t first_index = arrlenu(*timings);
    AUTO_FREE struct cpu_advance *advances = read_channel(reader, channel);
    struct cpu_set cpus = cpu_set_intersect(&channel->cpus, &attachment->covered_cpus);
    for (int cpu = -1; cpu_set_iterate(&cpus, &cpu);) {
        struct cpu_advance own = advances[cpu];
        // A thread's event counts as enabled while the thread is on any CPU.
        nanos enabled = is_whole_cpu ? own.enabled : (clocks ? clocks[cpu] : own).running;
        nanos busy = enabled - own.idle;
        struct calibrator_timing timing = {
            .event = channel->stream.event,
            .cpu = (cpu_index)cpu,
            .unit = is_clock             ? UNIT_NANOSECONDS
                    : channel->is_cycles ? UNIT_CYCLES
                                         : UNIT_NONE,
            .enabled = own.enabled ? enabled : 0, // 0 where the core type lacks the event.
            .running = own.running,
            .busy = is_sampled ? 0 : busy,
            .fallback_busy = is_sampled && has_fallback ? busy : 0,
        };
        arrput(*timings, timing);
    }
    size_t count = arrlenu(*timings) - first_index;
    if (count && !check_counter(attachment, channel, *timings + first_index, count))
        for (size_t i = first_index; i < first_index + count; i++)
            (*timings)[i].enabled = (*timings)[i].running;
}

void time_meter_read(struct attachment *attachment, struct calibrator_timing **timings)
{
    const struct kernel_ops *kernel = attachment->context->access->kernel;
    struct time_reader reader = {.attachment = attachment};
    for (int cpu = -1; cpu_set_iterate(&attachment->covered_cpus, &cpu);)
        reader.cpu_limit = cpu + 1;
    long rate_limit = kernel_read_rate_limit(kernel);
    AUTO_FREE struct cpu_advance *clocks = nullptr;
    for (size_t i = 0; i < arrlenu(attachment->channels); i++)
        if (attachment->channels[i].purpose == CHANNEL_COUNTED_TIME)
            clocks = read_channel(&reader, &attachment->channels[i]);
    for (size_t i = 0; i < arrlenu(attachment->channels); i++)
        if (attachment->channels[i].purpose == CHANNEL_SAMPLES)
            measure_channel(&reader, &attachment->channels[i], clocks, rate_limit, timings);
    arrfree(reader.cpu_times);
}
