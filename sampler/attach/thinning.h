// Bounds the sample rate of an event that the workload triggers, by sampling one occurrence in N.
//
// The kernel counts to a fixed N, so it would always select the same step of a loop with N steps.
// Each level therefore has two prime periods, which alternate at random intervals of a few
// milliseconds. Each period has its own channel: PERF_EVENT_IOC_PERIOD would discard the partial
// count, and does not affect inherited events.
#pragma once

#include "sampler/attach/attachment.h"

constexpr unsigned THINNING_PERIOD_COUNT = 5;
extern const uint32_t thinning_periods[THINNING_PERIOD_COUNT];

// The zero value samples every occurrence.
struct thinning {
    unsigned level;
    bool has_stale_samples; // The next drain includes samples of the previous level.
    nanos window_start;
    uint64_t previous_sample_total;
    nanos next_switch_time; // Only above level 0.
};

uint32_t thinning_get_period(const struct thinning *thinning); // The smaller one of the level.

// Updates the level from the cumulative `sample_total`, and enables one of its periods among the
// channels with `purpose`. Call it after each drain. Returns whether the level changed.
[[nodiscard]] bool thinning_apply(struct thinning *thinning, struct attachment *attachment,
                                  enum channel_purpose purpose, uint64_t sample_total, nanos now);

// The earlier of `deadline` and the time at which thinning_apply is next due.
static inline nanos thinning_limit_deadline(const struct thinning *thinning, nanos deadline)
{
    return thinning->level ? MIN(deadline, thinning->next_switch_time) : deadline;
}
