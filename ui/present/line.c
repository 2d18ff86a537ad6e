#include "ui/present/line.h"

#include "base/text.h"

#include <wchar.h>

struct decoded_character {
    size_t length;
    int width;
};

static struct decoded_character character_at(const char *text)
{
    if ((uint8_t)*text < 0x80)
        return (struct decoded_character){1, 1};
    uint32_t point = 0;
    size_t length = text_decode(text, &point);
    // Outside a UTF-8 locale, wcwidth knows only ASCII.
    int width = length ? wcwidth((wchar_t)point) : 1;
    return (struct decoded_character){MAX(length, 1), width < 0 ? 1 : width};
}

void line_deinit(struct line_buffer *line)
{
    arrfree(line->cells);
}

void lines_free(struct line_buffer **lines)
{
    for (size_t i = 0; i < arrlenu(*lines); i++)
        line_deinit(&(*lines)[i]);
    arrfree(*lines);
}

int text_width(const char *text)
{
    int width = 0;
    while (*text) {
        struct decoded_character character = character_at(text);
        width += character.width;
        text += character.length;
    }
    return width;
}

int line_width(const struct line_buffer *line)
{
    return (int)arrlen(line->cells);
}

static void add_combining_mark(struct line_buffer *line, const char *mark, size_t length)
{
    if (!line_width(line))
        return;
    struct line_cell *cell = &arrlast(line->cells);
    if (!*cell->text)
        cell--;
    size_t used = strlen(cell->text);
    if (used + length < sizeof cell->text)
        memcpy(cell->text + used, mark, length);
}

// The common case, made quick. Returns the rest of the text.
static const char *add_ascii(struct line_buffer *line, struct style style, const char *text)
{
    size_t length = 0;
    while ((int8_t)text[length] > 0)
        length++;
    if (!length)
        return text;
    struct line_cell *cells = arraddnptr(line->cells, length);
    const struct line_cell blank = {.style = style};
    for (size_t i = 0; i < length; i++) {
        cells[i] = blank;
        cells[i].text[0] = text[i];
    }
    return text + length;
}

void line_add(struct line_buffer *line, struct style style, const char *text)
{
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): a character never spans the NUL.
    while (*(text = add_ascii(line, style, text))) {
        struct decoded_character character = character_at(text);
        if (!character.width)
            add_combining_mark(line, text, character.length);
        for (int half = 0; half < character.width; half++) {
            struct line_cell cell = {.style = style};
            memcpy(cell.text, text, half ? 0 : character.length);
            arrput(line->cells, cell);
        }
        text += character.length;
    }
}

void line_addf(struct line_buffer *line, struct style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = alloc_vprintf(format, arguments);
    va_end(arguments);
    line_add(line, style, text);
}

void line_add_line(struct line_buffer *line, const struct line_buffer *more)
{
    int count = line_width(more);
    if (count)
        memcpy(arraddnptr(line->cells, count), more->cells, count * sizeof *more->cells);
}

void line_add_right(struct line_buffer *line, struct style style, const char *text, int width)
{
    line_pad(line, style, line_width(line) + width - text_width(text));
    line_add(line, style, text);
}

void line_pad(struct line_buffer *line, struct style style, int width)
{
    while (line_width(line) < width)
        arrput(line->cells, ((struct line_cell){" ", style}));
}

void line_cut(struct line_buffer *line, int width)
{
    if (line_width(line) <= width)
        return;
    if (width <= 0) {
        arrclear(line->cells);
        return;
    }
    int length = width - 1 - !*line->cells[width - 1].text;
    struct style style = line->cells[length].style;
    arrsetlen(line->cells, (size_t)length);
    line_add(line, style, "…");
}

static bool is_space(const struct line_cell *cell)
{
    return cell->text[0] == ' ' && !cell->text[1];
}

// Where a line that starts at `start` should end: at the last space that fits, if there is one.
static int break_after(const struct line_buffer *line, int start, int available_width)
{
    int limit = start + available_width;
    if (limit >= line_width(line))
        return line_width(line);
    for (int end = limit; end > start + available_width / 3; end--)
        if (is_space(&line->cells[end]))
            return end;
    return limit - !*line->cells[limit].text;
}

void lines_add_wrapped(struct line_buffer **lines, const struct line_buffer *line, int width,
                       int indent)
{
    width = MAX(width, 4);
    indent = indent > width / 2 ? 0 : indent;
    int start = 0;
    do {
        struct line_buffer part = {0};
        line_pad(&part, STYLE_PLAIN, start ? indent : 0);
        for (int end = break_after(line, start, width - line_width(&part)); start < end; start++)
            arrput(part.cells, line->cells[start]);
        arrput(*lines, part);
        while (start < line_width(line) && is_space(&line->cells[start]))
            start++;
    } while (start < line_width(line));
}

void lines_add_text(struct line_buffer **lines, struct style style, const char *text, int width)
{
    lines_add_labeled(lines, style, text, "", width, 0);
}

void lines_add_labeled(struct line_buffer **lines, struct style label_style, const char *label,
                       const char *text, int width, int indent)
{
    AUTO_LINE struct line_buffer line = {0};
    line_add(&line, label_style, label);
    line_pad(&line, STYLE_PLAIN, indent);
    line_add(&line, STYLE_PLAIN, text);
    lines_add_wrapped(lines, &line, width, indent);
}

void lines_add_title(struct line_buffer **lines, const char *title)
{
    if (arrlenu(*lines))
        arrput(*lines, (struct line_buffer){0});
    lines_add_text(lines, STYLE_STRONG, title, LINE_WIDTH_UNLIMITED);
}

void line_flush(struct line_buffer *line, enum charset charset, FILE *stream)
{
    int end = line_width(line);
    while (end && is_space(&line->cells[end - 1]))
        end--;
    for (int x = 0; x < end; x++) {
        const char *text = line->cells[x].text;
        char ascii = charset == CHARSET_ASCII && text[1] ? glyph_in_ascii(text) : 0;
        if (ascii || (text[0] && !text[1]))
            putc_unlocked(ascii ? ascii : *text, stream);
        else
            fputs_unlocked(text, stream);
    }
    putc_unlocked('\n', stream);
    arrclear(line->cells);
}
