// Streams the text of a script. Offsets count UTF-16 units, as V8's source positions do.
#pragma once

#include "base/alloc.h"

#include <uchar.h>

struct v8_source {
    uint32_t length;
    bool (*read)(const struct v8_source *source, uint32_t start, uint32_t count, char16_t *out);
};

// Set `source`, and leave the rest zero.
struct v8_source_reader {
    const struct v8_source *source;
    uint32_t offset; // Of the next unit.
    uint32_t buffer_start, buffer_end;
    bool failed;
    char16_t buffer[16384];
};

constexpr int V8_SOURCE_END = -1;

// The next unit, or V8_SOURCE_END at the end and after a failed read.
static inline int v8_source_peek(struct v8_source_reader *reader)
{
    if (reader->offset == reader->buffer_end) {
        uint32_t count = MIN(reader->source->length - reader->offset, countof(reader->buffer));
        if (!count || reader->failed)
            return V8_SOURCE_END;
        reader->failed =
            !reader->source->read(reader->source, reader->offset, count, reader->buffer);
        if (reader->failed)
            return V8_SOURCE_END;
        reader->buffer_start = reader->offset;
        reader->buffer_end += count;
    }
    return reader->buffer[reader->offset - reader->buffer_start];
}

static inline int v8_source_take(struct v8_source_reader *reader)
{
    int unit = v8_source_peek(reader);
    reader->offset += unit != V8_SOURCE_END;
    return unit;
}

static inline bool v8_source_take_if(struct v8_source_reader *reader, char16_t expected)
{
    bool is_match = v8_source_peek(reader) == expected;
    reader->offset += is_match;
    return is_match;
}

static inline bool v8_source_is_line_terminator(int unit)
{
    return unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029;
}
