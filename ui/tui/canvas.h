// A screenful of cells. All drawing goes here, and is clipped; the terminal only copies the result.
#pragma once

#include "ui/present/line.h"

struct canvas_area {
    int x, y, width, height;
};

struct canvas {
    int width, height;
    struct line_cell *cells; // Row by row.
};

void canvas_reset(struct canvas *canvas, int width, int height); // Blank. Takes the zero value.
void canvas_deinit(struct canvas *canvas);
const struct line_cell *canvas_row(const struct canvas *canvas, int y);

// As line_flush, for each row.
void canvas_print(const struct canvas *canvas, enum charset charset, FILE *stream);

// Copies the line, without its first `skip` cells, into the area's top row.
void canvas_put(struct canvas *canvas, struct canvas_area area, const struct line_buffer *line,
                int skip);

// Copies one line into each row. `lines` has at least `area.height`.
void canvas_put_lines(struct canvas *canvas, struct canvas_area area,
                      const struct line_buffer *lines);

void canvas_clear(struct canvas *canvas, struct canvas_area area);

// Makes what is in the rows of the area faint, to set off what is drawn over it.
void canvas_fade(struct canvas *canvas, struct canvas_area area);

// Row `y` of an area. It is empty if the area has no such row.
struct canvas_area area_row(struct canvas_area area, int y);

// Takes up to `height` rows off the top or the bottom of an area, and returns them.
struct canvas_area area_take_top(struct canvas_area *area, int height);
struct canvas_area area_take_bottom(struct canvas_area *area, int height);
bool area_contains(struct canvas_area area, int x, int y);
