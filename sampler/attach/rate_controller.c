#include "sampler/attach/rate_controller.h"

static constexpr int BUDGET_PERCENT = 10; // Of one CPU.

void rate_controller_add_slice(struct rate_controller *controller, uint64_t sample_total,
                               nanos reader_time, nanos duration)
{
    // Loading every program's unwind tables is expensive at startup, whatever the rate.
    constexpr nanos OVERLOAD_TIMEOUT = 5 * SECOND;
    // Below this rate, samples are not the cause, and lowering it would only cost accuracy.
    constexpr nanos SAMPLES_PER_SECOND_MIN = 200;
    nanos sample_count = sample_total - controller->previous_sample_total;
    bool is_overloaded = reader_time * 100 > duration * BUDGET_PERCENT &&
                         sample_count * SECOND > SAMPLES_PER_SECOND_MIN * duration;
    controller->previous_sample_total = sample_total;
    controller->overload_duration = is_overloaded ? controller->overload_duration + duration : 0;
    if (controller->overload_duration >= OVERLOAD_TIMEOUT) {
        controller->overload_duration = 0;
        controller->should_lower = true;
    }
}

// 0 if the user chose every rate.
static uint32_t get_default_frequency(const struct attachment *attachment)
{
    for (size_t i = 0; i < arrlenu(attachment->channels); i++)
        if (attachment->channels[i].has_default_rate &&
            attachment->channels[i].purpose == CHANNEL_SAMPLES)
            return attachment->channels[i].frequency;
    return 0;
}

bool rate_controller_apply(struct rate_controller *controller, struct attach_controller *attach)
{
    if (!controller->should_lower)
        return false;
    controller->should_lower = false;
    uint32_t frequency = get_default_frequency(&attach->attachment);
    // About a fifth, and at least 9 Hz. The rates end in 9 to avoid aliasing with timers.
    uint32_t lower = MAX((frequency + 1) / 50 * 10, 10) - 1;
    if (lower >= frequency)
        return false;
    struct notices *notices = attach->attachment.context->notices;
    struct error error = {};
    if (!attach_controller_reopen(attach, attach->attachment.is_cpu_wide, lower, &error)) {
        notices_post(
            notices, "lowered rate",
            "Reading samples takes over %d%% of a CPU, and the rate cannot be lowered: %s.",
            BUDGET_PERCENT, error.message);
        return false;
    }
    notices_post(notices, "lowered rate",
                 "The rate was lowered to %u Hz, because reading samples took over %d%% of a CPU. "
                 "A rate set with -F is never lowered.",
                 lower, BUDGET_PERCENT);
    return true;
}
