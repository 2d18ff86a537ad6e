// Detects which fields `perf script` was asked to print, from the first block of lines.
#pragma once

#include "agg/formats/perf_script/syntax.h"

struct perf_script_layout {
    bool has_headers;   // Otherwise there are only call chains, separated by blank lines.
    bool has_delimiter; // Each header has a time or an event.
    bool has_tid;
    size_t title_line_count;
    struct line_reader after_title;
};

// Returns false if no sample starts within the first lines of `block`.
[[nodiscard]] bool perf_script_detect_layout(struct line_reader block,
                                             struct perf_script_layout *layout);

enum perf_script_line_kind : uint8_t {
    PERF_SCRIPT_LINE_INVALID,
    PERF_SCRIPT_LINE_COMMENT,
    PERF_SCRIPT_LINE_SIDEBAND, // From --show-mmap-events and the like.
    PERF_SCRIPT_LINE_HEADER,
    PERF_SCRIPT_LINE_FRAME,
    PERF_SCRIPT_LINE_SOURCE,
};

// Also sets `*header` for PERF_SCRIPT_LINE_HEADER.
enum perf_script_line_kind perf_script_classify_line(const struct perf_script_layout *layout,
                                                     const struct import_line *line,
                                                     struct perf_script_header *header);
