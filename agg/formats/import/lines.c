#include "agg/formats/import/lines.h"

static constexpr size_t LINE_BYTES_MAX = 4 * MIB;
static constexpr size_t BLOCK_BYTES = 256 * KIB;

// Sets the block to the loaded bytes up to the end of the last complete line. A final CR may
// precede an unread LF.
static bool find_complete_lines(struct import_lines *lines)
{
    const struct import *import = lines->import;
    struct bytes block = content_get_bytes(lines->content);
    if (block.size && (!content_has_ended(lines->content) || input_is_cancelled(import->input))) {
        const uint8_t *end =
            memrchr(block.data, '\n', block.size) ?: memrchr(block.data, '\r', block.size - 1);
        if (!end && block.size >= LINE_BYTES_MAX)
            return error_fail(import->error,
                              "%s, line %zu is over the limit of %zu MiB; fix or remove it",
                              import->input->name, lines->block.number + 1, LINE_BYTES_MAX / MIB);
        block.size = end ? end + 1 - block.data : 0;
    }
    lines->block.rest = block;
    lines->block_size = block.size;
    return true;
}

static bool load_lines(struct import_lines *lines, size_t size)
{
    content_discard_prefix(lines->content, lines->block_size - lines->block.rest.size);
    lines->has_failed = !content_load(lines->content, size) || !find_complete_lines(lines);
    return !lines->has_failed;
}

bool import_lines_init(struct import_lines *lines, struct import *import, struct content *content)
{
    *lines = (struct import_lines){.import = import, .content = content};
    lines->has_failed = !find_complete_lines(lines);
    lines->block = line_reader_open(lines->block.rest);
    return !lines->has_failed;
}

bool import_lines_read_from_block(struct line_reader *block, struct import_line *line)
{
    struct line_reader previous = *block;
    if (!line_reader_next(block, &line->text))
        return false;
    const char *start = line->text.text;
    while (start > (const char *)previous.rest.data && text_span_is_blank(start[-1]))
        start--;
    line->indent = (struct text_span){start, line->text.text - start};
    line->follows_blank_line = block->number > previous.number + 1;
    return true;
}

bool import_lines_read(struct import_lines *lines, struct import_line *line)
{
    size_t previous_number = lines->block.number;
    if (input_is_cancelled(lines->import->input))
        return false;
    while (!import_lines_read_from_block(&lines->block, line))
        if (content_has_ended(lines->content) || !load_lines(lines, BLOCK_BYTES))
            return false;
    line->follows_blank_line = lines->block.number > previous_number + 1;
    return true;
}

void import_lines_unread(struct import_lines *lines, const struct import_line *line)
{
    struct bytes *rest = &lines->block.rest;
    *rest = bytes_of(line->indent.text, (const char *)rest->data + rest->size - line->indent.text);
    lines->block.number--;
}

bool import_lines_load_rest(struct import_lines *lines)
{
    return load_lines(lines, SIZE_MAX);
}

void import_lines_skip_title(struct import_lines *lines, struct line_reader rest)
{
    const char *name = lines->import->input->name;
    lines->block = rest;
    notices_post(lines->import->sink->notices, name, "%s: skipped a title that ends on line %zu",
                 name, rest.number);
}
