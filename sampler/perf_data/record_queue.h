// Sorts records by time. perf writes its ring buffers in turn and marks the end of each round: no
// later record is older than the newest record of the previous round.
#pragma once

#include "base/bytes.h"

#include <linux/perf_event.h>

// A file that marks no rounds is sorted in batches of this size.
constexpr size_t RECORD_QUEUE_BYTES_MAX = 256 * MIB;

struct record_queue_entry {
    nanos time;
    uint64_t serial;
    struct perf_event_header *record;
};

// The zero value is empty.
struct record_queue {
    struct record_queue_entry *records; // stb_ds array. Sorted from `next` to `ready`.
    size_t next, ready;
    size_t bytes;
    uint64_t serial;
    nanos newest, previous_round_newest;
    bool has_overflowed;
};

void record_queue_deinit(struct record_queue *queue);

// push takes ownership of `record`. After each of these four, pop until it returns false.
void record_queue_push(struct record_queue *queue, struct perf_event_header *record, nanos time);
void record_queue_end_round(struct record_queue *queue);
void record_queue_release(struct record_queue *queue, nanos watermark); // No older one follows.
void record_queue_flush(struct record_queue *queue);

// Removes the oldest record that no later one can precede. The caller frees it.
bool record_queue_pop(struct record_queue *queue, struct record_queue_entry *out);
