// Streams of records, and the table that finds the stream and the counter of each record.
#pragma once

#include "agg/sample.h"
#include "base/id_table.h"
#include "sampler/collector/records/raw_sample.h"

enum stream_role : uint8_t {
    STREAM_SAMPLES,  // Samples of `event`. Its sideband records, if any, are handled too.
    STREAM_SIDEBAND, // No samples.
    STREAM_WAITS,    // Context-switch samples and switch records: off-CPU time for `event`.
    STREAM_CPU_TIME, // Clock samples, which only measure the CPU time of `event`.
};

// The records of all descriptors that were opened with the same attributes.
struct stream {
    struct perf_event_attr attr;
    enum stream_role role;
    event_index event; // Several streams may feed one event, as on hybrid CPUs and for "wall".
    bool per_task;     // A thread may be both inherited and opened, and must count once.
    pid_t only_pid;    // If not 0, the samples and waits of other processes are dropped.
    bool has_ended;    // All are dropped: records left in the rings would start unending waits.
    struct tep_event *tracepoint; // Or nullptr. Outlives the collector.
};

static inline bool stream_accepts_pid(const struct stream *stream, pid_t pid)
{
    return !stream->has_ended && (!stream->only_pid || pid == stream->only_pid);
}

typedef uint32_t stream_index;

// The amount by which a sample advances one event.
struct stream_value {
    event_index event;
    uint64_t period;
};

ID_TABLE(stream_ids, uint64_t)

// The zero value is empty.
struct stream_table {
    struct stream *all;              // stb_ds arrays.
    struct stream_counter *counters; // In the order of `ids`.
    struct stream_ids ids;
    stream_index ksymbol_source;
    bool expects_build_id;
};

struct stream_thread_counter; // Each thread has an stb_ds array of these, initially empty.

stream_index stream_table_add(struct stream_table *streams, const struct stream *stream);
void stream_table_add_id(struct stream_table *streams, stream_index stream, uint64_t id);
void stream_table_deinit(struct stream_table *streams);

// nullptr for a sample with an unknown id. The result is valid until a stream is added.
const struct stream *stream_table_find(const struct stream_table *streams,
                                       const struct perf_event_header *record);

// Whether the sample is from a second counter of `stream` on the same thread and CPU. A thread
// that started during attachment may have inherited a counter and also been given one.
bool stream_table_is_duplicate(const struct stream_table *streams, const struct stream *stream,
                               const struct record_origin *origin,
                               struct stream_thread_counter **thread_counters);

// Only a group's leader samples. Appends to the stb_ds array `values` the increase of each member's
// counter since the previous sample, where that is not zero.
void stream_table_read_group(struct stream_table *streams, const struct raw_sample *sample,
                             struct stream_thread_counter **thread_counters,
                             struct stream_value **values);
