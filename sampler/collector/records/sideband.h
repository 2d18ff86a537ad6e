// Decodes the records other than samples. Pointers point into the record.
#pragma once

#include "sampler/collector/maps/mapping.h"
#include "sampler/collector/records/raw_sample.h"

// Newer than the kernel headers that we build with.
constexpr uint32_t SIDEBAND_CALLCHAIN_DEFERRED = 22;

struct sideband_task {
    pid_t pid, parent_pid, tid, parent_tid;
};

// Each field is set for the record types in its comment.
struct sideband_record {
    struct sideband_task task;    // MMAP, MMAP2, COMM; with the parent, FORK and EXIT.
    struct mapping_event mapping; // MMAP, MMAP2; KSYMBOL, whose `path` is the symbol's name.
    bool is_removed;              // KSYMBOL.
    const char *name;             // COMM; CGROUP, for which it is the path.
    uint64_t id; // CGROUP; the cookie of CALLCHAIN_DEFERRED; the event of (UN)THROTTLE.
    struct record_words chain; // CALLCHAIN_DEFERRED: the user part for the samples with the cookie.
    uint64_t lost_count;       // LOST, LOST_SAMPLES.
    nanos time;                // THROTTLE, UNTHROTTLE.
};

// Returns false if the record is too short or of a type that is not used. Another profiler's
// build-id flag can leak into our records, so that is ignored unless `expects_build_id` is set.
[[nodiscard]] bool sideband_parse(const struct perf_event_header *header, bool expects_build_id,
                                  struct sideband_record *record);

// For FORK or EXIT. Returns false if the record is too short.
bool sideband_parse_task(const struct perf_event_header *header, struct sideband_task *task);

// From the trailer: the running task, which need not be the subject of the record.
struct record_origin sideband_parse_origin(const struct perf_event_header *header,
                                           const struct perf_event_attr *attr);

// The event's id in the trailer, or 0. Uses only the `sample_type` bits that all events share.
uint64_t sideband_peek_id(const struct perf_event_header *header, uint64_t sample_type);
