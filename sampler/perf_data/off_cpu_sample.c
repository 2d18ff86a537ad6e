#include "sampler/perf_data/off_cpu_sample.h"

#include "base/alloc.h"
#include "sampler/collector/records/raw_sample.h"

static constexpr uint64_t FIELDS_BEFORE_PERIOD =
    PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
    PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

struct perf_event_attr off_cpu_sample_convert_attr(struct perf_event_attr attr)
{
    attr.sample_type &= FIELDS_BEFORE_PERIOD;
    attr.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_CGROUP;
    return attr;
}

// The raw field has the pid and tid, then the period, callchain and cgroup in a sample's layout.
struct perf_event_header *off_cpu_sample_convert(const struct perf_event_header *record,
                                                 const struct perf_event_attr *attr)
{
    struct raw_sample sample;
    if (!raw_sample_parse(record, attr, &sample))
        return nullptr;
    struct bytes tail = sample.trace_data;
    uint64_t task = bytes_u64(&tail), fields = attr->sample_type;
    struct bytes cursor = bytes_from(tail, sizeof(uint64_t));
    uint64_t depth = bytes_u64(&cursor);
    bytes_u64(&cursor); // PERF_CONTEXT_USER.
    uint64_t ip = depth > 1 ? bytes_u64(&cursor) : 0;
    if (tail.failed)
        return nullptr;

    size_t head_size = sizeof *record + record_count_fields(fields & FIELDS_BEFORE_PERIOD) * 8;
    struct perf_event_header *result = alloc_copy(record, head_size, head_size + tail.size);
    memcpy((uint8_t *)result + head_size, tail.data, tail.size);
    result->size = head_size + tail.size / 8 * 8;
    result->misc = PERF_RECORD_MISC_USER;
    uint64_t *word = (uint64_t *)(result + 1) + !!(fields & PERF_SAMPLE_IDENTIFIER);
    if (fields & PERF_SAMPLE_IP)
        *word++ = ip;
    if (fields & PERF_SAMPLE_TID)
        *word = task;
    return result;
}
