// Reads the records of one perf.data stream in file order, decompressing those of `perf record -z`.
#pragma once

#include "agg/sink.h"
#include "base/bytes.h"

#include <linux/perf_event.h>
#include <zstd.h>

constexpr uint64_t RECORD_READER_SIZE_UNKNOWN = UINT64_MAX;
constexpr size_t RECORD_READER_CHUNK_SIZE = 128 * KIB;
constexpr size_t RECORD_SECTION_SIZE_MAX = 64 * MIB; // For a header section, or a record's payload.

// The records that perf adds to the kernel's.
enum record_view_type : uint32_t {
    RECORD_TYPE_ATTR = 64,
    RECORD_TYPE_TRACING_DATA = 66,
    RECORD_TYPE_BUILD_ID = 67,
    RECORD_TYPE_END_OF_ROUND = 68,
    RECORD_TYPE_AUX_TRACE = 71,
    RECORD_TYPE_EVENT_UPDATE = 78,
    RECORD_TYPE_FEATURE = 80,
    RECORD_TYPE_COMPRESSED = 81,
    RECORD_TYPE_COMPRESSED_SIZED = 83,
};

struct record_view {
    struct perf_event_header header;
    struct bytes bytes, body; // Not aligned. Valid until the next record_reader_next.
    struct bytes payload;     // Tracing data follows its record.
};

// Splits a stream that arrives in chunks into records.
struct record_reader_splitter {
    uint8_t *buffer; // stb_ds array.
    size_t used;
    uint64_t to_skip; // Of the trace that follows an AUX record.
    bool is_damaged;  // A record has an impossible size, so no later one can be found.
};

struct record_reader {
    struct input *input;
    FILE *stream;            // input->stream, or an owned one: a copy of it, or a part.
    uint64_t remaining_size; // Of the records, or RECORD_READER_SIZE_UNKNOWN to read to the end.
    bool is_copy;            // The input's progress already includes the stream.
    bool is_truncated;       // According to the header.
    struct record_reader_splitter outer, decompressed;
    ZSTD_DStream *zstd;       // All compressed records form one stream.
    ZSTD_inBuffer compressed; // The current compressed record's body.
    bool is_decompressing, has_zstd_error;
};

void record_reader_init(struct record_reader *reader, struct input *input);
void record_reader_deinit(struct record_reader *reader);

// `record` is valid until the next call. Returns false at the end, at damage or on cancellation.
[[nodiscard]] bool record_reader_next(struct record_reader *reader, struct record_view *record);

// After the last record: a phrase such as "is cut short", or nullptr if the input was complete.
const char *record_reader_describe_early_end(const struct record_reader *reader);
