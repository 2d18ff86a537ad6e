// Decodes PERF_RECORD_SAMPLE, and the fields that it shares with other records.
#pragma once

#include "base/bytes.h"

#include <linux/perf_event.h>
#include <sys/types.h>

// Which task was running, where and when. Samples start with it, and other records end with it.
struct record_origin {
    pid_t pid, tid; // -1 where unknown.
    nanos time;     // 0 where unknown.
    uint64_t id;
    cpu_index cpu;
};

#define RECORD_ORIGIN_UNKNOWN ((struct record_origin){.pid = -1, .tid = -1, .cpu = CPU_UNKNOWN})

// Later times are treated as unknown, so that no sum or difference of two can overflow.
constexpr uint64_t RECORD_TIME_LIMIT = UINT64_C(1) << 62;

static inline nanos record_read_time(struct bytes *bytes)
{
    uint64_t time = bytes_u64(bytes);
    return time < RECORD_TIME_LIMIT ? (nanos)time : 0;
}

// Reads the `fields` from PERF_SAMPLE_TID to PERF_SAMPLE_CPU. `address` receives PERF_SAMPLE_ADDR.
struct record_origin record_read_origin(struct bytes *bytes, uint64_t fields, run_address *address);

// Not popcount, which is a library call on baseline x86-64.
static inline size_t record_count_fields(uint64_t fields)
{
    size_t count = 0;
    for (; fields; fields &= fields - 1)
        count++;
    return count;
}

struct record_words {
    const uint64_t *values;
    size_t count;
};

// Reads a count and that many words. The result is empty if `bytes` is too short.
static inline struct record_words record_read_words(struct bytes *bytes)
{
    uint64_t count = bytes_u64(bytes);
    const uint64_t *values = (const uint64_t *)bytes_take_array(bytes, count, sizeof *values);
    return (struct record_words){values, bytes->failed ? 0 : count};
}

// The values of PERF_SAMPLE_READ: of one counter, or of each in a group.
struct raw_sample_readings {
    const uint64_t *first;
    size_t count;
    uint8_t stride;    // In words.
    uint8_t id_offset; // From a value to its id, or 0 if there are no ids.
};

// A callchain, split at its context markers.
struct raw_sample_chain {
    struct record_words kernel, user;
    bool is_truncated;      // It ended at the kernel's depth limit.
    const uint64_t *cookie; // Not nullptr if the user part comes in a later record.
};

// The pointers point into the record. Fields that the event lacks are zero.
struct raw_sample {
    const struct perf_event_attr *attr;
    struct record_origin origin;
    uint16_t cpu_mode; // PERF_RECORD_MISC_KERNEL and so on.
    uint8_t register_abi;
    run_address ip, address;
    uint64_t period;
    struct raw_sample_readings readings;
    struct raw_sample_chain chain;
    struct bytes trace_data;
    const struct perf_branch_entry *branches;
    size_t branch_count;
    const uint64_t *registers;
    struct bytes stack;
    struct bytes capture; // From the record before this one. raw_sample_parse leaves it empty.
    uint64_t weight, data_source, cgroup;
};

// What follows a record's header.
static inline struct bytes record_get_body(const struct perf_event_header *record)
{
    return bytes_from(bytes_of(record, record->size), sizeof *record);
}

// `record` is aligned to 8 bytes. False if it is too short for the fields that `attr` selects.
[[nodiscard]] bool raw_sample_parse(const struct perf_event_header *record,
                                    const struct perf_event_attr *attr, struct raw_sample *sample);

// Replaces the user part of the chain with that of a CALLCHAIN_DEFERRED record.
void raw_sample_set_user_chain(struct raw_sample *sample, struct record_words words);

static inline bool raw_sample_has_lbr_stack(const struct raw_sample *sample)
{
    return sample->branch_count && sample->attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

// Reads only as far as the time, which is 0 if the event has none.
nanos raw_sample_peek_time(const struct perf_event_header *record, uint64_t sample_type);

// The event's id, or 0. Only `sample_type` bits that all events of a run share are looked at.
uint64_t raw_sample_peek_id(const struct perf_event_header *record, uint64_t sample_type);
