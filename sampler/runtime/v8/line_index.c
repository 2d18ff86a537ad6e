#include "sampler/runtime/v8/line_index.h"

#include "base/bytes.h"
#include "base/sort.h"

static constexpr uint32_t CHECKPOINT_INTERVAL = 64;

static void append_length(struct v8_line_index *index, uint32_t length)
{
    for (; length > 0x7f; length >>= 7)
        arrput(index->lengths, (length & 0x7f) | 0x80);
    arrput(index->lengths, length);
}

bool v8_line_index_init(struct v8_line_index *index, const struct v8_source *source)
{
    struct v8_source_reader reader = {.source = source};
    *index = (struct v8_line_index){};
    arrput(index->checkpoints, 0);
    uint32_t line_start = 0, line_count = 0;
    for (int unit; (unit = v8_source_take(&reader)) != V8_SOURCE_END;) {
        if (!v8_source_is_line_terminator(unit))
            continue;
        if (unit == '\r')
            v8_source_take_if(&reader, '\n');
        append_length(index, reader.offset - line_start);
        line_start = reader.offset;
        if (++line_count % CHECKPOINT_INTERVAL == 0)
            arrput(index->checkpoints, (uint64_t)line_start << 32 | arrlenu(index->lengths));
    }
    if (reader.failed)
        v8_line_index_deinit(index);
    return !reader.failed;
}

void v8_line_index_deinit(struct v8_line_index *index)
{
    arrfree(index->lengths);
    arrfree(index->checkpoints);
}

size_t v8_line_index_get_size(const struct v8_line_index *index)
{
    return arrcap(index->lengths) + arrcap(index->checkpoints) * sizeof *index->checkpoints;
}

struct v8_source_location v8_line_index_find(const struct v8_line_index *index, uint32_t offset)
{
    size_t count = SORT_UPPER_BOUND(index->checkpoints, (uint64_t)offset << 32 | UINT32_MAX);
    if (!count)
        return (struct v8_source_location){};
    uint64_t checkpoint = index->checkpoints[count - 1];
    struct v8_source_location location = {(count - 1) * CHECKPOINT_INTERVAL + 1,
                                          offset - (checkpoint >> 32) + 1};
    struct bytes lengths =
        bytes_from(bytes_of(index->lengths, arrlenu(index->lengths)), (uint32_t)checkpoint);
    for (uint32_t length; (length = bytes_uleb128(&lengths)) && length < location.column;) {
        location.line++;
        location.column -= length;
    }
    return location;
}
