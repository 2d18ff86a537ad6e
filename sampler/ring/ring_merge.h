// Reads the records of many ring buffers in time order, in place. Not thread-safe.
#pragma once

#include "sampler/ring/ring_set.h"

// The zero value is ready for use.
struct ring_merge {
    struct ring_merge_entry *heap; // The buffers that have a record, earliest first.
    uint64_t *wrapped;             // A copy of a record that wraps around the end of its buffer.
    nanos now;
    bool saw_full_ring;      // A buffer may have dropped records. The caller clears it.
    bool has_current_record; // The caller is using the record at the top of the heap.
};

// Starts a merge of the records written so far. Later records are left for the next merge, so each
// merge terminates. `rings` must not move until it does.
void ring_merge_begin(struct ring_merge *merge, struct ring *rings, size_t count, nanos now);

// Returns the next record, valid until the next call, and sets `time`. Returns nullptr when all
// remaining records are later than `watermark`; the caller must continue until then.
const struct perf_event_header *ring_merge_next_record(struct ring_merge *merge, nanos watermark,
                                                       nanos *time);

struct ring *ring_merge_get_current_ring(const struct ring_merge *merge);
void ring_merge_deinit(struct ring_merge *merge);
