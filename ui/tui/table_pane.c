// The list of functions, with their call chains.
#include "base/text.h"
#include "ui/present/layout.h"
#include "ui/present/printout.h"
#include "ui/tui/menus.h"
#include "ui/tui/outline.h"
#include "ui/tui/screen.h"
#include "ui/tui/zooming.h"

enum { MARGIN = 2, HEADING_NEEDS_HEIGHT = 5 };

struct table_pane {
    struct pane pane;
    struct outline outline;
    struct layout_state layout;
    event_index event; // These three are as at the last refresh.
    bool was_past;
    size_t zoom_depth;
    size_t search_zoom_depth; // When the search was typed: going back undoes the later of the two.
};

static void forget_widths(struct table_pane *self)
{
    self->layout = (struct layout_state){.margin = MARGIN};
}

static void refresh(struct pane *pane, struct screen *screen)
{
    struct table_pane *self = (struct table_pane *)pane;
    const struct view *view = &screen->view;
    if (self->zoom_depth != view->scope.zoom.depth || self->event != view->scope.event)
        forget_widths(self);
    // A row of the past may by now be at the very end, far from all that is hot.
    bool is_past = history_is_past(&screen->history);
    self->outline.is_anchored &= is_past || !self->was_past;
    self->was_past = is_past;
    self->event = view->scope.event;
    self->zoom_depth = view->scope.zoom.depth;
    layout_update(&self->layout, screen->result.table, view);
    outline_set(&self->outline, screen->result.table, view);
}

static void draw_line(struct table_pane *self, struct canvas *canvas, size_t index)
{
    struct list_widget *list = &self->outline.list;
    struct outline_line shown = outline_line(&self->outline, index);
    AUTO_LINE struct line_buffer line = {0};
    line_add(&line, shown.chain ? STYLE_ACCENT : STYLE_FAINT, (char[]){shown.fold, 0});
    if (shown.chain) {
        int indent = layout_chain_indent(&self->layout, shown.row);
        line_pad(&line, STYLE_PLAIN, indent);
        line_add_chain(&line, shown.tree, shown.chain, list->shift + list->area.width);
        list->widest =
            MAX(list->widest, indent + chain_get_preferred_width(shown.tree, shown.chain));
    } else {
        layout_add_row(&self->layout, shown.row, &line);
    }
    list_draw_row(list, canvas, index, &line);
}

static const char *reason_for_no_rows(const struct screen *screen)
{
    const struct profile_summary *summary = &screen->result.profile->summary;
    if (summary->sums[0].samples > 0 || summary->sums[0].period > 0)
        return *screen->view.ranking.search ? "No row matches the filter."
                                            : "No row reaches the limit.";
    if (summary->sums[0].all_period > 0)
        return "No samples end in this zoom. x keeps the stacks that pass through a function.";
    return summary->run->has_ended || history_is_past(&screen->history) ? "No samples."
                                                                        : "No samples yet.";
}

static void draw_heading(struct table_pane *self, struct canvas *canvas, struct canvas_area area)
{
    AUTO_LINE struct line_buffer line = {0};
    layout_add_heading(&self->layout, &line);
    int end = self->outline.list.shift + area.width;
    if (layout_hides_columns(&self->layout) && line_width(&line) < end) {
        line_pad(&line, STYLE_PLAIN, end - 1);
        line_add(&line, STYLE_KEY, "›");
    }
    canvas_put(canvas, area, &line, self->outline.list.shift);
}

// Scrolling sideways lays the columns out for a wider screen, so more come in and names grow.
static void draw(struct pane *pane, struct screen *screen, struct canvas *canvas,
                 struct canvas_area area)
{
    struct table_pane *self = (struct table_pane *)pane;
    struct list_widget *list = &self->outline.list;
    struct canvas_area heading = area_take_top(&area, area.height >= HEADING_NEEDS_HEIGHT);
    outline_lay_out(&self->outline, area);
    for (size_t index = list->top; index < list_end(list); index++)
        layout_measure(&self->layout, outline_line(&self->outline, index).row);
    layout_fit(&self->layout, list->shift + area.width);
    list->widest = layout_get_preferred_width(&self->layout);

    draw_heading(self, canvas, heading);
    for (size_t index = list->top; index < list_end(list); index++)
        draw_line(self, canvas, index);
    if (!list->count) {
        AUTO_LINE struct line_buffer line = {0};
        line_addf(&line, STYLE_FAINT, "  %s", reason_for_no_rows(screen));
        canvas_put(canvas, area, &line, 0);
    }
}

static void searched(struct pane *pane, struct screen *screen)
{
    struct table_pane *self = (struct table_pane *)pane;
    TEXT_COPY(screen->view.ranking.search, pane->search);
    self->search_zoom_depth = screen->view.scope.zoom.depth;
    if (*pane->search)
        self->outline.is_anchored = false;
    forget_widths(self);
}

static bool clear_search(struct table_pane *self, struct screen *screen)
{
    if (!*self->pane.search || screen->view.scope.zoom.depth > self->search_zoom_depth)
        return false;
    outline_anchor(&self->outline);
    self->pane.search[0] = 0;
    searched(&self->pane, screen);
    return true;
}

static void explain_empty_chains(struct table_pane *self, struct screen *screen,
                                 size_t count_before)
{
    const struct list_widget *list = &self->outline.list;
    struct outline_line line = outline_line(&self->outline, list->cursor);
    if (list->count == count_before && !line.chain && line.fold == '-')
        screen_show_message(screen, screen->view.direction == CALL_DIRECTION_CALLERS
                                        ? "No callers. v shows callees."
                                        : "No callees. v shows callers.");
}

static bool act(struct pane *pane, struct screen *screen, enum action action)
{
    struct table_pane *self = (struct table_pane *)pane;
    struct view *view = &screen->view;
    if (action == ACTION_TOGGLE && !self->outline.has_chains && !view->ranking.hierarchy) {
        menu_open_selection(screen);
        return true;
    }
    size_t count = self->outline.list.count;
    if (outline_act(&self->outline, action)) {
        if (action == ACTION_TOGGLE)
            explain_empty_chains(self, screen, count);
        return true;
    }
    switch (action) {
    case ACTION_BACK:
        return clear_search(self, screen);
    case ACTION_FILTER:
        screen_search(screen, "filter:");
        return true;
    case ACTION_REGROUP:
    case ACTION_ORDER:
        self->outline.is_anchored = false;
        (action == ACTION_REGROUP ? menu_open_groupings : menu_open_orders)(screen);
        return true;
    case ACTION_DIRECTION:
        view->direction = view->direction == CALL_DIRECTION_CALLERS ? CALL_DIRECTION_CALLEES
                                                                    : CALL_DIRECTION_CALLERS;
        screen_show_message(screen, "Call chains show %s.",
                            view->direction == CALL_DIRECTION_CALLERS ? "callers" : "callees");
        return true;
    case ACTION_HIERARCHY:
        view->ranking.hierarchy ^= true;
        self->outline.is_anchored = false;
        folds_reset(&self->outline.folds, FOLD_CLOSED);
        forget_widths(self);
        return true;
    default:
        return false;
    }
}

static void click(struct pane *pane, struct screen *screen, int x, int y)
{
    struct table_pane *self = (struct table_pane *)pane;
    const struct list_widget *list = &self->outline.list;
    if (outline_click(&self->outline, x, y) || y != list->area.y - 1)
        return;
    for (size_t i = 0; i < self->layout.count; i++) {
        const struct layout_column *column = &self->layout.columns[i];
        if (x + list->shift >= column->x && x + list->shift < column->x + column->width)
            menu_order_by(screen, column->column);
    }
}

// Whatever is done with the row, it is the one to come back to.
static struct pane_selection selection(struct pane *pane, struct screen *screen)
{
    struct table_pane *self = (struct table_pane *)pane;
    if (!self->outline.list.count)
        return (struct pane_selection){0};
    outline_anchor(&self->outline);
    struct outline_line line = outline_line(&self->outline, self->outline.list.cursor);
    const struct function *function =
        line.chain ? call_tree_get_function(line.tree, line.chain->node) : line.row->function;
    return (struct pane_selection){function, screen->result.table, line.row, nullptr};
}

static void print(struct pane *pane, struct screen *screen, FILE *stream)
{
    struct table_pane *self = (struct table_pane *)pane;
    AUTO_ARRAY struct printout_row *rows = nullptr;
    for (size_t i = 0; i < self->outline.row_count; i++) {
        struct outline_row row = outline_row(&self->outline, i);
        arrput(rows, ((struct printout_row){row.index, row.fold != FOLD_CLOSED}));
    }
    printout_write(stream, screen->result.table, &screen->view, rows, screen->charset);
}

static void destroy(struct pane *pane)
{
    struct table_pane *self = (struct table_pane *)pane;
    outline_deinit(&self->outline);
    free(self);
}

struct pane *table_pane_create(struct screen *screen)
{
    static const enum action hints[] = {
        ACTION_MENU,      ACTION_TOGGLE,  ACTION_ANNOTATE, ACTION_FLAME,
        ACTION_FILTER,    ACTION_REGROUP, ACTION_EARLIER,  ACTION_ORDER,
        ACTION_DIRECTION, ACTION_HOLD,    ACTION_BASELINE, ACTION_NONE,
    };
    static const struct pane_ops ops = {refresh,   draw,     act,   click,
                                        selection, searched, print, destroy};
    struct table_pane *self = ALLOC(struct table_pane);
    self->pane = (struct pane){&ops, ACTION_GROUP_TABLE, hints, .needs_table = true};
    TEXT_COPY(self->pane.search, screen->view.ranking.search);
    forget_widths(self);
    return &self->pane;
}
