#include "ui/tui/list.h"

enum { SHIFT_STEP = 16 };

static size_t get_page_height(const struct list_widget *list)
{
    return (size_t)MAX(list->area.height, 1);
}

static size_t subtract_saturating(size_t from, size_t count)
{
    return from - MIN(from, count);
}

static void clamp_position(struct list_widget *list)
{
    list->top = MIN(list->top, subtract_saturating(list->count, get_page_height(list)));
    list->cursor =
        list->no_cursor ? list->top : MIN(list->cursor, subtract_saturating(list->count, 1));
    list->top = MIN(MAX(list->top, subtract_saturating(list->cursor + 1, get_page_height(list))),
                    list->cursor);
}

void list_set(struct list_widget *list, size_t count, size_t cursor)
{
    if (list->top || cursor >= get_page_height(list))
        list->top = subtract_saturating(cursor, list->cursor - list->top);
    list->count = count;
    list->cursor = cursor;
    clamp_position(list);
}

void list_jump(struct list_widget *list, size_t row)
{
    if (row < list->top || row >= list->top + get_page_height(list))
        list->top = subtract_saturating(row, get_page_height(list) / 2);
    list->cursor = row;
    clamp_position(list);
}

bool list_act(struct list_widget *list, enum action action)
{
    ptrdiff_t rows = action_get_row_delta(action, (int)get_page_height(list));
    if (rows) {
        list->cursor = (size_t)MAX((ptrdiff_t)list->cursor + rows, 0);
        if (list->no_cursor || (action != ACTION_UP && action != ACTION_DOWN))
            list->top = (size_t)MAX((ptrdiff_t)list->top + rows, 0);
        clamp_position(list);
    } else if (action == ACTION_SCROLL_LEFT) {
        list->shift = MAX(list->shift - SHIFT_STEP, 0);
    } else if (action == ACTION_SCROLL_RIGHT) {
        list->shift += MAX(MIN(SHIFT_STEP, list->widest - list->area.width - list->shift), 0);
    }
    return action && action_table[action].group == ACTION_GROUP_MOVING;
}

bool list_click(struct list_widget *list, int x, int y)
{
    size_t row = list->top + (size_t)(y - list->area.y);
    if (list->no_cursor || !area_contains(list->area, x, y) || row >= list->count)
        return false;
    list->cursor = row;
    return true;
}

void list_lay_out(struct list_widget *list, struct canvas_area area)
{
    bool is_first = !list->area.height;
    list->area = area;
    list->widest = 0;
    // Jumps made before the height was known could not leave room above their row.
    if (is_first && !list->no_cursor)
        list->top =
            list->cursor < get_page_height(list) ? 0 : list->cursor - get_page_height(list) / 2;
    clamp_position(list);
}

size_t list_end(const struct list_widget *list)
{
    return MIN(list->count, list->top + (size_t)list->area.height);
}

void list_draw_row(struct list_widget *list, struct canvas *canvas, size_t row,
                   const struct line_buffer *line)
{
    struct canvas_area area = area_row(list->area, (int)(row - list->top));
    list->widest = MAX(list->widest, line_width(line));
    if (row != list->cursor || list->no_cursor) {
        canvas_put(canvas, area, line, list->shift);
        return;
    }
    AUTO_LINE struct line_buffer bar = {0};
    line_add_line(&bar, line);
    line_pad(&bar, STYLE_SELECTED, list->shift + area.width);
    for (int x = 0; x < line_width(&bar); x++)
        bar.cells[x].style = STYLE_SELECTED;
    canvas_put(canvas, area, &bar, list->shift);
}
