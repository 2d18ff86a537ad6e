// Activity over all the time that is kept: small in the header, and wide while the past is shown.
#pragma once

#include "agg/query/engine/engine.h"
#include "ui/tui/canvas.h"
#include "ui/tui/history.h"

enum { TIMELINE_HEIGHT = 2 };

void line_add_timeline(struct line_buffer *line, const struct query_result *result, int width);

// With the selected range marked and named.
void timeline_draw(const struct history_cursor *history, const struct query_result *result,
                   struct canvas *canvas, struct canvas_area area);
void timeline_click(struct history_cursor *history, struct canvas_area area, int x);

// Selects the busiest stretch of a complete timeline. False if there is no history.
bool timeline_select_peak(struct history_cursor *history, const struct query_result *result);
