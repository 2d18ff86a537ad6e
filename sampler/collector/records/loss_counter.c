#include "sampler/collector/records/loss_counter.h"

#include "base/alloc.h"

// Newer than the kernel headers that we build with: samples that the user's own filter dropped.
static constexpr uint16_t MISC_LOST_SAMPLES_BPF = 1 << 15;

// Throttling ends at the next tick that finds the event running. A task that leaves the CPU first
// stays throttled while it sleeps, but loses no samples then.
static constexpr nanos TICK_MAX = 10 * MILLISECOND;

struct loss_throttle {
    uint64_t event;
    nanos start_time;
};

static void end_throttle(struct loss_counter *losses, size_t index, nanos time)
{
    nanos length = time - losses->throttles[index].start_time;
    losses->throttled += MAX(0, MIN(length, TICK_MAX));
    arrdelswap(losses->throttles, index);
}

static void end_stale_throttles(struct loss_counter *losses, nanos time)
{
    for (size_t i = arrlenu(losses->throttles); i--;) {
        if (time - losses->throttles[i].start_time >= TICK_MAX)
            end_throttle(losses, i, time);
    }
}

static void handle_throttle(struct loss_counter *losses, const struct sideband_record *record,
                            bool begins)
{
    for (size_t i = arrlenu(losses->throttles); i--;) {
        if (losses->throttles[i].event == record->id)
            end_throttle(losses, i, record->time);
    }
    end_stale_throttles(losses, record->time);
    if (begins && arrlenu(losses->throttles) < CPUS_MAX)
        arrput(losses->throttles, ((struct loss_throttle){record->id, record->time}));
}

void loss_counter_handle_record(struct loss_counter *losses, const struct perf_event_header *header,
                                const struct sideband_record *record, nanos time)
{
    if (header->type == PERF_RECORD_LOST) {
        losses->lost += record->lost_count;
        losses->unsummarized += record->lost_count;
    } else if (header->type != PERF_RECORD_LOST_SAMPLES) {
        handle_throttle(losses, record, header->type == PERF_RECORD_THROTTLE);
    } else if (!(header->misc & MISC_LOST_SAMPLES_BPF)) {
        // perf ends a recording with totals that have no `time` and include earlier LOST records.
        uint64_t repeated = time ? 0 : MIN(record->lost_count, losses->unsummarized);
        losses->unsummarized -= repeated;
        losses->lost += record->lost_count - repeated;
    }
}

void loss_counter_flush(struct loss_counter *losses, nanos time, struct interval_counts *counts)
{
    end_stale_throttles(losses, time);
    counts->lost += losses->lost;
    counts->throttled += losses->throttled;
    losses->lost = 0;
    losses->throttled = 0;
}

void loss_counter_deinit(struct loss_counter *losses)
{
    arrfree(losses->throttles);
}
