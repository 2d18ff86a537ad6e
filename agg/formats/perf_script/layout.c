#include "agg/formats/perf_script/layout.h"

static bool has_delimiter(const struct perf_script_header *header)
{
    return header->has_time_field || header->event.length;
}

static bool starts_with_address(const struct import_line *line)
{
    return text_span_peek_hex(line->text, &(uint64_t){0});
}

static bool is_call_chain_line(const struct import_line *line)
{
    struct text_span raw = perf_script_get_raw_text(line);
    return raw.text[0] == '\t' && starts_with_address(line) &&
           perf_script_find_frame(raw).text == raw.text;
}

static bool is_sideband(const struct import_line *line)
{
    return text_span_contains(line->text, "PERF_RECORD_");
}

// Whether `line` is certainly a header, and no folded stack or title. `rest` follows it.
static bool is_first_header(const struct import_line *line, const struct perf_script_header *header,
                            struct line_reader rest)
{
    if (text_span_contains(header->command, ";"))
        return false;
    struct perf_script_frame frame;
    struct import_line next;
    return (header->has_time_field && (header->event.length || header->has_tid_field)) ||
           (perf_script_parse_frame(perf_script_find_frame(header->rest), &frame) &&
            (frame.symbol.length || frame.object.length) && !text_span_contains(line->text, ";")) ||
           (import_lines_read_from_block(&rest, &next) && is_call_chain_line(&next) &&
            !next.follows_blank_line);
}

// A thread's name may end in a number, so a number is a thread id only if every header has one.
static bool has_tid_in_all_headers(struct line_reader block,
                                   const struct perf_script_layout *layout)
{
    struct perf_script_header header;
    for (struct import_line line; import_lines_read_from_block(&block, &line);)
        if (perf_script_classify_line(layout, &line, &header) == PERF_SCRIPT_LINE_HEADER &&
            !header.has_tid_field)
            return false;
    return true;
}

bool perf_script_detect_layout(struct line_reader block, struct perf_script_layout *layout)
{
    *layout = (struct perf_script_layout){.has_tid = true};
    for (struct import_line line; layout->title_line_count <= IMPORT_TITLE_LINES_MAX &&
                                  import_lines_read_from_block(&block, &line);) {
        if (perf_script_is_comment(&line))
            continue;
        if (is_call_chain_line(&line))
            return true;
        struct perf_script_header header = perf_script_parse_header(&line, true);
        if (is_first_header(&line, &header, block)) {
            layout->has_headers = true;
            layout->has_delimiter = has_delimiter(&header);
            layout->has_tid = header.has_tid_field && has_tid_in_all_headers(block, layout);
            return true;
        }
        if (!is_sideband(&line)) {
            layout->title_line_count++;
            layout->after_title = block;
        }
    }
    return false;
}

enum perf_script_line_kind perf_script_classify_line(const struct perf_script_layout *layout,
                                                     const struct import_line *line,
                                                     struct perf_script_header *header)
{
    bool has_tab = line->indent.length && line->indent.text[0] == '\t';
    if (has_tab && starts_with_address(line))
        return PERF_SCRIPT_LINE_FRAME;
    if (perf_script_is_comment(line))
        return PERF_SCRIPT_LINE_COMMENT;
    // The namespaces of PERF_RECORD_NAMESPACES continue on lines of their own.
    if (is_sideband(line) || text_span_starts_with(line->indent, "\t\t"))
        return PERF_SCRIPT_LINE_SIDEBAND;
    *header = perf_script_parse_header(line, layout->has_tid);
    if (layout->has_delimiter && has_delimiter(header))
        return PERF_SCRIPT_LINE_HEADER;
    if (text_span_equals(line->indent, "  ") && (layout->has_delimiter || !header->rest.length))
        return PERF_SCRIPT_LINE_SOURCE;
    if (layout->has_headers && !layout->has_delimiter)
        return PERF_SCRIPT_LINE_HEADER;
    // An editor may have replaced the tab with spaces.
    return line->indent.length && starts_with_address(line) ? PERF_SCRIPT_LINE_FRAME
                                                            : PERF_SCRIPT_LINE_INVALID;
}
