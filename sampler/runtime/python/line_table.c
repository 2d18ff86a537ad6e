#include "sampler/runtime/python/line_table.h"

#include "base/alloc.h"

static constexpr uint32_t INSTRUCTION_SIZE = 2;
static constexpr int RANGE_WITHOUT_LINE = -128;

// Bits 3 to 6 of the first byte of an entry. Lower values keep the line.
enum location_kind : uint8_t {
    LOCATION_ONE_LINE = 10, // To 12, for a line delta of 0 to 2.
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

struct line_decoder {
    struct bytes table;
    struct python_line_range *ranges;
    uint32_t offset;
    int64_t line;
};

// Adds the next `size` bytes of bytecode.
static void append_range(struct line_decoder *decoder, uint32_t size, bool has_line)
{
    if (!size || decoder->table.failed)
        return;
    uint32_t line = has_line && decoder->line > 0 && decoder->line <= INT32_MAX ? decoder->line : 0;
    if (!decoder->ranges || arrlast(decoder->ranges).line != line)
        arrput(decoder->ranges, ((struct python_line_range){decoder->offset, line}));
    decoder->offset += size;
}

static void decode_lnotab_entry(struct line_decoder *decoder)
{
    uint8_t size = bytes_u8(&decoder->table);
    int8_t line_delta = (int8_t)bytes_u8(&decoder->table);
    append_range(decoder, size, true);
    decoder->line += line_delta;
}

static void decode_range_entry(struct line_decoder *decoder)
{
    uint8_t size = bytes_u8(&decoder->table);
    int8_t line_delta = (int8_t)bytes_u8(&decoder->table);
    if (line_delta != RANGE_WITHOUT_LINE)
        decoder->line += line_delta;
    append_range(decoder, size, line_delta != RANGE_WITHOUT_LINE);
}

// Groups of 6 bits, least significant first. The lowest bit of the result is the sign.
static int64_t read_signed_varint(struct bytes *table)
{
    int64_t value = 0;
    for (unsigned shift = 0; shift < 36; shift += 6) {
        uint8_t byte = bytes_u8(table);
        value |= (int64_t)(byte & 0x3f) << shift;
        if (!(byte & 0x40))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static void decode_location_entry(struct line_decoder *decoder)
{
    struct bytes *table = &decoder->table;
    uint8_t head = bytes_u8(table);
    unsigned kind = head >> 3 & 0xf;
    if (kind == LOCATION_NO_COLUMNS || kind == LOCATION_LONG)
        decoder->line += read_signed_varint(table);
    else if (kind >= LOCATION_ONE_LINE && kind != LOCATION_NONE)
        decoder->line += kind - LOCATION_ONE_LINE;
    append_range(decoder, ((head & 7) + 1) * INSTRUCTION_SIZE, kind != LOCATION_NONE);
    // Only the first byte of an entry has its top bit set. The rest holds the columns.
    while (table->size && !(*table->data & 0x80))
        bytes_u8(table);
}

struct python_line_range *python_line_table_decode(enum python_line_format format,
                                                   struct bytes table, int32_t first_line)
{
    static void (*const ENTRY_DECODERS[])(struct line_decoder *) = {
        [PYTHON_LINE_FORMAT_LNOTAB] = decode_lnotab_entry,
        [PYTHON_LINE_FORMAT_RANGES] = decode_range_entry,
        [PYTHON_LINE_FORMAT_LOCATIONS] = decode_location_entry,
    };
    struct line_decoder decoder = {.table = table, .line = first_line};
    while (decoder.table.size)
        ENTRY_DECODERS[format](&decoder);
    // An lnotab's last line extends to the end of the bytecode. The other formats cover all of it.
    bool has_last_line = format == PYTHON_LINE_FORMAT_LNOTAB && !decoder.table.failed;
    decoder.table.failed = false;
    append_range(&decoder, INSTRUCTION_SIZE, has_last_line);
    return decoder.ranges;
}

uint32_t python_line_table_find_line(const struct python_line_range *ranges, size_t range_count,
                                     uint32_t offset)
{
    size_t low = 0, high = range_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (ranges[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? ranges[low - 1].line : 0;
}
