#include "ui/tui/timeline.h"

#include "ui/present/format.h"
#include "ui/present/header.h"

#include <math.h>

// Returns `count` steps to free, and sets `top` to the highest.
static double *sample_steps(const struct query_result *result, struct span span, int count,
                            double *top)
{
    double *steps = ALLOC_BUFFER(double, count);
    timeline_resample(&result->timeline, span, steps, count);
    *top = 0;
    for (int i = 0; i < count; i++)
        *top = fmax(*top, steps[i]);
    return steps;
}

static void add_step(struct line_buffer *line, struct style style, double value, double top)
{
    if (value > 0)
        line_add(line, style, glyph_of_level(value, top * 8 / 7));
    else
        line_add(line, STYLE_FAINT, isnan(value) ? "·" : "▁");
}

void line_add_timeline(struct line_buffer *line, const struct query_result *result, int width)
{
    struct span span = snapshot_get_span(result->profile->snapshot);
    // A young live run grows from the right, a second to a cell.
    if (result->profile->summary.run->is_live)
        span.start = MIN(span.start, span.end - width * SECOND);
    double top;
    AUTO_FREE double *steps = sample_steps(result, span, width, &top);
    for (int i = 0; i < width; i++)
        add_step(line, STYLE_ACCENT, steps[i], top);
}

static int get_cell(struct span span, nanos time, int width)
{
    return (int)lround((double)(time - span.start) * width / (double)MAX(span.end - span.start, 1));
}

static void add_range_label(struct line_buffer *line, const struct history_cursor *history)
{
    struct span range = history->selected;
    AUTO_FREE char *span = header_span(history_snapshot(history), range);
    line_add(line, STYLE_PLAIN, " ");
    line_add(line, STYLE_WARNING, span);
    line_addf(line, STYLE_PLAIN, " (%s", format_duration(range.end - range.start).text);
    nanos age = snapshot_get_span(history->latest).end - range.end;
    if (history->latest->run.is_live && !history->latest->run.has_ended && age)
        line_addf(line, STYLE_PLAIN, ", %s ago", format_duration(age).text);
    line_add(line, STYLE_PLAIN, ") ");
}

void timeline_draw(const struct history_cursor *history, const struct query_result *result,
                   struct canvas *canvas, struct canvas_area area)
{
    if (area.width <= 0 || area.height <= 0)
        return;
    struct span span = snapshot_get_span(result->profile->snapshot);
    double top;
    AUTO_FREE double *steps = sample_steps(result, span, area.width, &top);
    int first = MIN(get_cell(span, history->selected.start, area.width), area.width - 1);
    int end = MAX(get_cell(span, history->selected.end, area.width), first + 1);
    AUTO_LINE struct line_buffer bars = {0};
    AUTO_LINE struct line_buffer marks = {0};
    for (int x = 0; x < area.width; x++) {
        bool is_selected = x >= first && x < end;
        add_step(&bars, is_selected ? STYLE_WARNING : STYLE_ACCENT, steps[x], top);
        line_add(&marks, STYLE_WARNING, is_selected ? "▲" : " ");
    }
    canvas_put(canvas, area_row(area, 0), &bars, 0);
    canvas_put(canvas, area_row(area, 1), &marks, 0);

    AUTO_LINE struct line_buffer label = {0};
    add_range_label(&label, history);
    struct canvas_area label_area = area_row(area, 1);
    int width = line_width(&label);
    if (end + width <= area.width)
        label_area.x += end;
    else
        label_area.x += first >= width ? first - width : MAX((area.width - width) / 2, 0);
    canvas_put(canvas, label_area, &label, 0);
}

// From the middle of the first to the middle of the last, of `count` steps across `total`.
static struct span span_of_steps(struct span total, size_t count, size_t first, size_t last)
{
    nanos step = (total.end - total.start) / (nanos)count, middle = total.start + step / 2;
    return (struct span){middle + step * (nanos)first, middle + step * (nanos)last + 1};
}

void timeline_click(struct history_cursor *history, struct canvas_area area, int x)
{
    struct span span = snapshot_get_span(history_snapshot(history));
    size_t cell = (size_t)(x - area.x);
    history_select(history, span_of_steps(span, (size_t)area.width, cell, cell));
}

// The peak goes on for as long as it is nearer to its top than to the average.
bool timeline_select_peak(struct history_cursor *history, const struct query_result *result)
{
    enum { STEPS_MIN = 16, STEPS_MAX = 2048 };
    struct span span = snapshot_get_span(result->profile->snapshot);
    // With finer steps, a few samples in a short slice would pass for a peak.
    size_t count = (size_t)MIN(MAX((span.end - span.start) / (SECOND / 4), STEPS_MIN), STEPS_MAX);
    double steps[STEPS_MAX], sum = 0;
    timeline_resample(&result->timeline, span, steps, count);
    size_t peak = 0;
    for (size_t i = 0; i < count; i++) {
        steps[i] = fmax(steps[i], 0);
        sum += steps[i];
        peak = steps[i] > steps[peak] ? i : peak;
    }
    if (sum <= 0 || snapshot_get_slice_count(result->profile->snapshot) < 2)
        return false;
    double threshold = (steps[peak] + sum / (double)count) / 2;
    size_t first = peak, last = peak;
    while (first && steps[first - 1] > threshold)
        first--;
    while (last + 1 < count && steps[last + 1] > threshold)
        last++;
    // A step at either end may lie across the edge of a quiet slice.
    size_t trim = last - first >= 2;
    history_select(history, span_of_steps(span, count, first + trim, last - trim));
    return true;
}
