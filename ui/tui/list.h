// The one list widget: a cursor and scrolling over rows that its owner keeps and draws.
// The zero value is an empty list.
//
//     list_lay_out(list, area);
//     for (size_t row = list->top; row < list_end(list); row++)
//         list_draw_row(list, canvas, row, &line_of_that_row);
#pragma once

#include "ui/tui/actions.h"
#include "ui/tui/canvas.h"

struct list_widget {
    size_t count;
    size_t cursor; // Below `count`, or 0.
    size_t top;
    int shift;               // Cells scrolled sideways.
    int widest;              // Of the rows drawn since list_lay_out.
    struct canvas_area area; // Where it was last laid out.
    bool no_cursor;          // For text to read: keys scroll it.
};

// The rows have changed, and the cursor's row is now at `cursor`. The cursor keeps its height on
// the screen where it can, unless the list is at its top and the row is still in sight.
void list_set(struct list_widget *list, size_t count, size_t cursor);

// Moves the cursor. A row that is out of sight comes to the middle.
void list_jump(struct list_widget *list, size_t row);

// Both are false for what is not the list's: an action outside ACTION_GROUP_MOVING, a click beside
// it.
bool list_act(struct list_widget *list, enum action action);
bool list_click(struct list_widget *list, int x, int y);

void list_lay_out(struct list_widget *list, struct canvas_area area);
size_t list_end(const struct list_widget *list); // After the last row in sight.
void list_draw_row(struct list_widget *list, struct canvas *canvas, size_t row,
                   const struct line_buffer *line);
