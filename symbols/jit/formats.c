#include "symbols/jit/formats.h"

#include "base/line_reader.h"
#include "base/text.h"

#define JITDUMP_MAGIC 0x4a695444
#define V8_PADDING 0xdeadbeef

enum {
    JITDUMP_HEADER_SIZE = 40,
    JITDUMP_ARCH_TIMESTAMP = 1,
    V8_LINE_BIAS = 0x40, // It counts in the ELF header that `perf inject` puts before the code.
    RECORD_PREFIX_MAX = 4096, // Holds a record's fields and its name.
};

enum record_type { RECORD_LOAD, RECORD_MOVE, RECORD_LINES };

size_t perf_map_parse(struct code_map *map, struct bytes text, nanos start_time,
                      size_t *invalid_count)
{
    const uint8_t *last = text.size ? memrchr(text.data, '\n', text.size) : nullptr;
    text.size = last ? last + 1 - text.data : 0;
    struct line_reader lines = line_reader_open(text);
    for (struct text_span line; line_reader_next(&lines, &line);) {
        uint64_t start = 0, size = 0;
        if (text_span_take_hex(&line, &start) && text_span_take_hex(&line, &size) &&
            size <= UINT32_MAX)
            code_map_add(
                map,
                (struct code_map_entry){.start = start, .size = size, .start_time = start_time},
                line.text, line.length);
        else
            ++*invalid_count;
    }
    return text.size;
}

static uint64_t parse_header(struct jitdump *dump, struct bytes header)
{
    uint32_t magic = bytes_u32(&header);
    bytes_u32(&header); // The version: 2 is written too, and is no different.
    uint32_t size = bytes_u32(&header);
    bytes_u32(&header); // The machine.
    dump->line_bias = bytes_u32(&header) == V8_PADDING ? V8_LINE_BIAS : 0;
    bytes_take(&header, sizeof(uint32_t) + sizeof(uint64_t)); // The pid and the time.
    dump->has_monotonic_clock = !(bytes_u64(&header) & JITDUMP_ARCH_TIMESTAMP);
    dump->is_damaged = !header.failed && (magic != JITDUMP_MAGIC || size < JITDUMP_HEADER_SIZE);
    return header.failed || dump->is_damaged ? 0 : size;
}

// `end` is the record's, in the file. The code comes last in it, but for padding.
static void parse_load(struct jitdump *dump, struct code_map *map, struct bytes fields,
                       file_offset offset, file_offset end, nanos start_time)
{
    const uint8_t *first = fields.data;
    bytes_take(&fields, 2 * sizeof(uint32_t) + sizeof(uint64_t)); // The pid, tid and mapping.
    struct code_map_entry code = {.start = bytes_u64(&fields), .start_time = start_time};
    uint64_t size = bytes_u64(&fields);
    bytes_u64(&fields); // The code's serial number.
    const char *name = (const char *)fields.data;
    size_t length = strnlen(name, fields.size);
    if (fields.failed || size > UINT32_MAX)
        return;
    code.size = size;
    file_offset after_name = offset + (fields.data - first) + length + 1;
    if (length < fields.size && after_name + size <= end)
        code.code_offset = after_name;
    if (dump->lines_address == code.start)
        code.lines_offset = dump->lines_offset;
    dump->lines_offset = 0;
    code_map_add(map, code, name, length);
}

static void parse_move(struct code_map *map, struct bytes fields, nanos start_time)
{
    bytes_take(&fields, 2 * sizeof(uint32_t) + sizeof(uint64_t));
    run_address from = bytes_u64(&fields), to = bytes_u64(&fields);
    const struct code_map_entry *old =
        code_map_find_address(map, from & CODE_ADDRESS_MASK, INT64_MAX);
    if (fields.failed || !old || old->start != from)
        return;
    struct code_map_entry moved = {to, start_time, old->code_offset, old->lines_offset,
                                   .size = old->size};
    AUTO_FREE char *name = alloc_string(code_map_get_name(map, old));
    code_map_add(map, moved, name, strlen(name));
}

uint32_t jitdump_get_record_size(struct bytes header)
{
    bytes_u32(&header);
    return bytes_u32(&header);
}

static void parse_record(struct jitdump *dump, struct code_map *map, struct bytes record,
                         file_offset offset, nanos start_time)
{
    uint32_t type = bytes_u32(&record), size = bytes_u32(&record);
    nanos time = (nanos)bytes_u64(&record);
    if (dump->has_monotonic_clock)
        start_time = time < dump->history_end ? 0 : MIN(time, start_time);
    if (type == RECORD_LOAD) {
        parse_load(dump, map, record, offset + JITDUMP_RECORD_HEADER_SIZE, offset + size,
                   start_time);
    } else if (type == RECORD_MOVE) {
        parse_move(map, record, start_time);
    } else if (type == RECORD_LINES) {
        dump->lines_address = bytes_u64(&record);
        dump->lines_offset = offset;
    }
}

uint64_t jitdump_parse(struct jitdump *dump, struct code_map *map, struct bytes bytes,
                       file_offset offset, uint64_t size, nanos start_time)
{
    uint64_t consumed = offset ? 0 : parse_header(dump, bytes);
    while (offset + consumed && !dump->is_damaged) {
        struct bytes rest = bytes_from(bytes, consumed);
        if (rest.size < JITDUMP_RECORD_HEADER_SIZE)
            break;
        uint32_t length = jitdump_get_record_size(rest);
        struct bytes prefix = bytes_split(&rest, MIN(length, RECORD_PREFIX_MAX));
        dump->is_damaged = length < JITDUMP_RECORD_HEADER_SIZE;
        if (dump->is_damaged || prefix.failed || offset + consumed + length > size)
            break;
        parse_record(dump, map, prefix, offset + consumed, start_time);
        consumed += length;
    }
    return consumed;
}

void jitdump_find_source(const struct jitdump *dump, struct bytes record, uint64_t distance,
                         struct lookup_source *source)
{
    bytes_take(&record, JITDUMP_RECORD_HEADER_SIZE);
    run_address start = bytes_u64(&record) + dump->line_bias;
    const char *file = nullptr;
    source->depth = 0;
    for (uint64_t count = bytes_u64(&record); count; count--) {
        uint64_t from = bytes_u64(&record) - start;
        uint32_t line = bytes_u32(&record);
        bytes_u32(&record); // The column.
        const char *name = bytes_string(&record);
        if (record.failed || (from > distance && source->depth))
            break;
        // "\xff" repeats the previous file. node 20 writes invalid bytes for the main script.
        if (strcmp(name, "\xff") != 0)
            file = text_is_clean(name) ? name : nullptr;
        source->frames[0] = (struct lookup_frame){.file = file, .line = line};
        source->depth = 1;
    }
}
