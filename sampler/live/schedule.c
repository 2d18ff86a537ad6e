#include "sampler/live/schedule.h"

#include <sys/param.h>

// A process's files are opened at its first sample in them, preferably while it is still alive. On
// whole CPUs, any sample may be the first of a process that is about to exit.
static constexpr nanos DRAIN_INTERVAL_MIN = 8 * MILLISECOND;
static constexpr nanos DRAIN_INTERVAL_MAX = 250 * MILLISECOND;

// A runtime's names are read from its memory, which changes, and is gone when the process exits.
// But each drain starts with cold caches, so they are frequent only while there is new code.
static constexpr nanos NEW_CODE_DRAIN_INTERVAL = 24 * MILLISECOND;
static constexpr nanos NEW_CODE_TIMEOUT = 100 * MILLISECOND;
static constexpr nanos RUNTIME_DRAIN_INTERVAL = 100 * MILLISECOND;
static constexpr nanos RUNTIME_TIMEOUT = SECOND;

struct schedule schedule_make(nanos start, nanos refresh, nanos duration)
{
    return (struct schedule){
        .start = start,
        .end = duration && duration < SCHEDULE_NEVER / 2 ? start + duration : SCHEDULE_NEVER,
        .refresh = refresh > 0 ? MIN(refresh, SCHEDULE_NEVER / 2) : SECOND,
        .next_drain = start + DRAIN_INTERVAL_MIN,
        .drain_interval = DRAIN_INTERVAL_MIN,
    };
}

nanos schedule_get_next_refresh(const struct schedule *schedule, nanos slice_start)
{
    static const nanos early[] = {60 * MILLISECOND, 150 * MILLISECOND, 400 * MILLISECOND};
    nanos elapsed = slice_start - schedule->start;
    nanos next = (elapsed / schedule->refresh + 1) * schedule->refresh;
    for (size_t i = 0; i < countof(early) && schedule->end == SCHEDULE_NEVER; i++)
        if (early[i] > elapsed && early[i] < schedule->refresh)
            next = MIN(next, early[i]);
    return schedule->start + next;
}

nanos schedule_get_slice_end(const struct schedule *schedule, nanos slice_start)
{
    nanos refresh = schedule_get_next_refresh(schedule, slice_start);
    return MIN(MIN(refresh, slice_start + SECOND), schedule->end);
}

nanos schedule_get_wake_time(const struct schedule *schedule, nanos slice_start)
{
    nanos slice_end = schedule_get_slice_end(schedule, slice_start);
    return MIN(slice_end + SCHEDULE_RECORD_DELAY, schedule->next_drain);
}

void schedule_handle_sideband(struct schedule *schedule, nanos now)
{
    schedule->ignores_sideband = true;
    schedule->drain_interval = DRAIN_INTERVAL_MIN;
    schedule->next_drain = MIN(schedule->next_drain, now + DRAIN_INTERVAL_MIN);
}

void schedule_handle_runtime(struct schedule *schedule, nanos now, enum runtime_activity activity)
{
    if (activity != RUNTIME_ACTIVITY_NONE)
        schedule->runtime_end = now + RUNTIME_TIMEOUT;
    if (activity == RUNTIME_ACTIVITY_NEW_CODE) {
        schedule->new_code_end = now + NEW_CODE_TIMEOUT;
        schedule->next_drain = MIN(schedule->next_drain, now + NEW_CODE_DRAIN_INTERVAL);
    }
}

void schedule_handle_drain(struct schedule *schedule, nanos now, bool expects_new_processes)
{
    bool is_at_maximum = schedule->drain_interval == DRAIN_INTERVAL_MAX;
    if (now < schedule->next_drain && !is_at_maximum)
        return;
    schedule->ignores_sideband = false;
    schedule->drain_interval = MIN(schedule->drain_interval * 3, DRAIN_INTERVAL_MAX);
    if (now < schedule->runtime_end) {
        schedule->drain_interval =
            now < schedule->new_code_end ? NEW_CODE_DRAIN_INTERVAL : RUNTIME_DRAIN_INTERVAL;
        is_at_maximum = false;
    }
    schedule->next_drain =
        expects_new_processes || !is_at_maximum ? now + schedule->drain_interval : SCHEDULE_NEVER;
}
