#include "ui/tui/screen_control.h"

#include "ui/present/header.h"
#include "ui/present/metric.h"
#include "ui/present/segments.h"
#include "ui/tui/commands.h"
#include "ui/tui/saving.h"
#include "ui/tui/timeline.h"

// On a small screen the rows come first.
enum {
    HINTS_NEED_HEIGHT = 8,
    NOTICES_NEED_HEIGHT = 12,
    ROWS_TO_A_HEADER_LINE = 4,
    NOTE_LINES_MAX = 4
};

// On a wide one, the timeline takes what the figures beside it leave.
enum { FIGURES_WIDTH = 114, TIMELINE_WIDTH_MAX = 60 };

static void draw_header(struct screen *screen, struct canvas *canvas, struct canvas_area *area)
{
    struct history_cursor *history = &screen->history;
    bool is_past = history_is_past(history);
    AUTO_LINE struct line_buffer timeline = {0};
    if (!is_past && history_has_timeline(history) &&
        metric_describe(screen->result.profile).has_rate)
        line_add_timeline(&timeline, &screen->result,
                          MIN(MAX(area->width - FIGURES_WIDTH, TREND_STEPS), TIMELINE_WIDTH_MAX));
    AUTO_LINES struct line_buffer *lines = header_lines(
        &(struct header_input){&screen->view, &screen->result, area->width,
                               arrlenu(screen->panes) > 1, &timeline, history_state(history)});
    int available = MAX(canvas->height / ROWS_TO_A_HEADER_LINE, canvas->height > 2);
    canvas_put_lines(canvas, area_take_top(area, MIN((int)arrlen(lines), available)), lines);
    bool has_strip = is_past && canvas->height >= HINTS_NEED_HEIGHT;
    screen->timeline_area = area_take_top(area, has_strip * TIMELINE_HEIGHT);
    timeline_draw(history, &screen->result, canvas, screen->timeline_area);
}

static void add_action_hint(struct segments *segments, const struct screen *screen, int rank,
                            enum action action, const char *hint)
{
    input_key key = action_key_in(screen_pane(screen)->group, action);
    if (key && hint)
        segments_add_hint(segments, rank, input_get_key_name(key, screen->charset).text, hint);
}

static void add_pane_hints(struct segments *segments, const struct screen *screen,
                           size_t notice_count)
{
    add_action_hint(segments, screen, 60, ACTION_BACK, commands_get_back_hint(screen));
    if (history_is_past(&screen->history)) {
        segments_add_hint(segments, 50, "[ ]", "step");
        segments_add_hint(segments, 50, "{ }", "range");
        add_action_hint(segments, screen, 50, ACTION_PEAK, action_table[ACTION_PEAK].hint);
    }
    int rank = 40;
    for (const enum action *action = screen_pane(screen)->hints; *action; action++)
        if (*action != ACTION_BACK && action_table[*action].group != ACTION_GROUP_GENERAL)
            add_action_hint(segments, screen, rank--, *action, action_table[*action].hint);
    add_action_hint(segments, screen, 34, ACTION_SAVE, action_table[ACTION_SAVE].hint);
    if (notice_count) {
        struct line_buffer *line = segments_add(segments, 45);
        line_add(line, STYLE_KEY, "i");
        line_addf(line, STYLE_WARNING, " %zu notice%s", notice_count, notice_count == 1 ? "" : "s");
    }
    add_action_hint(segments, screen, 70, ACTION_HELP, action_table[ACTION_HELP].hint);
    add_action_hint(segments, screen, 55, ACTION_QUIT, action_table[ACTION_QUIT].hint);
}

static void draw_bottom_line(struct screen *screen, struct canvas *canvas, struct canvas_area *area,
                             size_t notice_count)
{
    if (screen->prompt.label) {
        AUTO_LINE struct line_buffer line = {0};
        line_add_prompt(&line, &screen->prompt, area->width);
        canvas_put(canvas, area_take_bottom(area, 1), &line, 0);
        return;
    }
    if (canvas->height < HINTS_NEED_HEIGHT)
        return;
    struct segments segments = {0};
    if (screen->dialog.title) {
        bool is_utf8 = screen->charset == CHARSET_UTF8;
        segments_add_hint(&segments, 1, is_utf8 ? "↑ ↓" : "Up Down", "move");
        if (screen->dialog.choices)
            segments_add_hint(&segments, 2, is_utf8 ? "⏎" : "Enter", "pick");
        segments_add_hint(&segments, 3, is_utf8 ? "←" : "Left", "close");
    } else {
        add_pane_hints(&segments, screen, notice_count);
    }
    AUTO_LINES struct line_buffer *lines = nullptr;
    segments_flow(&segments, area->width, &lines);
    canvas_put_lines(canvas, area_take_bottom(area, 1), lines);
}

// A new notice stays until the next input event. Those that do not fit are in the details window.
static void draw_notes(struct screen *screen, struct canvas *canvas, struct canvas_area *area,
                       const struct notice *notices, size_t count)
{
    AUTO_LINES struct line_buffer *lines = nullptr;
    AUTO_LINE struct line_buffer line = {0};
    saving_add_status(screen, &line);
    if (line_width(&line))
        lines_add_wrapped(&lines, &line, area->width, 0);
    if (*screen->message)
        lines_add_text(&lines, STYLE_STRONG, screen->message, area->width);
    for (size_t i = 0; i < count && canvas->height >= NOTICES_NEED_HEIGHT; i++) {
        if (notices[i].serial <= screen->notices_seen || arrlen(lines) >= NOTE_LINES_MAX)
            continue;
        screen->notices_drawn = MAX(screen->notices_drawn, notices[i].serial);
        lines_add_labeled(&lines, STYLE_WARNING, "! ", notices[i].text, area->width, 2);
    }
    int available = MIN(NOTE_LINES_MAX + 1, MAX(area->height / 2, 1));
    canvas_put_lines(canvas, area_take_bottom(area, MIN((int)arrlen(lines), available)), lines);
}

void screen_draw(struct screen *screen, struct canvas *canvas)
{
    struct notice notices[NOTICES_MAX];
    size_t notice_count = notices_read(screen->session->sink.notices, notices);
    struct canvas_area area = {0, 0, canvas->width, canvas->height};
    draw_bottom_line(screen, canvas, &area, notice_count);
    draw_header(screen, canvas, &area);
    draw_notes(screen, canvas, &area, notices, notice_count);
    screen->pane_area = area;
    screen_pane(screen)->ops->draw(screen_pane(screen), screen, canvas, area);
    if (screen->dialog.title)
        dialog_draw(&screen->dialog, screen, screen->prompt.label, canvas, area);
}
