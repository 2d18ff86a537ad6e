// A channel is one perf_event_attr, opened once per CPU or once per thread and CPU.
#pragma once

#include "sampler/collector/collector.h"
#include "sampler/event_spec/event_spec.h"
#include "sampler/ring/ring_set.h"

enum channel_purpose : uint8_t {
    CHANNEL_SIDEBAND,     // Tasks and their mappings.
    CHANNEL_SAMPLES,      // Of an event that the user requested.
    CHANNEL_OCCURRENCES,  // The same for a software event whose period is chosen by thinning.
    CHANNEL_SWITCHES,     // The start and end of each wait.
    CHANNEL_WAIT_STACKS,  // The stacks of some or all waits.
    CHANNEL_COUNTED_TIME, // Counts the CPU time of threads or of a cgroup. See time_meter.h.
    CHANNEL_SAMPLED_TIME, // Samples the CPU time that a cycles event covers.
    CHANNEL_AUXILIARY,    // A group leader that the processor requires.
    CHANNEL_PURPOSE_COUNT
};

struct channel {
    enum channel_purpose purpose;
    struct stream stream;
    const char *name;
    struct cpu_set cpus;
    const char *filter;
    bool in_group;
    event_index group;
    uint32_t frequency;         // The intended samples per second, or 0 if a period was chosen.
    uint64_t counts_per_second; // If not 0, `frequency` is implemented by a fixed period.
    bool has_default_rate;      // The user did not choose it, so it may be lowered.
    bool is_cycles;             // Also after a clock has replaced the counter.
    nanos unscheduled_time;     // For which it was enabled and not on a counter.
    bool is_starved;            // Other events keep it off the counters of some CPU.
    unsigned period_index;      // Into thinning_periods.
    bool is_registered;
    stream_index index; // In the collector, once registered.
};

enum ring_kind channel_get_ring_kind(const struct channel *channel);

static inline bool channel_is_thinned(const struct channel *channel)
{
    return channel->purpose == CHANNEL_WAIT_STACKS || channel->purpose == CHANNEL_OCCURRENCES;
}

// Whether it is a starved cycle counter that a clock can replace.
static inline bool channel_needs_clock(const struct channel *channel)
{
    const struct perf_event_attr *attr = &channel->stream.attr;
    return channel->is_starved && channel->frequency && event_attr_is_cycles(attr) &&
           !attr->branch_sample_type && !channel->in_group;
}

void channel_set_frequency(struct channel *channel, uint32_t frequency);
uint32_t channel_get_frequency(const struct channel *channel); // 0 if the workload determines it.

// Sizes the ring buffers for `channels`, an stb_ds array. If `pages` is 0, by their data rates.
void channel_get_ring_requests(const struct channel *channels, const struct cpu_set *online,
                               size_t pages, struct ring_request requests[RING_KIND_COUNT]);
