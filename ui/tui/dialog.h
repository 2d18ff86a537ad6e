// A box over the pane: a menu, a prompt's suggestions, or text to read. The zero value is closed.
#pragma once

#include "agg/query/scope.h"
#include "agg/query/table/columns.h"
#include "ui/tui/list.h"

struct screen;

// What a line of a menu stands for. Nothing in it points into a profile, so it outlasts refreshes.
struct dialog_choice {
    // Called after the menu has closed. If it is nullptr, `action` runs.
    void (*pick)(struct screen *screen, const struct dialog_choice *choice);
    enum action action; // Whose key picks it too, or ACTION_NONE.
    struct filter filter;
    struct column column;
    char text[128]; // For a prompt.
};

// For text that follows the profile and the width: it adds the lines before each drawing.
typedef void dialog_filler(struct screen *screen, struct line_buffer **lines, int width);

struct dialog {
    const char *title;         // nullptr while closed.
    struct line_buffer *lines; // stb_ds arrays. A menu has a choice for each line.
    struct dialog_choice *choices;
    struct list_widget list;
    dialog_filler *fill; // nullptr for a menu.
};

void dialog_open_menu(struct dialog *dialog, const char *title);
struct line_buffer *dialog_add(struct dialog *dialog,
                               struct dialog_choice choice); // To fill.
void dialog_open_text(struct dialog *dialog, const char *title, dialog_filler *fill);
void dialog_close(struct dialog *dialog);

// Returns the choice that the event picks, or else the zero value.
struct dialog_choice dialog_handle_input(struct dialog *dialog, struct input_event event);

// `screen` is passed to `fill`.
void dialog_draw(struct dialog *dialog, struct screen *screen, bool is_above_prompt,
                 struct canvas *canvas, struct canvas_area area);
