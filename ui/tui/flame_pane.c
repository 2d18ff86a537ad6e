// The flame graph as a pane: its tree, its drawing, its search and its keys.
#include "agg/query/call_tree/flame.h"
#include "base/sort.h"
#include "ui/present/flame_colors.h"
#include "ui/present/format.h"
#include "ui/present/metric.h"
#include "ui/present/names.h"
#include "ui/tui/flame_graph.h"
#include "ui/tui/screen.h"

#include <math.h>

enum {
    FINEST_PART = 2048, // Of the width: less than half a cell on any terminal.
    CONTEXT_ROWS = 2,   // Visible around the cursor.
    NAVY = 19,
    WHITE = 231,
};

struct flame_pane {
    struct pane pane;
    struct flame_graph graph;
    enum call_direction direction;
    identity pending_function; // A function to put the cursor on at the next refresh, or 0.
    identity built_for_zoom;   // The zoom that the tree has detail for.
    bool expands_to_matches;   // The tree includes the matches while all are too thin to see.
    double matched_period;
    double largest_change;
    struct canvas_area frames; // As last drawn.
    int top;                   // The depth of its first row.
};

static bool is_match(const struct flame_pane *self, call_index node)
{
    return self->pane.search[0] && node &&
           strcasestr(self->graph.tree.details[node].name, self->pane.search);
}

static double get_percent(const struct flame_pane *self, double period)
{
    double total = self->graph.tree.nodes->total;
    return total > 0 ? 100 * period / total : 0;
}

static call_index heaviest_call_of(const struct call_tree *tree, identity function)
{
    call_index heaviest = 0;
    for (call_index at = 1; at < tree->count; at++) {
        const struct function *called = call_tree_get_function(tree, at);
        if (called && called->id == function &&
            tree->nodes[at].total > (heaviest ? tree->nodes[heaviest].total : 0))
            heaviest = at;
    }
    return heaviest;
}

static identity zoom_id(const struct flame_graph *graph)
{
    return graph->zoom ? graph->path_ids[graph->zoom] : 0;
}

static void build_tree(struct flame_pane *self, struct screen *screen)
{
    struct flame_graph *graph = &self->graph;
    double share = graph->zoom ? get_percent(self, flame_graph_get_zoomed_total(graph)) / 100 : 1;
    struct flame_focus focus = {graph->path_ids, arrlenu(graph->path_ids), graph->zoom,
                                share / FINEST_PART,
                                self->expands_to_matches ? self->pane.search : nullptr};
    self->built_for_zoom = zoom_id(graph);
    flame_graph_set_tree(graph,
                         flame_tree_build(screen->result.commands, screen->result.baseline_commands,
                                          self->direction, &focus));
    self->largest_change = flame_largest_change(&graph->tree);
}

// The tree holds only what can be seen, so it follows the zoom and the cursor.
static void rebuild_if_needed(struct flame_pane *self, struct screen *screen)
{
    if (self->graph.tree.nodes[flame_graph_get_selected(&self->graph)].is_collapsed ||
        zoom_id(&self->graph) != self->built_for_zoom)
        build_tree(self, screen);
}

// Stops at the last frame that is wide enough to read, lest the view scroll to a lone sliver.
// Moving down leads on from there.
static void select_readable_ancestor(struct flame_pane *self, call_index node)
{
    enum { LEGIBLE_PERCENT = 5 };
    struct flame_graph *graph = &self->graph;
    flame_graph_select(graph, node);
    while (graph->cursor &&
           get_percent(self, graph->tree.nodes[flame_graph_get_selected(graph)].total) <
               LEGIBLE_PERCENT)
        flame_graph_move_rows(graph, -1);
}

static void sum_matches(struct flame_pane *self, struct screen *screen)
{
    const char *search = self->pane.search;
    self->matched_period = *search ? flame_sum_matches(screen->result.commands, search) : 0;
}

static void refresh(struct pane *pane, struct screen *screen)
{
    struct flame_pane *self = (struct flame_pane *)pane;
    build_tree(self, screen);
    sum_matches(self, screen);
    if (self->pending_function)
        select_readable_ancestor(self, heaviest_call_of(&self->graph.tree, self->pending_function));
    self->pending_function = 0;
    rebuild_if_needed(self, screen);
}

// Never "-0.0". NAN without a baseline.
static double get_change(const struct call_tree *tree, call_index node)
{
    return fabs(tree->details[node].change) < 0.05 ? 0 : tree->details[node].change;
}

static struct style style_of(const struct flame_pane *self, call_index node, bool has_color)
{
    bool matches = is_match(self, node);
    bool is_selected = node == flame_graph_get_selected(&self->graph);
    if (!has_color)
        return (struct style){.bold = matches || is_selected, .reverse = is_selected};
    // Plain reverse video would be lost among grey frames.
    if (is_selected)
        return (struct style){NAVY, WHITE, .bold = true, .reverse = true, .underline = matches};
    style_color background =
        matches ? FLAME_MATCH_COLOR : flame_color(&self->graph.tree, node, self->largest_change);
    return (struct style){
        .foreground = STYLE_COLOR_BLACK, .background = background, .underline = matches};
}

// A bar marks where each frame starts. Without colour, a rule shows its width and any match.
static void add_frame(struct line_buffer *line, const struct flame_pane *self, struct flame_box box,
                      bool has_color)
{
    const struct call_tree *tree = &self->graph.tree;
    call_index node = box.node;
    struct style style = style_of(self, node, has_color);
    bool is_starred = !has_color && is_match(self, node);
    line_add(line, style, is_starred ? "*" : has_color ? "▏" : "│");
    if (box.width > 3)
        line_add_name(line, style, tree->details[node].name, box.width - 1);

    double change = get_change(tree, node), percent = get_percent(self, tree->nodes[node].total);
    struct formatted_value figure =
        isfinite(change) ? format_value(" %+.1f", change) : format_value(" %.0f%%", percent);
    if (box.width > 3 && line_width(line) + text_width(figure.text) <= box.width)
        line_add(line, style, figure.text);
    if (box.width > 3 && line_width(line) < box.width)
        line_add(line, style, " ");
    while (line_width(line) < box.width)
        line_add(line, style, has_color ? " " : is_starred ? "*" : "─");
}

static int count_rows(const struct flame_graph *graph, struct flame_box *boxes)
{
    uint32_t rows = 0;
    for (size_t i = 0; i < arrlenu(boxes); i++)
        rows = MAX(rows, graph->tree.nodes[boxes[i].node].depth + 1U);
    return (int)rows;
}

static void scroll_to_cursor(struct flame_pane *self, int rows)
{
    int cursor = (int)self->graph.cursor, height = self->frames.height;
    int context = MIN(CONTEXT_ROWS, (height - 1) / 2);
    self->top = MIN(MAX(self->top, cursor + context + 1 - height), cursor - context);
    self->top = MAX(MIN(self->top, rows - height), 0);
}

// Returns the number of rows that the whole graph has.
static int draw_frames(struct flame_pane *self, struct canvas *canvas, bool has_color)
{
    AUTO_ARRAY struct flame_box *boxes = flame_graph_boxes(&self->graph);
    int rows = count_rows(&self->graph, boxes);
    scroll_to_cursor(self, rows);
    for (size_t i = 0; i < arrlenu(boxes); i++) {
        int y = (int)self->graph.tree.nodes[boxes[i].node].depth - self->top;
        if (y < 0 || y >= self->frames.height)
            continue;
        AUTO_LINE struct line_buffer line = {0};
        add_frame(&line, self, boxes[i], has_color);
        struct canvas_area box_area = {self->frames.x + boxes[i].x, self->frames.y + y,
                                       boxes[i].width, 1};
        canvas_put(canvas, box_area, &line, 0);
    }
    return rows;
}

static void add_title(struct line_buffer *line, const struct flame_pane *self, int rows)
{
    line_add(line, STYLE_STRONG,
             self->direction == CALL_DIRECTION_CALLEES ? "Flame graph" : "Inverted flame graph");
    if (self->pane.search[0]) {
        line_addf(line, STYLE_KEY, "  matched %.1f%%", get_percent(self, self->matched_period));
        line_addf(line, STYLE_PLAIN, " by '%s'", self->pane.search);
    }
    if (self->graph.zoom)
        line_addf(line, STYLE_ACCENT, "  width %.1f%%",
                  get_percent(self, flame_graph_get_zoomed_total(&self->graph)));
    if (!rows)
        line_add(line, STYLE_FAINT, "  no samples");
    else if (rows > self->frames.height)
        line_addf(line, STYLE_FAINT, "  rows %d-%d of %d", self->top + 1,
                  self->top + self->frames.height, rows);
}

static void add_selection(struct line_buffer *line, const struct flame_pane *self,
                          const struct profile *profile, int width)
{
    const struct call_tree *tree = &self->graph.tree;
    call_index node = flame_graph_get_selected(&self->graph);
    const struct function *function = call_tree_get_function(tree, node);
    struct metric metric = metric_describe(profile);
    double time_percent = tree->nodes[node].total * metric.time_percent_per_period;
    AUTO_LINE struct line_buffer figures = {0};
    line_addf(&figures, STYLE_PLAIN, "  %.1f%%", get_percent(self, tree->nodes[node].total));
    if (self->direction == CALL_DIRECTION_CALLEES && function)
        line_addf(&figures, STYLE_PLAIN, "  self %.1f%%",
                  get_percent(self, tree->nodes[node].self));
    if (isfinite(time_percent))
        line_addf(&figures, STYLE_PLAIN, "  %s %.1f%%", metric.time_label, time_percent);
    if (isfinite(get_change(tree, node)))
        line_addf(&figures, STYLE_PLAIN, "  change %+.1f", get_change(tree, node));

    line_add_name(line, STYLE_STRONG, tree->details[node].name,
                  MAX(width - line_width(&figures), width / 2));
    line_add_line(line, &figures);
    if (function)
        line_addf(line, STYLE_FAINT, "  %s", function->dso);
}

static void draw(struct pane *pane, struct screen *screen, struct canvas *canvas,
                 struct canvas_area area)
{
    struct flame_pane *self = (struct flame_pane *)pane;
    rebuild_if_needed(self, screen);
    struct canvas_area title_area = area_take_top(&area, area.height > 4);
    struct canvas_area selection_area = area_take_bottom(&area, area.height > 1);
    self->frames = area;
    self->graph.width = area.width;
    int rows = draw_frames(self, canvas, screen->has_color);

    AUTO_LINE struct line_buffer title = {0};
    AUTO_LINE struct line_buffer selection = {0};
    add_title(&title, self, rows);
    if (rows)
        add_selection(&selection, self, screen->result.profile, area.width);
    canvas_put(canvas, title_area, &title, 0);
    canvas_put(canvas, selection_area, &selection, 0);
}

// All rows, in the form that needs no colour.
static void print(struct pane *pane, struct screen *screen, FILE *stream)
{
    struct flame_pane copy = *(struct flame_pane *)pane;
    AUTO_ARRAY struct flame_box *boxes = flame_graph_boxes(&copy.graph);
    copy.frames = (struct canvas_area){0, 0, copy.graph.width, count_rows(&copy.graph, boxes)};
    struct canvas canvas = {0};
    canvas_reset(&canvas, copy.frames.width, copy.frames.height);
    AUTO_LINE struct line_buffer line = {0};
    add_title(&line, &copy, draw_frames(&copy, &canvas, false));
    line_flush(&line, screen->charset, stream);
    canvas_print(&canvas, screen->charset, stream);
    canvas_deinit(&canvas);
}

static void toggle_zoom(struct flame_pane *self)
{
    struct flame_graph *graph = &self->graph;
    graph->zoom = graph->zoom == graph->cursor ? 0 : graph->cursor;
    self->top = (int)graph->zoom - CONTEXT_ROWS;
}

static void invert(struct flame_pane *self, struct screen *screen)
{
    const struct function *function =
        call_tree_get_function(&self->graph.tree, flame_graph_get_selected(&self->graph));
    self->pending_function = function ? function->id : 0;
    self->direction =
        self->direction == CALL_DIRECTION_CALLEES ? CALL_DIRECTION_CALLERS : CALL_DIRECTION_CALLEES;
    self->top = 0;
    flame_graph_select(&self->graph, 0);
    refresh(&self->pane, screen);
}

static void searched(struct pane *pane, struct screen *screen)
{
    struct flame_pane *self = (struct flame_pane *)pane;
    self->expands_to_matches = false;
    sum_matches(self, screen);
}

// The matches that have no match above them, as an stb_ds array, by descending period.
static struct sort_item *find_matches(const struct flame_pane *self)
{
    const struct call_tree_node *nodes = self->graph.tree.nodes;
    struct sort_item *matches = nullptr;
    for (call_index node = 1; node < self->graph.tree.count; node++) {
        if (!is_match(self, node))
            continue;
        if (nodes[node].total > 0)
            arrput(matches,
                   ((struct sort_item){sort_get_descending_key((float)nodes[node].total), node}));
        node = nodes[node].end - 1;
    }
    sort_by_key(matches, arrlenu(matches));
    return matches;
}

static void go_to_next_match(struct flame_pane *self, struct screen *screen)
{
    AUTO_ARRAY struct sort_item *matches = find_matches(self);
    if (!matches && self->matched_period > 0) {
        self->expands_to_matches = true;
        build_tree(self, screen);
        matches = find_matches(self);
    }
    size_t count = arrlenu(matches), next = 0;
    for (size_t i = 0; i < count; i++)
        if (matches[i].index == flame_graph_get_selected(&self->graph))
            next = (i + 1) % count;
    if (count)
        flame_graph_reveal(&self->graph, matches[next].index);
    else if (self->pane.search[0])
        screen_show_message(screen, "No frame has '%s'", self->pane.search);
    else
        screen_search(screen, "Search");
}

static bool go_back(struct flame_pane *self, struct screen *screen)
{
    if (self->graph.zoom) {
        self->graph.zoom = self->top = 0;
    } else if (self->pane.search[0]) {
        self->pane.search[0] = 0;
        searched(&self->pane, screen);
    } else {
        return false;
    }
    return true;
}

static bool move(struct flame_pane *self, enum action action)
{
    int rows = action_get_row_delta(action, MAX(self->frames.height - 1, 1));
    if (rows)
        flame_graph_move_rows(&self->graph, rows);
    return rows;
}

static bool act(struct pane *pane, struct screen *screen, enum action action)
{
    struct flame_pane *self = (struct flame_pane *)pane;
    switch (action) {
    case ACTION_FLAME_LEFT:
    case ACTION_FLAME_RIGHT:
        flame_graph_move_across(&self->graph, action == ACTION_FLAME_RIGHT);
        return true;
    case ACTION_FLAME_ZOOM:
        toggle_zoom(self);
        return true;
    case ACTION_FLAME_INVERT:
        invert(self, screen);
        return true;
    case ACTION_FLAME_SEARCH:
        screen_search(screen, "Search");
        return true;
    case ACTION_FLAME_NEXT_MATCH:
        go_to_next_match(self, screen);
        return true;
    case ACTION_BACK:
        return go_back(self, screen);
    default:
        return move(self, action);
    }
}

// A click selects a frame, and a second one zooms.
static void click(struct pane *pane, struct screen *, int x, int y)
{
    struct flame_pane *self = (struct flame_pane *)pane;
    if (!area_contains(self->frames, x, y))
        return;
    AUTO_ARRAY struct flame_box *boxes = flame_graph_boxes(&self->graph);
    x -= self->frames.x;
    y += self->top - self->frames.y;
    for (size_t i = arrlenu(boxes); i--;) {
        const struct call_tree_node *node = &self->graph.tree.nodes[boxes[i].node];
        if ((int)node->depth != y || x < boxes[i].x || x >= boxes[i].x + boxes[i].width)
            continue;
        if (boxes[i].node == flame_graph_get_selected(&self->graph))
            toggle_zoom(self);
        else
            flame_graph_select(&self->graph, boxes[i].node);
        return;
    }
}

static struct pane_selection selection(struct pane *pane, struct screen *)
{
    const struct flame_graph *graph = &((struct flame_pane *)pane)->graph;
    struct pane_selection selection = {
        .function = call_tree_get_function(&graph->tree, flame_graph_get_selected(graph))};
    for (uint32_t depth = 1; depth <= graph->cursor; depth++)
        if (!call_tree_get_function(&graph->tree, graph->path[depth]))
            selection.command = graph->tree.details[graph->path[depth]].name;
    return selection;
}

static void destroy(struct pane *pane)
{
    struct flame_pane *self = (struct flame_pane *)pane;
    flame_graph_deinit(&self->graph);
    free(self);
}

struct pane *flame_pane_create(identity function)
{
    static const enum action hints[] = {
        ACTION_BACK,         ACTION_FLAME_ZOOM, ACTION_FLAME_SEARCH, ACTION_FLAME_NEXT_MATCH,
        ACTION_FLAME_INVERT, ACTION_ANNOTATE,   ACTION_NONE,
    };
    static const struct pane_ops ops = {refresh,   draw,     act,   click,
                                        selection, searched, print, destroy};
    struct flame_pane *self = ALLOC(struct flame_pane);
    self->pane = (struct pane){&ops, ACTION_GROUP_FLAME, hints, .needs_command_trees = true};
    self->direction = CALL_DIRECTION_CALLEES;
    self->pending_function = function;
    return &self->pane;
}
