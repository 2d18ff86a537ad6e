// An annotation as rows of text, for the screen and the report alike.
#pragma once

#include "agg/query/annotate/annotation.h"
#include "ui/present/line.h"
#include "ui/present/metric.h"

enum listing_unit { LISTING_PERCENT, LISTING_PERIOD, LISTING_SAMPLES, LISTING_TIME, LISTING_UNITS };

struct listing_options {
    bool source, line_numbers, jump_counts, addresses;
    enum listing_unit unit;
};

struct listing_row {
    uint32_t item;
    bool is_source;    // The source line that comes before the item.
    bool has_position; // The item starts a line whose text cannot be had: its place goes beside it.
};

// A selected jump, by rows. `partner` is the fused instruction's, or else the jump's own.
struct listing_arrow {
    size_t jump, partner, target;
};

constexpr struct listing_arrow LISTING_NO_ARROW = {SIZE_MAX, SIZE_MAX, SIZE_MAX};

// The zero value is empty. It is void once the annotation is updated, until it is laid out again.
struct listing_layout {
    const struct annotation *annotation;
    const struct profile_summary *summary;
    struct metric metric;
    struct listing_options options;
    struct listing_row *rows; // Both are stb_ds arrays.
    uint32_t *row_of_item;
    int weight_width, address_width, label_width;
};

void listing_lay_out(struct listing_layout *listing, const struct annotation *annotation,
                     const struct profile *profile, struct listing_options options);
void listing_deinit(struct listing_layout *listing);

// LISTING_NO_ARROW unless the row is a jump within the function.
struct listing_arrow listing_get_arrow(const struct listing_layout *listing, size_t row);

// These add to `line`.
void listing_add_title(const struct listing_layout *listing, struct line_buffer *line, int width);
void listing_add_heading(const struct listing_layout *listing, struct line_buffer *line);
void listing_add_row(const struct listing_layout *listing, size_t row, struct listing_arrow arrow,
                     struct line_buffer *line);
void listing_add_instruction(const struct annotation *annotation,
                             const struct annotation_item *item, struct line_buffer *line);

char *listing_text_of(const struct line_buffer *line); // To free.

// Whether the row's instruction or source has `text` in it, in any case and however spaced.
bool listing_row_has(const struct listing_layout *listing, size_t row, const char *text);

// What to tell the reader about code that cannot be shown, to free; or nullptr.
char *listing_format_unavailable_reason(const struct annotation *annotation);

void listing_print(const struct listing_layout *listing, struct listing_arrow arrow,
                   enum charset charset, FILE *stream);
