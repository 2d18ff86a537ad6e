#include "sampler/attach/thinning.h"

#include "base/hash.h"

// Not 17, 251 or 257: a loop often has a round number of steps, and one other.
const uint32_t thinning_periods[THINNING_PERIOD_COUNT] = {1, 23, 29, 263, 269};

static uint32_t get_level_period(unsigned level)
{
    return thinning_periods[level ? 2 * level - 1 : 0];
}

uint32_t thinning_get_period(const struct thinning *thinning)
{
    return get_level_period(thinning->level);
}

static void update_level(struct thinning *thinning, uint64_t sample_total, nanos now)
{
    constexpr double SAMPLES_PER_SECOND_MAX = 3000;
    constexpr uint64_t BURST_COUNT = 400; // Ends the measurement window early.
    uint64_t count = sample_total - thinning->previous_sample_total;
    nanos elapsed = now - thinning->window_start;
    if (count < BURST_COUNT && elapsed < SECOND / 2 && !thinning->has_stale_samples)
        return;
    double rate = (double)count * SECOND / (elapsed + 1);
    unsigned level = thinning->level;
    bool is_too_high = rate > SAMPLES_PER_SECOND_MAX && level < THINNING_PERIOD_COUNT / 2;
    bool is_too_low = level && rate * get_level_period(level) / get_level_period(level - 1) <
                                   SAMPLES_PER_SECOND_MAX / 2;
    if (!thinning->has_stale_samples)
        thinning->level += is_too_high - is_too_low;
    thinning->has_stale_samples = thinning->level != level;
    thinning->window_start = now;
    thinning->previous_sample_total = sample_total;
}

bool thinning_apply(struct thinning *thinning, struct attachment *attachment,
                    enum channel_purpose purpose, uint64_t sample_total, nanos now)
{
    constexpr nanos INTERVAL_MIN = 3 * MILLISECOND;
    constexpr nanos INTERVAL_PER_DESCRIPTOR = MILLISECOND / 10; // Bounds the cost of the ioctls.
    unsigned previous_level = thinning->level;
    update_level(thinning, sample_total, now);
    unsigned level = thinning->level;
    if (level == previous_level && (!level || now < thinning->next_switch_time))
        return false;
    uint64_t random = identity_join(0, (uint64_t)now);
    nanos interval =
        MAX(INTERVAL_MIN, INTERVAL_PER_DESCRIPTOR * (nanos)arrlenu(attachment->descriptors));
    thinning->next_switch_time = now + interval + (nanos)(random % (uint64_t)interval);
    unsigned index = 2 * level;
    index -= level && attachment->period_indexes[purpose] != index - 1;
    attachment_select_period(attachment, purpose, index);
    return level != previous_level;
}
