// A table as the lines of a list: the rows that are not folded away, and their call chains.
// Chains are worked out only near the cursor, so that expanding everything costs no more than
// expanding a screenful. Further off, a row counts as one line.
#pragma once

#include "ui/present/chains.h"
#include "ui/present/view.h"
#include "ui/tui/list.h"

struct outline_row {
    const struct table_row *row;
    enum fold fold;
    size_t index; // In the table.
};

// The zero value is empty.
struct outline {
    const struct table *table; // Not its own.
    enum call_direction direction;
    bool has_chains;
    size_t row_limit;
    struct folds folds;
    struct list_widget list;

    size_t row_count;                     // Of those that are not folded away.
    struct outline_row *rows;             // stb_ds array of them, in a hierarchy only.
    struct row_tree *trees;               // stb_ds array. Folding keeps them.
    struct outline_expansion *expansions; // stb_ds array, in the order of the rows.

    // The cursor, by identity. Until it is anchored, it stays on the first line.
    bool is_anchored;
    identity row_id, node_id;
    size_t row; // Where that was last found, for when it has gone.
};

struct outline_line {
    const struct table_row *row;
    size_t row_index;             // Below outline.row_count.
    const struct call_tree *tree; // These two are nullptr on the row's own line.
    const struct chain_line *chain;
    char fold; // '+', '-' or ' '.
};

void outline_deinit(struct outline *outline);
void outline_set(struct outline *outline, const struct table *table, const struct view *view);
void outline_lay_out(struct outline *outline, struct canvas_area area);
struct outline_line outline_line(const struct outline *outline, size_t line); // Below list.count.

void outline_anchor(struct outline *outline); // To the line that the cursor is on.

// Moving and folding. False for other actions, and for a click beside the lines.
bool outline_act(struct outline *outline, enum action action);
bool outline_click(struct outline *outline, int x, int y);

struct outline_row outline_row(const struct outline *outline, size_t index); // Below row_count.
