// Strict readers for the values of options. Each error names the option and what it takes.
#pragma once

#include "agg/frame_mode.h"
#include "sampler/sampler.h"
#include "ui/present/view.h"

struct option_value {
    int option; // Its key in the table.
    const char *text;
    struct error *error;
};

// Sets the error "OPTION takes ..., not 'TEXT'", and returns false.
bool option_reject_value(struct option_value value, const char *format, ...) PRINTF_LIKE(2, 3);

bool option_parse_count(struct option_value value, uint64_t minimum, uint64_t maximum,
                        uint64_t *count);
bool option_parse_percent(struct option_value value, double *percent);
bool option_parse_duration(struct option_value value, nanos minimum,
                           nanos *time); // Seconds, or with ms, s, m or h.
bool option_parse_size(struct option_value value, size_t minimum,
                       size_t *bytes); // Bytes, or with K, M, G or T.
bool option_parse_choice(struct option_value value, const char *first, const char *second,
                         bool *is_second);
bool option_parse_frame_mode(struct option_value value, enum frame_mode *mode);
bool option_parse_frequency(struct option_value value, uint32_t *frequency);
bool option_parse_ring_pages(struct option_value value, size_t *pages);
bool option_parse_scale(struct option_value value, struct column_options *columns);
bool option_parse_widths(struct option_value value, uint16_t widths[COLUMNS_MAX]);
bool option_parse_call_graph(struct option_value value, struct sampling_options *sampling,
                             struct view *view);
