// A view of the profile: the table, the flame graph or annotate. Panes form a stack, and the top
// one fills the screen between the header and the bottom line.
#pragma once

#include "agg/query/table/order.h"
#include "ui/tui/list.h"

struct screen;
struct pane;

// What the cursor is on, for the zoom keys, the menu and annotate. Until the next refresh.
struct pane_selection {
    const struct function *function; // Or nullptr.
    const struct table *table;       // With `row`, where the pane has rows. Else nullptr.
    const struct table_row *row;
    const char *command; // Without a row, the one that it runs in, if that is known. Else nullptr.
};

struct pane_ops {
    // The profile or the view has changed, and earlier query results are invalid. It comes before
    // any other call.
    void (*refresh)(struct pane *pane, struct screen *screen);

    // The area is blank, and may be as small as 0 by 0.
    void (*draw)(struct pane *pane, struct screen *screen, struct canvas *canvas,
                 struct canvas_area area);

    // Gets each action first. False leaves it to the screen, where ACTION_BACK closes the pane.
    bool (*act)(struct pane *pane, struct screen *screen, enum action action);
    void (*click)(struct pane *pane, struct screen *screen, int x, int y);
    struct pane_selection (*selection)(struct pane *pane, struct screen *screen);

    // After screen_search: `search` has changed. Each key calls it.
    void (*searched)(struct pane *pane, struct screen *screen);

    // For `P`: all of the pane as text.
    void (*print)(struct pane *pane, struct screen *screen, FILE *stream);
    void (*destroy)(struct pane *pane);
};

// The first member of each view's own struct.
struct pane {
    const struct pane_ops *ops;
    enum action_group group;
    const enum action *hints;              // For the bottom line, by priority, up to ACTION_NONE.
    bool needs_table, needs_command_trees; // In the query result.
    size_t zoom_depth; // When it was opened. Going back undoes later zooms before it closes.
    char search[128];
};

struct pane *table_pane_create(struct screen *screen);

// `function` is the identity of the one to start at. For the flame graph it may be 0.
struct pane *flame_pane_create(identity function);
struct pane *annotate_pane_create(identity function);
