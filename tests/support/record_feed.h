// Feeds synthetic perf records to a collector, and sums what reaches the histogram.
#pragma once

#include "sampler/collector/collector.h"
#include "tests/support/synthetic_run.h"

#define FEED_FIELDS                                                                                \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)
#define FEED_KERNEL UINT64_C(0xffffffff81000000)

// Two arguments: an array of words, and its size in bytes.
#define WORDS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__})
#define HALVES(low, high) ((uint32_t)(low) | (uint64_t)(uint32_t)(high) << 32)

struct record_feed {
    struct synthetic_run *synthetic_run;
    struct collector *collector;
    // These apply to subsequent records.
    nanos time;
    pid_t pid, tid;
    uint32_t cpu;
    uint64_t id;
    struct snapshot *snapshot;
};

// `options.process_info` defaults to process_info_recorded.
struct record_feed *feed_create(struct collector_options options);
void feed_destroy(struct record_feed *feed);

// Adds FEED_FIELDS to the sample type. Subsequent records have the stream's id: its index plus 1.
stream_index feed_add_stream(struct record_feed *feed, struct stream stream);
void feed_set_task(struct record_feed *feed, pid_t pid, pid_t tid);

// `body`, then `text` if it is not nullptr, then the trailer.
void feed_sideband(struct record_feed *feed, uint32_t type, uint16_t misc, const uint64_t *body,
                   size_t size, const char *text);
void feed_mmap(struct record_feed *feed, run_address start, uint64_t size, const char *path);
void feed_comm(struct record_feed *feed, const char *name, bool is_exec);
void feed_fork(struct record_feed *feed, pid_t pid, pid_t tid);
void feed_exit(struct record_feed *feed);

// The mode follows from the address. `rest` is what follows the CPU in the record.
void feed_sample(struct record_feed *feed, run_address ip);
void feed_sample_with_fields(struct record_feed *feed, run_address ip, const uint64_t *rest,
                             size_t size);

struct feed_totals {
    uint64_t count, period;
    struct label_values labels, task_labels; // Of the last matching sample.
    struct interval_counts counts;           // Of the whole run.
};

// Closes the slice, then sums the samples that match a shell pattern, in which brackets are
// literal. A sample is formatted as "EVENT STATE comm/pid/tid;outermost;...;leaf", with a state of
// R, S, P or I, and a frame as "object+hex", "hex", "[truncated]", or "object:function:line" for a
// runtime's. Pointers are valid until the next call.
struct feed_totals feed_sum_matching(struct record_feed *feed, const char *pattern);

#define SAMPLE_LABEL(sum, label) label_values_get((struct label_values[]){(sum).labels}, label)
#define TASK_LABEL(sum, label) label_values_get((struct label_values[]){(sum).task_labels}, label)

#define assert_count(feed, pattern, expected)                                                      \
    assert_int_equal(feed_sum_matching(feed, pattern).count, expected)
