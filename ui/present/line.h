// One line of styled text, as cells of a terminal: what the screen and text reports are built from.
// The zero value is empty. All text given to it is clean (base/text.h).
#pragma once

#include "base/alloc.h"
#include "ui/present/glyphs.h"
#include "ui/present/style.h"

struct line_cell {
    char text[13]; // A character with its combining marks. Empty for the right half of a wide one.
    struct style style;
};

static inline bool line_cell_equal(const struct line_cell *a, const struct line_cell *b)
{
    return memcmp(a->text, b->text, sizeof a->text) == 0 && style_equal(a->style, b->style);
}

enum { LINE_WIDTH_UNLIMITED = 1 << 28 };

struct line_buffer {
    struct line_cell *cells; // stb_ds array.
};

void line_deinit(struct line_buffer *line);
#define AUTO_LINE __attribute__((cleanup(line_deinit)))

int text_width(const char *text); // In cells.
int line_width(const struct line_buffer *line);

void line_add(struct line_buffer *line, struct style style, const char *text);
void line_addf(struct line_buffer *line, struct style style, const char *format, ...)
    PRINTF_LIKE(3, 4);
void line_add_line(struct line_buffer *line, const struct line_buffer *more);
void line_add_right(struct line_buffer *line, struct style style, const char *text, int width);
void line_pad(struct line_buffer *line, struct style style, int width); // Spaces, up to `width`.
void line_cut(struct line_buffer *line, int width);                     // With an ellipsis.

// Prints the line without styles or trailing spaces, and empties it. Names are always UTF-8.
void line_flush(struct line_buffer *line, enum charset charset, FILE *stream);

// Several lines are an stb_ds array.
void lines_free(struct line_buffer **lines);
#define AUTO_LINES __attribute__((cleanup(lines_free)))

// Adds a copy of `line`, broken at spaces to fit. Parts after the first are indented.
void lines_add_wrapped(struct line_buffer **lines, const struct line_buffer *line, int width,
                       int indent);
void lines_add_text(struct line_buffer **lines, struct style style, const char *text, int width);

// Adds `label`, and then `text` wrapped at column `indent`.
void lines_add_labeled(struct line_buffer **lines, struct style label_style, const char *label,
                       const char *text, int width, int indent);
void lines_add_title(struct line_buffer **lines, const char *title); // After a blank line.
