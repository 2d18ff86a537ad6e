#include "base/line_reader.h"

static bool starts_with(struct bytes text, const char *prefix)
{
    return text_span_starts_with((struct text_span){(const char *)text.data, text.size}, prefix);
}

struct line_reader line_reader_open(struct bytes text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    if (starts_with(text, byte_order_mark))
        bytes_take(&text, strlen(byte_order_mark));
    return (struct line_reader){.rest = text};
}

// Searches in chunks, so that a file with one kind of ending is not scanned whole for the other.
static size_t get_line_length(struct bytes text)
{
    constexpr size_t CHUNK_SIZE = 256;
    for (size_t offset = 0; offset < text.size; offset += CHUNK_SIZE) {
        const uint8_t *chunk = text.data + offset;
        size_t size = text.size - offset < CHUNK_SIZE ? text.size - offset : CHUNK_SIZE;
        const uint8_t *newline = memchr(chunk, '\n', size);
        const uint8_t *carriage_return =
            memchr(chunk, '\r', newline ? (size_t)(newline - chunk) : size);
        if (newline || carriage_return)
            return (size_t)((carriage_return ? carriage_return : newline) - text.data);
    }
    return text.size;
}

bool line_reader_next(struct line_reader *lines, struct text_span *line)
{
    while (lines->rest.size) {
        const uint8_t *text = lines->rest.data;
        size_t length = get_line_length(lines->rest);
        bytes_take(&lines->rest, length);
        if (lines->rest.size)
            bytes_take(&lines->rest, starts_with(lines->rest, "\r\n") ? 2 : 1);
        lines->number++;

        for (; length && isblank(*text); length--)
            text++;
        while (length && isblank(text[length - 1]))
            length--;
        *line = (struct text_span){(const char *)text, length};
        if (length)
            return true;
    }
    return false;
}

bool line_reader_is_utf16(struct bytes text)
{
    return starts_with(text, "\xff\xfe") || starts_with(text, "\xfe\xff");
}
