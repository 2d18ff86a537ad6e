#include "ui/tui/flame_graph.h"

#include <math.h>

enum { READABLE_CELLS = 8 };

static void extend_path(struct flame_graph *graph, call_index node)
{
    arrput(graph->path, node);
    arrput(graph->path_ids, graph->tree.details[node].id);
}

static call_index child_with_id(const struct call_tree *tree, call_index parent, identity id)
{
    call_index child = call_tree_get_first_child(tree, parent);
    while (child && !(tree->details[child].id == id && tree->nodes[child].total > 0))
        child = call_tree_get_next_sibling(tree, child);
    return child;
}

void flame_graph_set_tree(struct flame_graph *graph, struct call_tree tree)
{
    AUTO_ARRAY identity *old_ids = graph->path_ids;
    call_tree_deinit(&graph->tree);
    graph->tree = tree;
    graph->path_ids = nullptr;
    arrclear(graph->path);
    call_index node = 0;
    do {
        extend_path(graph, node);
        size_t depth = arrlenu(graph->path);
        node = depth < arrlenu(old_ids) ? child_with_id(&graph->tree, node, old_ids[depth]) : 0;
    } while (node);
    graph->cursor = MIN(graph->cursor, arrlenu(graph->path) - 1);
    graph->zoom = MIN(graph->zoom, graph->cursor);
}

void flame_graph_deinit(struct flame_graph *graph)
{
    call_tree_deinit(&graph->tree);
    arrfree(graph->path);
    arrfree(graph->path_ids);
}

static double cells_per_period(const struct flame_graph *graph)
{
    return graph->width / flame_graph_get_zoomed_total(graph);
}

struct flame_layout {
    const struct flame_graph *graph;
    double scale;
    struct flame_box *boxes, *on_path;
};

// A cell belongs to the frame that covers its middle, so widths stay true on average. What is under
// a frame that has its cell only by that luck is left out, or it would hang there as a long streak.
static void lay_out(struct flame_layout *layout, call_index at, double left)
{
    const struct flame_graph *graph = layout->graph;
    const struct call_tree_node *nodes = graph->tree.nodes;
    double cells = nodes[at].total * layout->scale;
    int x = (int)lround(left), width = (int)lround(left + cells) - x;
    bool is_on_path = nodes[at].depth <= graph->cursor && graph->path[nodes[at].depth] == at;
    if (width > 0)
        arrput(layout->boxes, ((struct flame_box){at, x, width}));
    else if (is_on_path)
        arrput(layout->on_path, ((struct flame_box){at, MIN(x, graph->width - 1), 1}));
    if (!is_on_path && (width <= 0 || cells < 0.5))
        return;
    for (call_index child = at + 1; child < nodes[at].end; child = nodes[child].end) {
        lay_out(layout, child, left);
        left += nodes[child].total * layout->scale;
    }
}

struct flame_box *flame_graph_boxes(const struct flame_graph *graph)
{
    struct flame_layout layout = {.graph = graph, .scale = cells_per_period(graph)};
    if (!isfinite(layout.scale) || graph->width <= 0)
        return nullptr;
    for (uint32_t depth = 0; depth < graph->zoom; depth++)
        arrput(layout.boxes, ((struct flame_box){graph->path[depth], 0, graph->width}));
    lay_out(&layout, graph->path[graph->zoom], 0);
    for (size_t i = 0; i < arrlenu(layout.on_path); i++)
        arrput(layout.boxes, layout.on_path[i]);
    arrfree(layout.on_path);
    return layout.boxes;
}

void flame_graph_select(struct flame_graph *graph, call_index node)
{
    const struct call_tree_node *nodes = graph->tree.nodes;
    uint32_t depth = graph->cursor = nodes[node].depth;
    size_t known = arrlenu(graph->path);
    if (depth >= known || graph->path[depth] != node) {
        arrsetlen(graph->path, depth + 1);
        arrsetlen(graph->path_ids, depth + 1);
    }
    for (; depth >= known || graph->path[depth] != node; depth--, node = nodes[node].parent) {
        graph->path[depth] = node;
        graph->path_ids[depth] = graph->tree.details[node].id;
    }
    graph->zoom = MIN(graph->zoom, depth);
}

void flame_graph_reveal(struct flame_graph *graph, call_index node)
{
    flame_graph_select(graph, node);
    graph->zoom = 0;
    while (graph->zoom < graph->cursor &&
           graph->tree.nodes[node].total * cells_per_period(graph) < READABLE_CELLS)
        graph->zoom++;
}

static call_index heaviest_child(const struct call_tree *tree, call_index parent)
{
    const struct call_tree_node *nodes = tree->nodes;
    call_index heaviest = 0;
    for (call_index child = parent + 1; child < nodes[parent].end; child = nodes[child].end)
        if (nodes[child].total > (heaviest ? nodes[heaviest].total : 0))
            heaviest = child;
    return heaviest;
}

void flame_graph_move_rows(struct flame_graph *graph, int rows)
{
    size_t depth = MAX((int64_t)graph->cursor + rows, 0);
    for (call_index child; depth >= arrlenu(graph->path) &&
                           (child = heaviest_child(&graph->tree, arrlast(graph->path)));)
        extend_path(graph, child);
    flame_graph_select(graph, graph->path[MIN(depth, arrlenu(graph->path) - 1)]);
}

static call_index sibling_beside(const struct call_tree *tree, call_index node, bool to_right)
{
    call_index found = 0;
    call_index at =
        to_right ? call_tree_get_next_sibling(tree, node) : tree->nodes[node].parent + 1;
    for (; at && at != node && !(to_right && found); at = call_tree_get_next_sibling(tree, at))
        if (tree->nodes[at].total > 0)
            found = at;
    return found;
}

static call_index box_beside(const struct flame_graph *graph, bool to_right)
{
    AUTO_ARRAY struct flame_box *boxes = flame_graph_boxes(graph);
    call_index selected = graph->path[graph->cursor], found = 0;
    int x = 0;
    for (size_t i = 0; i < arrlenu(boxes); i++)
        if (boxes[i].node == selected)
            x = boxes[i].x;
    for (size_t i = 0; i < arrlenu(boxes) && !(to_right && found); i++)
        if (graph->tree.nodes[boxes[i].node].depth == graph->cursor && boxes[i].node != selected &&
            to_right == (boxes[i].x >= x))
            found = boxes[i].node;
    return found;
}

void flame_graph_move_across(struct flame_graph *graph, bool to_right)
{
    uint32_t zoom = graph->zoom;
    if (!graph->cursor)
        return;
    call_index next = zoom == graph->cursor
                          ? sibling_beside(&graph->tree, graph->path[zoom], to_right)
                          : box_beside(graph, to_right);
    if (next)
        flame_graph_select(graph, next);
    graph->zoom = zoom;
}
