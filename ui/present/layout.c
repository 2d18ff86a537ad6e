#include "ui/present/layout.h"

#include "base/hash.h"
#include "ui/present/metric.h"
#include "ui/present/names.h"

#include <math.h>

enum {
    LEVEL_INDENT = 2,
    MODE_MARK_WIDTH = 4,
};

static bool is_symbol(struct column column)
{
    return column_is_key(column) && column.variant == KEY_SYMBOL;
}

static bool is_tree(const struct layout_state *layout, size_t index)
{
    return index == layout->main && layout->table->ranking.hierarchy;
}

static void add_column_heading(const struct layout_state *layout, size_t index,
                               struct line_buffer *line, struct style style)
{
    const struct sort_keys *keys = &layout->table->ranking.keys;
    if (!is_tree(layout, index)) {
        struct column column = layout->columns[index].column;
        line_add(line, style,
                 metric_get_column_heading(layout->table, column, &layout->view->columns).text);
        return;
    }
    for (size_t i = 0; i < keys->count; i++)
        line_addf(line, style, "%s%s", i ? " / " : "", key_get_info(keys->keys[i])->heading);
}

static bool is_zoomed_on(const struct zoom *zoom, enum sort_key key)
{
    for (const struct filter *filter = zoom->filters; filter < zoom->filters + zoom->depth;
         filter++) {
        bool is_task = filter->key == KEY_PID || filter->key == KEY_TID;
        if (filter->kind == FILTER_KEY && (filter->key == key || (key == KEY_COMM && is_task)))
            return true;
    }
    return false;
}

static bool has_same_columns(const struct layout_state *a, const struct layout_state *b)
{
    for (size_t i = 0; i < a->count; i++)
        if (!column_equals(a->columns[i].column, b->columns[i].column))
            return false;
    return a->count == b->count;
}

static void start_column(struct layout_state *layout, size_t index)
{
    struct layout_column *own = &layout->columns[index];
    AUTO_LINE struct line_buffer heading = {0};
    add_column_heading(layout, index, &heading, STYLE_PLAIN);
    own->preferred_width =
        MAX(line_width(&heading), own->column.kind == COLUMN_TREND ? TREND_STEPS : 0);
    own->minimum = INFINITY;
    own->maximum = -INFINITY;
    if (index == layout->main || !column_is_key(own->column))
        return;
    own->is_zoomed_on = is_zoomed_on(&layout->view->scope.zoom, own->column.variant);
    // That one program has all the rows of a whole machine is the main finding.
    own->is_uniform = own->is_zoomed_on || own->column.variant != KEY_COMM ||
                      !layout->table->profile->summary.run->is_system_wide;
}

void layout_update(struct layout_state *layout, const struct table *table, const struct view *view)
{
    layout->table = table;
    struct layout_state fresh = {table, view, .margin = layout->margin};
    struct columns columns = columns_choose(table, &view->columns);
    bool hierarchy = table->ranking.hierarchy;
    for (size_t i = 0; i < columns.count; i++) {
        struct column column = columns.columns[i];
        bool is_last = i + 1 == columns.count;
        if (hierarchy && column_is_key(column) && !is_last)
            continue;
        if (hierarchy ? is_last
                      : column_is_key(column) && !is_symbol(fresh.columns[fresh.main].column))
            fresh.main = fresh.count;
        fresh.columns[fresh.count] =
            (struct layout_column){column, .fixed = view->widths[fresh.count]};
        fresh.count++;
    }
    if (has_same_columns(&fresh, layout))
        return;
    for (size_t i = 0; i < fresh.count; i++)
        start_column(&fresh, i);
    *layout = fresh;
}

struct key_cell {
    const char *text;
    const struct function *function; // Where the text is its name.
    int indent;
};

static struct key_cell key_cell(const struct layout_state *layout, const struct table_row *row,
                                size_t index)
{
    enum sort_key key = is_tree(layout, index) ? layout->table->ranking.keys.keys[row->level]
                                               : layout->columns[index].column.variant;
    const char *text = table_get_key(layout->table, row, key).text;
    return (struct key_cell){text ?: "N/A", text && key == KEY_SYMBOL ? row->function : nullptr,
                             is_tree(layout, index) ? row->level * LEVEL_INDENT : 0};
}

static void measure_key(struct layout_column *column, struct key_cell cell)
{
    int width = cell.indent + text_width(cell.text);
    if (cell.function)
        width += MODE_MARK_WIDTH + (cell.function->is_inlined ? text_width(INLINED_MARK) : 0);
    column->preferred_width = MAX(column->preferred_width, width);
    if (column->is_uniform) {
        identity value = identity_of_text(cell.text);
        column->is_uniform = !column->value || column->value == value;
        column->value = value;
    }
}

static void measure_number(struct layout_column *column, double number,
                           const struct column_options *options)
{
    if (number >= column->minimum && number <= column->maximum)
        return;
    column->minimum = fmin(column->minimum, number);
    column->maximum = fmax(column->maximum, number);
    int width = text_width(column_format(column->column, number, options).text);
    column->preferred_width = MAX(column->preferred_width, width);
}

void layout_measure(struct layout_state *layout, const struct table_row *row)
{
    for (size_t i = 0; i < layout->count; i++) {
        struct layout_column *column = &layout->columns[i];
        if (column_is_key(column->column))
            measure_key(column, key_cell(layout, row, i));
        else if (column->column.kind != COLUMN_TREND)
            measure_number(column, table_get_number(layout->table, row, column->column),
                           &layout->view->columns);
    }
}

void layout_add_heading(const struct layout_state *layout, struct line_buffer *line)
{
    for (size_t i = 0; i < layout->count; i++) {
        const struct layout_column *column = &layout->columns[i];
        if (!column->width)
            continue;
        bool orders = column_equals(column->column, layout->table->ranking.order);
        bool to_the_left = column_is_key(column->column) || column->column.kind == COLUMN_TREND;
        AUTO_LINE struct line_buffer heading = {0};
        add_column_heading(layout, i, &heading, (struct style){.bold = true, .underline = orders});
        line_cut(&heading, column->width);
        line_pad(line, STYLE_PLAIN,
                 column->x + (to_the_left ? 0 : column->width - line_width(&heading)));
        line_add_line(line, &heading);
    }
}

static struct style number_style(const struct table *table, struct column column, double number)
{
    const struct event_sums *sums = &table->profile->summary.sums[column.member];
    if (isnan(number))
        return STYLE_FAINT;
    switch (column.kind) {
    case COLUMN_SELF:
    case COLUMN_TOTAL:
    case COLUMN_LATENCY:
        return style_of_percent(number);
    case COLUMN_CPU_PERCENT:
        return number > sums->period * sums->cpu_percent_per_period / 20
                   ? STYLE_STRONG
                   : (struct style){.faint = number == 0};
    case COLUMN_CHANGE:
        return fabs(number) < 0.5
                   ? STYLE_FAINT
                   : (struct style){.foreground = number > 0 ? STYLE_COLOR_RED : STYLE_COLOR_BLUE};
    default:
        return (struct style){.faint = number == 0};
    }
}

static void add_trend(struct line_buffer *line, const struct table *table,
                      const struct table_row *row)
{
    float trend[TREND_STEPS];
    table_get_trend(table, row, trend);
    // The noise in a light row should not look like a change in a heavy one.
    const struct profile_summary *summary = &table->profile->summary;
    float top = summary->seconds > 0 ? (float)(summary->sums[0].period / summary->seconds / 25) : 0;
    for (size_t i = 0; i < TREND_STEPS; i++)
        top = fmaxf(top, trend[i]);
    // A steady row stays below full height, so that neighbouring rows do not merge into a wall.
    for (size_t i = 0; i < TREND_STEPS; i++)
        line_add(line, STYLE_ACCENT, glyph_of_level(trend[i], top * 4 / 3));
}

static void add_key(struct line_buffer *line, const struct layout_state *layout,
                    struct key_cell cell, int width)
{
    int end = line_width(line) + width;
    line_pad(line, STYLE_PLAIN, line_width(line) + MIN(cell.indent, width / 2));
    const struct function *function = cell.function;
    if (!function) {
        line_add_name(line, STYLE_PLAIN, cell.text, end - line_width(line));
        return;
    }
    if (!layout->is_cramped && end - line_width(line) > 2 * MODE_MARK_WIDTH)
        line_add(line, function->in_kernel ? STYLE_KERNEL : STYLE_FAINT,
                 function->in_kernel ? "[k] " : "[.] ");
    line_add_function(line, function, end - line_width(line));
}

void layout_add_row(const struct layout_state *layout, const struct table_row *row,
                    struct line_buffer *line)
{
    for (size_t i = 0; i < layout->count; i++) {
        const struct layout_column *entry = &layout->columns[i];
        struct column column = entry->column;
        if (!entry->width)
            continue;
        line_pad(line, STYLE_PLAIN, entry->x);
        if (column.kind == COLUMN_TREND) {
            add_trend(line, layout->table, row);
        } else if (column_is_key(column)) {
            add_key(line, layout, key_cell(layout, row, i), entry->width);
        } else {
            double number = table_get_number(layout->table, row, column);
            line_add_right(line, number_style(layout->table, column, number),
                           column_format(column, number, &layout->view->columns).text,
                           entry->width);
        }
    }
}

int layout_chain_indent(const struct layout_state *layout, const struct table_row *row)
{
    return layout->margin + (layout->is_cramped ? 0 : 6 + row->level * LEVEL_INDENT);
}
