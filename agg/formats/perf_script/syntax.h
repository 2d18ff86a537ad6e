// The syntax of the lines of `perf script`. A sample is a header, in which -F makes each field
// optional, and then either one frame on the same line or a call chain with a frame on each line:
//
//     COMM PID/TID [CPU] MISC TIME: PERIOD EVENT: TRACE
//         ADDRESS SYMBOL+OFFSET (OBJECT)
//       FILE:LINE
#pragma once

#include "agg/formats/import/lines.h"

constexpr int64_t PERF_SCRIPT_ABSENT = -1;

// Absent numbers are PERF_SCRIPT_ABSENT, and absent texts are empty.
struct perf_script_header {
    struct text_span command, event;
    struct text_span rest; // What follows the header's fields, with the blanks before it.
    int64_t pid, tid, cpu, period;
    nanos time; // Also absent if it is out of range, as for perf's totals of off-CPU time.
    bool has_time_field, has_tid_field;
};

struct perf_script_frame {
    run_address address;
    struct text_span symbol, object; // Each may be empty. Without the offsets.
    bool is_inlined;
};

bool perf_script_is_comment(const struct import_line *line);

// Every line parses, but only a time or an event shows that it is a header. Without `has_tid`, a
// number at the end of the command is part of it.
struct perf_script_header perf_script_parse_header(const struct import_line *line, bool has_tid);

// Parses text that starts with an address.
[[nodiscard]] bool perf_script_parse_frame(struct text_span text, struct perf_script_frame *frame);

// The end of `text` from its last address that is padded as perf pads one, or an empty span. The
// blanks before the address are included.
struct text_span perf_script_find_frame(struct text_span text);

// The line with its indentation.
static inline struct text_span perf_script_get_raw_text(const struct import_line *line)
{
    return (struct text_span){line->indent.text, line->indent.length + line->text.length};
}
