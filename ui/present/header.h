// The lines above a profile: what is sampled, how busy it is, what is missing, and the zoom.
#pragma once

#include "agg/query/engine/engine.h"
#include "ui/present/line.h"
#include "ui/present/view.h"

struct header_input {
    const struct view *view;
    const struct query_result *result;
    int width;                          // LINE_WIDTH_UNLIMITED for text.
    bool has_no_rows;                   // So the row filter and the limit do not apply.
    const struct line_buffer *timeline; // nullptr for text. On the screen it may be empty.
    const char *state;                  // "held", or nullptr.
};

struct line_buffer *header_lines(const struct header_input *header); // To free with lines_free.

// As text, with nothing omitted.
void header_print(const struct view *view, const struct query_result *result, bool has_rows,
                  enum charset charset, FILE *stream);

// The process whose waits alone the profile's event has, or 0.
pid_t header_only_pid(const struct profile *profile);

// The rest give clean text, to free.
char *header_event(const struct profile *profile); // "cycles", "off-cpu of pid 4242"

// Its file or its time, and what Change means if not CPU%. nullptr without a baseline.
char *header_baseline(const struct view *view, const struct query_result *result);

// "12:04:01-12:04:11", or the same from the start of the run where the time of day is unknown.
char *header_span(const struct snapshot *snapshot, struct span span);
