#include "sampler/collector/records/sideband.h"

#include <stdckdint.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sysmacros.h>

static constexpr size_t WORD = sizeof(uint64_t);

// The fields of the trailer from the id on.
static constexpr uint64_t ID_FIELDS =
    PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;

// With fewer words in the record, the size wraps and the reader fails.
static struct bytes get_last_words(const struct perf_event_header *header, size_t count)
{
    struct bytes body = record_get_body(header);
    return bytes_from(body, body.size - count * WORD);
}

uint64_t sideband_peek_id(const struct perf_event_header *header, uint64_t sample_type)
{
    if (!(sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
        return 0;
    struct bytes bytes = get_last_words(header, sample_type & PERF_SAMPLE_IDENTIFIER
                                                    ? 1
                                                    : record_count_fields(sample_type & ID_FIELDS));
    return bytes_u64(&bytes);
}

static void parse_ksymbol(struct bytes *bytes, struct sideband_record *record)
{
    record->mapping.start = bytes_u64(bytes);
    record->mapping.end = record->mapping.start + bytes_u32(bytes);
    bytes_u16(bytes);
    record->is_removed = bytes_u16(bytes) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    record->mapping.path = bytes_string(bytes);
    bytes_take(bytes, bytes->size % WORD);
}

struct record_origin sideband_parse_origin(const struct perf_event_header *header,
                                           const struct perf_event_attr *attr)
{
    uint64_t fields = attr->sample_id_all
                          ? attr->sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | ID_FIELDS)
                          : 0;
    struct bytes bytes = get_last_words(header, record_count_fields(fields));
    // While another profiler runs, a KSYMBOL record can be too long, with stale bytes at its end.
    if (header->type == PERF_RECORD_KSYMBOL) {
        bytes = record_get_body(header);
        parse_ksymbol(&bytes, &(struct sideband_record){0});
    }
    struct record_origin origin = record_read_origin(&bytes, fields, nullptr);
    if (fields & PERF_SAMPLE_IDENTIFIER)
        origin.id = bytes_u64(&bytes);
    return bytes.failed ? RECORD_ORIGIN_UNKNOWN : origin;
}

static void parse_file_identity(struct bytes *bytes, bool has_build_id,
                                struct mapping_event *mapping)
{
    if (has_build_id) {
        uint8_t size = bytes_u8(bytes);
        mapping->build_id.size = MIN(size, BUILD_ID_MAX);
        bytes_take(bytes, 3);
        bytes_copy(bytes, mapping->build_id.bytes, BUILD_ID_MAX);
        return;
    }
    uint32_t major_number = bytes_u32(bytes);
    mapping->device = makedev(major_number, bytes_u32(bytes));
    mapping->inode = bytes_u64(bytes);
    bytes_u64(bytes); // The inode's generation.
}

static void parse_mmap(struct bytes *bytes, const struct perf_event_header *header,
                       bool expects_build_id, struct mapping_event *mapping)
{
    mapping->is_executable = !(header->misc & PERF_RECORD_MISC_MMAP_DATA);
    mapping->start = bytes_u64(bytes);
    if (ckd_add(&mapping->end, mapping->start, bytes_u64(bytes)))
        mapping->end = UINT64_MAX;
    mapping->offset = bytes_u64(bytes);
    if (header->type == PERF_RECORD_MMAP2) {
        bool has_build_id = expects_build_id && header->misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
        parse_file_identity(bytes, has_build_id, mapping);
        bytes_u32(bytes); // The protection. `misc` already says whether it is executable.
        mapping->is_shared = bytes_u32(bytes) & MAP_SHARED;
    }
    mapping->path = bytes_string(bytes);
}

bool sideband_parse_task(const struct perf_event_header *header, struct sideband_task *task)
{
    struct bytes bytes = record_get_body(header);
    bytes_copy(&bytes, task, sizeof *task);
    return !bytes.failed;
}

bool sideband_parse(const struct perf_event_header *header, bool expects_build_id,
                    struct sideband_record *record)
{
    struct bytes bytes = record_get_body(header);
    *record = (struct sideband_record){0};
    switch (header->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
        record->task.pid = (pid_t)bytes_u32(&bytes);
        record->task.tid = (pid_t)bytes_u32(&bytes);
        if (header->type == PERF_RECORD_COMM)
            record->name = bytes_string(&bytes);
        else
            parse_mmap(&bytes, header, expects_build_id, &record->mapping);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return sideband_parse_task(header, &record->task);
    case PERF_RECORD_KSYMBOL:
        parse_ksymbol(&bytes, record);
        break;
    case PERF_RECORD_CGROUP:
        record->id = bytes_u64(&bytes);
        record->name = bytes_string(&bytes);
        break;
    case SIDEBAND_CALLCHAIN_DEFERRED:
        record->id = bytes_u64(&bytes);
        record->chain = record_read_words(&bytes);
        break;
    case PERF_RECORD_LOST:
        bytes_u64(&bytes);
        [[fallthrough]];
    case PERF_RECORD_LOST_SAMPLES:
        record->lost_count = bytes_u64(&bytes);
        break;
    case PERF_RECORD_THROTTLE:
    case PERF_RECORD_UNTHROTTLE:
        record->time = record_read_time(&bytes);
        bytes_u64(&bytes); // The id, which inherited events share.
        record->id = bytes_u64(&bytes);
        break;
    default:
        return header->type == PERF_RECORD_SWITCH || header->type == PERF_RECORD_SWITCH_CPU_WIDE;
    }
    return !bytes.failed;
}
