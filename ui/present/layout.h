// A table's columns set out in a width: the heading and the rows, for the screen and for text.
// Create a layout, measure the rows to show, fit it, and then ask for lines.
#pragma once

#include "ui/present/line.h"
#include "ui/present/view.h"

static inline bool column_is_key(struct column column)
{
    return column.kind == COLUMN_KEY;
}

struct layout_column {
    struct column column;
    int preferred_width;     // By the heading and the rows measured so far.
    double minimum, maximum; // The numbers between them are known to fit.
    int fixed;               // By -w, or 0.
    bool is_zoomed_on;
    bool is_uniform; // A key in which all the rows measured have the one `value`.
    identity value;
    int x, width; // As last fitted. A column that gave way has no width.
};

struct layout_state {
    const struct table *table;
    const struct view *view;
    size_t count;
    struct layout_column columns[COLUMNS_MAX];
    size_t main; // The symbol, or else the last key: it never gives way. In a hierarchy, all keys.
    int margin;  // Cells before the first column, which lines already hold.
    bool is_cramped;
};

// Chooses the columns. If they are those that `layout` had, their widths stay, so that a live table
// holds still. Takes the zero value. `view` outlives the layout.
void layout_update(struct layout_state *layout, const struct table *table, const struct view *view);

void layout_measure(struct layout_state *layout, const struct table_row *row);
void layout_fit(struct layout_state *layout, int width);
int layout_get_preferred_width(const struct layout_state *layout); // In which nothing would be cut.
bool layout_hides_columns(const struct layout_state *layout);

void layout_add_heading(const struct layout_state *layout, struct line_buffer *line);
void layout_add_row(const struct layout_state *layout, const struct table_row *row,
                    struct line_buffer *line);

// Where the call chains under a row start.
int layout_chain_indent(const struct layout_state *layout, const struct table_row *row);
