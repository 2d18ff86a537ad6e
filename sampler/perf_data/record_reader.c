#include "sampler/perf_data/record_reader.h"

#include "base/alloc.h"

void record_reader_init(struct record_reader *reader, struct input *input)
{
    *reader = (struct record_reader){
        .input = input, .stream = input->stream, .remaining_size = RECORD_READER_SIZE_UNKNOWN};
}

void record_reader_deinit(struct record_reader *reader)
{
    if (reader->stream != reader->input->stream)
        cleanup_fclose(&reader->stream);
    ZSTD_freeDStream(reader->zstd);
    arrfree(reader->outer.buffer);
    arrfree(reader->decompressed.buffer);
}

// Returns space for RECORD_READER_CHUNK_SIZE bytes. commit_chunk then adds those that were written.
static uint8_t *reserve_chunk(struct record_reader_splitter *splitter)
{
    if (splitter->used)
        arrdeln(splitter->buffer, 0, splitter->used);
    splitter->used = 0;
    size_t size = arrlenu(splitter->buffer);
    arrsetcap(splitter->buffer, size + RECORD_READER_CHUNK_SIZE);
    return splitter->buffer + size;
}

static void commit_chunk(struct record_reader_splitter *splitter, size_t size)
{
    size_t skipped = MIN(splitter->to_skip, size);
    splitter->to_skip -= skipped;
    splitter->used += skipped;
    size_t total = arrlenu(splitter->buffer) + size;
    arrsetlen(splitter->buffer, total);
}

static bool split_record(struct record_reader_splitter *splitter, struct record_view *record)
{
    struct bytes rest =
        bytes_from(bytes_of(splitter->buffer, arrlenu(splitter->buffer)), splitter->used);
    struct bytes peek = rest;
    bytes_copy(&peek, &record->header, sizeof record->header);
    if (peek.failed)
        return false;
    record->bytes = bytes_split(&rest, record->header.size);
    record->body = peek = bytes_from(record->bytes, sizeof record->header);
    size_t payload_size = record->header.type == RECORD_TYPE_TRACING_DATA ? bytes_u32(&peek) : 0;
    record->payload = bytes_split(&rest, payload_size);
    splitter->is_damaged =
        record->header.size < sizeof record->header || payload_size > RECORD_SECTION_SIZE_MAX;
    if (splitter->is_damaged || rest.failed)
        return false;

    uint64_t trace = record->header.type == RECORD_TYPE_AUX_TRACE ? bytes_u64(&peek) : 0;
    size_t skipped = MIN(trace, rest.size);
    splitter->to_skip = trace - skipped;
    splitter->used += record->header.size + payload_size + skipped;
    return true;
}

static bool has_partial_record(const struct record_reader_splitter *splitter)
{
    return splitter->to_skip || splitter->used < arrlenu(splitter->buffer);
}

static bool is_cancelled(const struct record_reader *reader)
{
    return reader->input->cancelled && *reader->input->cancelled;
}

static bool is_damaged(const struct record_reader *reader)
{
    return reader->outer.is_damaged || reader->decompressed.is_damaged || reader->has_zstd_error;
}

static bool can_continue(const struct record_reader *reader)
{
    return !is_damaged(reader) && !is_cancelled(reader);
}

static void begin_decompression(struct record_reader *reader, const struct record_view *record)
{
    struct bytes body = record->body;
    if (record->header.type == RECORD_TYPE_COMPRESSED_SIZED) {
        uint64_t size = bytes_u64(&body);
        body = bytes_split(&body, size);
    }
    if (!reader->zstd)
        reader->zstd = ZSTD_createDStream();
    if (!reader->zstd)
        alloc_abort(ZSTD_DStreamInSize());
    reader->compressed = (ZSTD_inBuffer){body.data, body.size, 0};
    reader->is_decompressing = true;
}

static void decompress_chunk(struct record_reader *reader)
{
    ZSTD_inBuffer *in = &reader->compressed;
    ZSTD_outBuffer out = {reserve_chunk(&reader->decompressed), RECORD_READER_CHUNK_SIZE, 0};
    reader->has_zstd_error = ZSTD_isError(ZSTD_decompressStream(reader->zstd, &out, in));
    commit_chunk(&reader->decompressed, out.pos);
    reader->is_decompressing = in->pos < in->size || out.pos == out.size;
}

static bool read_chunk(struct record_reader *reader)
{
    size_t size = fread(reserve_chunk(&reader->outer), 1,
                        MIN(reader->remaining_size, RECORD_READER_CHUNK_SIZE), reader->stream);
    if (reader->remaining_size != RECORD_READER_SIZE_UNKNOWN)
        reader->remaining_size -= size;
    if (!reader->is_copy)
        reader->input->done += size;
    commit_chunk(&reader->outer, size);
    return size > 0;
}

bool record_reader_next(struct record_reader *reader, struct record_view *record)
{
    while (!reader->zstd || !split_record(&reader->decompressed, record)) {
        if (reader->is_decompressing && can_continue(reader)) {
            decompress_chunk(reader);
        } else if (split_record(&reader->outer, record)) {
            uint32_t type = record->header.type;
            if (type != RECORD_TYPE_COMPRESSED && type != RECORD_TYPE_COMPRESSED_SIZED)
                return true;
            begin_decompression(reader, record);
        } else if (!can_continue(reader) || !read_chunk(reader)) {
            return false;
        }
    }
    return true;
}

const char *record_reader_describe_early_end(const struct record_reader *reader)
{
    if (is_cancelled(reader))
        return "was not read to its end";
    if (ferror(reader->stream))
        return "could not be read to its end";
    if (is_damaged(reader))
        return "is damaged part of the way through";
    bool lacks_bytes =
        reader->remaining_size && reader->remaining_size != RECORD_READER_SIZE_UNKNOWN;
    if (lacks_bytes || reader->is_truncated || has_partial_record(&reader->outer) ||
        has_partial_record(&reader->decompressed))
        return "is cut short";
    return nullptr;
}
