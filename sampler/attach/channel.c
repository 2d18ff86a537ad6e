#include "sampler/attach/channel.h"

#include "base/clock.h"
#include "base/hash.h"

static constexpr size_t BUSY_RATE = 4000;        // Samples per second.
static constexpr size_t SWITCH_BYTES = 16 * MIB; // Of context-switch records per second.

enum ring_kind channel_get_ring_kind(const struct channel *channel)
{
    static const enum ring_kind kinds[] = {
        [CHANNEL_SIDEBAND] = RING_SIDEBAND,       [CHANNEL_SAMPLES] = RING_SAMPLES,
        [CHANNEL_SWITCHES] = RING_SWITCHES,       [CHANNEL_WAIT_STACKS] = RING_WAIT_STACKS,
        [CHANNEL_COUNTED_TIME] = RING_NONE,       [CHANNEL_SAMPLED_TIME] = RING_SAMPLES,
        [CHANNEL_OCCURRENCES] = RING_OCCURRENCES, [CHANNEL_AUXILIARY] = RING_NONE,
    };
    return kinds[channel->purpose];
}

// The kernel's frequency mode starts each thread and CPU at period 1, with a burst of samples. A
// fixed period is lengthened by a random 1% to 3%, so that a periodic workload is not in phase with
// it even if it has the same nominal frequency.
void channel_set_frequency(struct channel *channel, uint32_t frequency)
{
    struct perf_event_attr *attr = &channel->stream.attr;
    double factor = 1.01 + (double)(identity_join(0, (uint64_t)clock_now()) % 20000) / 1e6;
    uint64_t period = (uint64_t)(factor * (double)channel->counts_per_second / frequency) + 1;
    channel->frequency = frequency;
    attr->freq = !channel->counts_per_second;
    attr->sample_period = attr->freq ? frequency : period;
}

uint32_t channel_get_frequency(const struct channel *channel)
{
    const struct perf_event_attr *attr = &channel->stream.attr;
    bool has_period = !channel->frequency && event_attr_is_clock(attr) && attr->sample_period;
    return has_period ? MAX(SECOND / attr->sample_period, 1) : channel->frequency;
}

static size_t estimate_sample_bytes(const struct perf_event_attr *attr)
{
    uint64_t fields = attr->sample_type;
    return 64 + attr->sample_stack_user + (fields & PERF_SAMPLE_CALLCHAIN ? 400 : 0) +
           (fields & PERF_SAMPLE_BRANCH_STACK ? 800 : 0) + (fields & PERF_SAMPLE_RAW ? 100 : 0);
}

// On one CPU. Where the workload determines the rate, assumes a busy one.
static size_t estimate_bytes_per_second(const struct channel *channel)
{
    const struct perf_event_attr *attr = &channel->stream.attr;
    size_t switches = attr->context_switch ? SWITCH_BYTES : 0;
    size_t rate = channel_get_frequency(channel)
                      ?: channel_is_thinned(channel) ? BUSY_RATE / 2
                                                     : BUSY_RATE;
    return (attr->sample_period ? rate * estimate_sample_bytes(attr) : 0) + switches;
}

static size_t round_up_ring_size(size_t minimum)
{
    size_t size = getpagesize();
    while (size < minimum)
        size *= 2;
    return size;
}

void channel_get_ring_requests(const struct channel *channels, const struct cpu_set *online,
                               size_t pages, struct ring_request requests[RING_KIND_COUNT])
{
    size_t bytes_per_second[RING_KIND_COUNT] = {0};
    memset(requests, 0, RING_KIND_COUNT * sizeof *requests);
    for (const struct channel *channel = channels; channel < channels + arrlenu(channels);
         channel++) {
        enum ring_kind kind = channel_get_ring_kind(channel);
        if (kind == RING_NONE || channel->period_index)
            continue;
        struct ring_request *request = &requests[kind];
        struct cpu_set cpus = cpu_set_intersect(&channel->cpus, online);
        cpu_set_add_all(&request->cpus, &cpus);
        bytes_per_second[kind] += estimate_bytes_per_second(channel);
        size_t minimum = MAX(estimate_sample_bytes(&channel->stream.attr) * 3 / 2, 16 * KIB);
        request->minimum_bytes = MAX(request->minimum_bytes, round_up_ring_size(minimum));
    }
    for (enum ring_kind kind = 0; kind < RING_KIND_COUNT; kind++) {
        struct ring_request *request = &requests[kind];
        size_t count = cpu_set_count(&request->cpus);
        if (!count)
            continue;
        // Enough for 200 ms, limited both per buffer and in total.
        size_t maximum = round_up_ring_size(MIN(32 * MIB, 128 * MIB / count / 2 + 1));
        request->bytes =
            MIN(round_up_ring_size(MAX(bytes_per_second[kind] / 5, 256 * KIB)), maximum);
        if (pages && kind != RING_SIDEBAND)
            request->bytes = round_up_ring_size(pages * getpagesize());
        request->bytes = MAX(request->bytes, request->minimum_bytes);
    }
}
