#include "ui/tui/dialog.h"

enum { FRAME_WIDTH = 4, FRAME_HEIGHT = 2, TEXT_WIDTH_MAX = 150 };

void dialog_close(struct dialog *dialog)
{
    lines_free(&dialog->lines);
    arrfree(dialog->choices);
    *dialog = (struct dialog){0};
}

void dialog_open_menu(struct dialog *dialog, const char *title)
{
    dialog_close(dialog);
    dialog->title = title;
}

struct line_buffer *dialog_add(struct dialog *dialog, struct dialog_choice choice)
{
    arrput(dialog->choices, choice);
    arrput(dialog->lines, (struct line_buffer){0});
    dialog->list.count++;
    return &arrlast(dialog->lines);
}

void dialog_open_text(struct dialog *dialog, const char *title, dialog_filler *fill)
{
    dialog_close(dialog);
    *dialog = (struct dialog){title, .list.no_cursor = true, .fill = fill};
}

static struct dialog_choice close_with_choice(struct dialog *dialog, size_t index)
{
    struct dialog_choice choice =
        index < arrlenu(dialog->choices) ? dialog->choices[index] : (struct dialog_choice){0};
    dialog_close(dialog);
    return choice;
}

struct dialog_choice dialog_handle_input(struct dialog *dialog, struct input_event event)
{
    enum action action = action_of_key(ACTION_GROUP_TABLE, event.key);
    if (list_act(&dialog->list, action))
        return (struct dialog_choice){0};
    if (event.key == INPUT_ENTER || event.key == INPUT_RIGHT ||
        (event.key == INPUT_CLICK && list_click(&dialog->list, event.x, event.y)))
        return close_with_choice(dialog, dialog->list.cursor);
    // Any other key closes the dialog, and picks the choice that has its action.
    size_t index = 0;
    while (index < arrlenu(dialog->choices) && (!action || dialog->choices[index].action != action))
        index++;
    return close_with_choice(dialog, index);
}

static void draw_edge(struct canvas *canvas, struct canvas_area row, const char *left,
                      const char *label, const char *right)
{
    AUTO_LINE struct line_buffer line = {0};
    line_addf(&line, STYLE_ACCENT, "%s─", left);
    if (*label)
        line_addf(&line, STYLE_STRONG, " %s ", label);
    line_cut(&line, row.width - 1);
    while (line_width(&line) < row.width - 1)
        line_add(&line, STYLE_ACCENT, "─");
    line_add(&line, STYLE_ACCENT, right);
    canvas_put(canvas, row, &line, 0);
}

static void draw_frame(struct canvas *canvas, struct canvas_area box, const struct dialog *dialog)
{
    AUTO_LINE struct line_buffer sides = {0};
    line_add(&sides, STYLE_ACCENT, "│");
    line_pad(&sides, STYLE_PLAIN, box.width - 1);
    line_add(&sides, STYLE_ACCENT, "│");
    for (int y = 1; y < box.height - 1; y++)
        canvas_put(canvas, area_row(box, y), &sides, 0);
    bool has_more = list_end(&dialog->list) < dialog->list.count;
    draw_edge(canvas, area_row(box, 0), "╭", dialog->title, "╮");
    draw_edge(canvas, area_row(box, box.height - 1), "╰", has_more ? "↓ more" : "", "╯");
}

void dialog_draw(struct dialog *dialog, struct screen *screen, bool is_above_prompt,
                 struct canvas *canvas, struct canvas_area area)
{
    bool has_frame = area.width >= 30 && area.height >= 6;
    int available = area.width - has_frame * FRAME_WIDTH;
    if (dialog->fill) {
        lines_free(&dialog->lines);
        dialog->fill(screen, &dialog->lines, MIN(available, TEXT_WIDTH_MAX));
        dialog->list.count = arrlenu(dialog->lines);
    }
    int width = text_width(dialog->title) + 2;
    for (size_t i = 0; i < arrlenu(dialog->lines); i++)
        width = MAX(width, line_width(&dialog->lines[i]));

    // A box that would leave only a narrow strip of the pane beside it takes the whole width.
    struct canvas_area box = area;
    struct canvas_area inside = area;
    if (has_frame) {
        box.width = width + (dialog->fill ? 40 : 12) > available ? area.width : width + FRAME_WIDTH;
        box.height = MIN((int)dialog->list.count + FRAME_HEIGHT, area.height);
        box.x += is_above_prompt ? 0 : (area.width - box.width) / 2;
        box.y += (area.height - box.height) / (is_above_prompt ? 1 : 2);
        inside = (struct canvas_area){box.x + 2, box.y + 1, box.width - FRAME_WIDTH,
                                      box.height - FRAME_HEIGHT};
    }
    list_lay_out(&dialog->list, inside);
    canvas_fade(canvas, area);
    canvas_clear(canvas, (struct canvas_area){box.x - 1, box.y, box.width + 2, box.height});
    if (has_frame)
        draw_frame(canvas, box, dialog);
    for (size_t row = dialog->list.top; row < list_end(&dialog->list); row++)
        list_draw_row(&dialog->list, canvas, row, &dialog->lines[row]);
}
