// A flame graph with a cursor and a zoom, laid out in cells, with the root in the top row.
// Both keep their places when the tree is replaced. The zero value has no tree yet.
#pragma once

#include "agg/query/call_tree/call_tree.h"

struct flame_box {
    call_index node;
    int x, width;
};

struct flame_graph {
    struct call_tree tree;
    int width;

    // A path from the root, as stb_ds arrays by depth. It goes on past the cursor, so that moving
    // up and down again returns to the same frame.
    call_index *path;
    identity *path_ids;
    uint32_t cursor; // A depth.
    uint32_t zoom;   // The depth of the frame that fills the width. Never below the cursor.
};

void flame_graph_set_tree(struct flame_graph *graph, struct call_tree tree); // Takes it over.
void flame_graph_deinit(struct flame_graph *graph);

static inline call_index flame_graph_get_selected(const struct flame_graph *graph)
{
    return graph->path[graph->cursor];
}

static inline double flame_graph_get_zoomed_total(const struct flame_graph *graph)
{
    return graph->tree.nodes[graph->path[graph->zoom]].total;
}

// An stb_ds array of the frames that get a cell. Each row's run from left to right, except that
// the path to the cursor comes last, with a cell each however narrow.
struct flame_box *flame_graph_boxes(const struct flame_graph *graph);

// Zooms out if the node is outside the zoom.
void flame_graph_select(struct flame_graph *graph, call_index node);

// Selects it, and zooms in as far as it takes to read it.
void flame_graph_reveal(struct flame_graph *graph, call_index node);

// Away from the root by `rows`, or towards it. Beyond the path, it takes the heaviest child.
void flame_graph_move_rows(struct flame_graph *graph, int rows);

// To the next frame in the row. From the zoomed frame, the zoom moves to the next sibling.
void flame_graph_move_across(struct flame_graph *graph, bool to_right);
