#include "sampler/collector/calibrator.h"

#include "base/alloc.h"

// No core exceeds 6 GHz. This bound gives each sample some time, even if less was measured.
static constexpr double CYCLE_DURATION_MIN = 1.0 / 6;

// Time that has no sample yet is carried to later slices, and so is an excess from the bound above.
static constexpr double CARRY_MIN = -50 * MILLISECOND;
static constexpr double CARRY_MAX = SECOND;

// One event on one CPU.
struct calibrator_account {
    struct calibrator_slice_sums {
        struct calibrator_timing timing;
        nanos sampled_time;
        double period, matched_period;
    } sums;
    double carry;
    double cycle_duration; // In nanoseconds.
};

void calibrator_deinit(struct calibrator *calibrator)
{
    for (size_t event = 0; event < EVENTS_MAX; event++)
        arrfree(calibrator->accounts[event]);
}

static struct calibrator_account *get_account(struct calibrator *calibrator, event_index event,
                                              cpu_index cpu)
{
    while (arrlenu(calibrator->accounts[event]) <= cpu)
        arrput(calibrator->accounts[event], (struct calibrator_account){});
    return &calibrator->accounts[event][cpu];
}

void calibrator_add_timing(struct calibrator *calibrator, const struct calibrator_timing *timing)
{
    struct calibrator_account *account = get_account(calibrator, timing->event, timing->cpu);
    struct calibrator_timing *sum = &account->sums.timing;
    sum->unit = timing->unit;
    sum->slice_length = timing->slice_length;
    sum->enabled += timing->enabled;
    sum->running += timing->running;
    sum->busy += timing->busy;
    sum->fallback_busy += timing->fallback_busy;
    if (timing->unit == UNIT_CYCLES)
        account->cycle_duration = MAX(account->cycle_duration, CYCLE_DURATION_MIN);
}

void calibrator_add_clock_sample(struct calibrator *calibrator, event_index event, cpu_index cpu,
                                 nanos period)
{
    if (cpu < CPUS_MAX)
        get_account(calibrator, event, cpu)->sums.sampled_time += period;
}

void calibrator_add_period(struct calibrator *calibrator, event_index event, cpu_index cpu,
                           uint64_t period, bool matches_filter)
{
    if (cpu >= CPUS_MAX)
        return;
    struct calibrator_slice_sums *sums = &get_account(calibrator, event, cpu)->sums;
    sums->period += (double)period;
    sums->matched_period += matches_filter ? (double)period : 0;
}

void calibrator_mark_throttled(struct calibrator *calibrator, cpu_index cpu)
{
    if (cpu < CPUS_MAX)
        calibrator->is_throttled[cpu] = true;
}

uint64_t calibrator_estimate_time(const struct calibrator *calibrator, event_index event,
                                  cpu_index cpu, uint64_t period)
{
    const struct calibrator_account *accounts = calibrator->accounts[event];
    return cpu < arrlenu(accounts) ? (uint64_t)(accounts[cpu].cycle_duration * (double)period) : 0;
}

// Returns the nanoseconds for each unit of the account's periods, which is at least `minimum`.
static double distribute_time(struct calibrator_account *account, nanos time, double minimum)
{
    double pending = account->carry + (double)time, period = account->sums.period;
    double duration =
        period > 0 ? MAX(MIN(pending, (double)account->sums.timing.slice_length) / period, minimum)
                   : minimum;
    account->carry = MAX(MIN(pending - duration * period, CARRY_MAX), CARRY_MIN);
    return duration;
}

static struct histogram_scale get_scale(struct calibrator_account *account, bool is_throttled)
{
    const struct calibrator_timing *timing = &account->sums.timing;
    bool uses_fallback = is_throttled && timing->fallback_busy;
    nanos time =
        timing->busy + (uses_fallback ? timing->fallback_busy : account->sums.sampled_time);
    double factor = timing->running ? MAX((double)timing->enabled / (double)timing->running, 1) : 1;
    if (timing->unit == UNIT_CYCLES)
        account->cycle_duration = distribute_time(account, time, CYCLE_DURATION_MIN);
    else if (timing->unit == UNIT_NANOSECONDS && uses_fallback)
        factor = distribute_time(account, time, 1);
    return (struct histogram_scale){factor, account->cycle_duration};
}

nanos calibrator_close_slice(struct calibrator *calibrator, struct histogram *histogram)
{
    double cpu_time = 0;
    AUTO_ARRAY struct histogram_scale *scales = nullptr;
    for (size_t event = 0; event < EVENTS_MAX; event++) {
        bool is_first = cpu_time <= 0, has_effect = false;
        arrclear(scales);
        for (size_t cpu = 0; cpu < arrlenu(calibrator->accounts[event]); cpu++) {
            struct calibrator_account *account = &calibrator->accounts[event][cpu];
            struct histogram_scale scale = get_scale(account, calibrator->is_throttled[cpu]);
            arrput(scales, scale);
            has_effect |= scale.period_factor > 1 || scale.cpu_time_per_period > 0;
            cpu_time += is_first ? account->sums.matched_period * scale.cpu_time_per_period : 0;
            account->sums = (struct calibrator_slice_sums){};
        }
        if (has_effect)
            histogram_scale_open_slice(histogram, (event_index)event, scales, arrlenu(scales));
    }
    memset(calibrator->is_throttled, 0, sizeof calibrator->is_throttled);
    return (nanos)cpu_time;
}
