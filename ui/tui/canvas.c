#include "ui/tui/canvas.h"

void canvas_reset(struct canvas *canvas, int width, int height)
{
    size_t count = (size_t)width * height;
    if (!canvas->cells || count != (size_t)canvas->width * canvas->height)
        canvas->cells = alloc_resize(canvas->cells, alloc_get_size(count, sizeof *canvas->cells));
    canvas->width = width;
    canvas->height = height;
    for (size_t i = 0; i < count; i++)
        canvas->cells[i] = (struct line_cell){.text = " "};
}

void canvas_deinit(struct canvas *canvas)
{
    free(canvas->cells);
    *canvas = (struct canvas){0};
}

const struct line_cell *canvas_row(const struct canvas *canvas, int y)
{
    return canvas->cells + (size_t)y * canvas->width;
}

void canvas_print(const struct canvas *canvas, enum charset charset, FILE *stream)
{
    AUTO_LINE struct line_buffer line = {0};
    for (int y = 0; y < canvas->height; y++) {
        for (int x = 0; x < canvas->width; x++)
            arrput(line.cells, canvas_row(canvas, y)[x]);
        line_flush(&line, charset, stream);
    }
}

static void blank(struct line_cell *cell)
{
    *cell = (struct line_cell){" ", cell->style};
}

// Half of a wide character, whether cut off or overwritten, turns into a space.
void canvas_put(struct canvas *canvas, struct canvas_area area, const struct line_buffer *line,
                int skip)
{
    int start = MAX(area.x, 0);
    int first = skip + start - area.x;
    int count = MIN(MIN(area.x + area.width, canvas->width) - start, line_width(line) - first);
    if (area.height <= 0 || area.y < 0 || area.y >= canvas->height || count <= 0)
        return;
    struct line_cell *cells = canvas->cells + (size_t)area.y * canvas->width + start;
    if (!*cells->text)
        blank(cells - 1);
    if (start + count < canvas->width && !*cells[count].text)
        blank(cells + count);
    memcpy(cells, line->cells + first, count * sizeof *cells);
    if (!*cells->text)
        blank(cells);
    if (first + count < line_width(line) && !*line->cells[first + count].text)
        blank(cells + count - 1);
}

void canvas_put_lines(struct canvas *canvas, struct canvas_area area,
                      const struct line_buffer *lines)
{
    for (int y = 0; y < area.height; y++)
        canvas_put(canvas, area_row(area, y), &lines[y], 0);
}

void canvas_clear(struct canvas *canvas, struct canvas_area area)
{
    AUTO_LINE struct line_buffer spaces = {0};
    line_pad(&spaces, STYLE_PLAIN, area.width);
    for (int y = 0; y < area.height; y++)
        canvas_put(canvas, area_row(area, y), &spaces, 0);
}

void canvas_fade(struct canvas *canvas, struct canvas_area area)
{
    int end = MIN(area.y + area.height, canvas->height) * canvas->width;
    for (int i = area.y * canvas->width; i < end; i++)
        canvas->cells[i].style = STYLE_FAINT;
}

struct canvas_area area_row(struct canvas_area area, int y)
{
    return (struct canvas_area){area.x, area.y + y, area.width, y >= 0 && y < area.height};
}

struct canvas_area area_take_top(struct canvas_area *area, int height)
{
    struct canvas_area top = {area->x, area->y, area->width, MIN(height, area->height)};
    area->y += top.height;
    area->height -= top.height;
    return top;
}

struct canvas_area area_take_bottom(struct canvas_area *area, int height)
{
    height = MIN(height, area->height);
    area->height -= height;
    return (struct canvas_area){area->x, area->y + area->height, area->width, height};
}

bool area_contains(struct canvas_area area, int x, int y)
{
    return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}
