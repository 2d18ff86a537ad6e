// A row's call tree as lines. A branch is a frame with siblings, and the run of frames that follows
// it without a choice: a run stays at one indent, and only branches indent.
#pragma once

#include "agg/query/table/chains.h"
#include "ui/present/line.h"

enum fold { FOLD_CLOSED, FOLD_OPEN, FOLD_ALL_OPEN };

// What the user has expanded, by identity, so that it outlasts refreshes. Zero has all rows closed.
struct folds {
    enum fold of_rows;       // Unless marked.
    struct fold_mark *marks; // stb_ds array.
};

void folds_reset(struct folds *folds, enum fold of_rows); // FOLD_CLOSED leaves nothing to free.

// `branch` is one in the row's call chains, or 0 for the row, whose branches then lose their marks.
void folds_set(struct folds *folds, identity row, identity branch, enum fold fold);
enum fold folds_get(const struct folds *folds, identity row, identity branch, enum fold unmarked);

struct chain_line {
    call_index node;
    call_index branch; // The first node of its run.
    uint32_t level;    // How many branches it is inside, besides its own.
    char fold;         // '+' on the line after which more is hidden, '-' where that is shown, or 0.
    bool is_open;      // Its branch.
    uint32_t left_out; // If not 0, the line stands for so many light branches from `node` on.
};

struct chain_options {
    double min_period; // Lighter branches are summed up in one line.

    // A closed branch shows the start of its run, and no branches. Unless marked, a branch is open
    // if all are, or if it holds nearly all of what leads to it.
    const struct folds *folds;
    identity row;
    bool all_open;
};

// An stb_ds array, in the order of display.
struct chain_line *chain_lines(const struct call_tree *tree, const struct chain_options *options);

// Adds the line from where `line` ends, up to `width` in all. Percentages are of the row.
void line_add_chain(struct line_buffer *line, const struct call_tree *tree,
                    const struct chain_line *chain, int width);

int chain_get_preferred_width(const struct call_tree *tree, const struct chain_line *chain);
