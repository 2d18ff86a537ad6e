// Counts each lost record once. The kernel writes a LOST record only with a buffer's next record,
// which may never come, and also keeps per-event counts. Both total the same losses, so the larger
// total is correct.
#pragma once

#include "base/alloc.h"

#include <linux/perf_event.h>

// The zero value is ready for use.
struct ring_loss_counter {
    uint64_t record_total, reported_total;
};

// PERF_RECORD_LOST.
struct ring_loss_record {
    struct perf_event_header header;
    uint64_t id, count, trailer[4];
};

static inline struct ring_loss_record ring_loss_parse_record(const struct perf_event_header *record)
{
    struct ring_loss_record loss = {};
    memcpy(&loss, record, MIN(record->size, sizeof loss));
    loss.header.size = sizeof loss;
    return loss;
}

// This and the next two return the number of losses that no earlier call has returned.
static inline uint64_t ring_loss_reconcile(struct ring_loss_counter *counter, uint64_t kernel_total)
{
    uint64_t unreported = kernel_total - MIN(kernel_total, counter->reported_total);
    counter->reported_total += unreported;
    return unreported;
}

static inline uint64_t ring_loss_add_record(struct ring_loss_counter *counter, uint64_t count)
{
    counter->record_total += count;
    return ring_loss_reconcile(counter, counter->record_total);
}

// For a full buffer on a kernel without per-event counts: assumes one more loss than was recorded.
static inline uint64_t ring_loss_assume_one(struct ring_loss_counter *counter)
{
    return ring_loss_reconcile(counter, counter->record_total + 1);
}
