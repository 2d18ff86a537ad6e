#include "ui/tui/history.h"

#define STEP_MIN (750 * MILLISECOND)

void history_init(struct history_cursor *history, const struct view *view,
                  struct snapshot *baseline)
{
    *history = (struct history_cursor){
        .now = view->scope.window,
        .zeroes_each_refresh = view->zero_each_refresh,
        .baseline = snapshot_ref(baseline),
    };
    if (view->zero_each_refresh)
        history->now.half_life = 0;
}

void history_deinit(struct history_cursor *history)
{
    snapshot_unref(history->latest);
    snapshot_unref(history->held);
    snapshot_unref(history->baseline);
}

struct snapshot *history_snapshot(const struct history_cursor *history)
{
    return history->held ? history->held : history->latest;
}

bool history_is_past(const struct history_cursor *history)
{
    return history->selected.end != 0;
}

bool history_has_timeline(const struct history_cursor *history)
{
    return history->latest->run.is_live || snapshot_get_slice_count(history->latest) > 1;
}

struct window history_window(const struct history_cursor *history)
{
    return history_is_past(history) ? (struct window){.span = history->selected} : history->now;
}

// The latest edge between slices at or before `time`, or else the first.
static nanos edge_before(const struct snapshot *snapshot, nanos time)
{
    for (size_t slice = snapshot_get_slice_count(snapshot); slice--;)
        if (snapshot_get_slice_span(snapshot, slice).start <= time)
            return snapshot_get_slice_span(snapshot, slice).start;
    return snapshot_get_span(snapshot).start;
}

// The earliest edge at or after `time`, or else the last.
static nanos edge_after(const struct snapshot *snapshot, nanos time)
{
    for (size_t slice = 0; slice < snapshot_get_slice_count(snapshot); slice++)
        if (snapshot_get_slice_span(snapshot, slice).end >= time)
            return snapshot_get_slice_span(snapshot, slice).end;
    return snapshot_get_span(snapshot).end;
}

// Slices merge as they age, and the range grows with them rather than fall between two middles.
static void snap_to_slices(struct history_cursor *history)
{
    const struct snapshot *snapshot = history_snapshot(history);
    struct span *selected = &history->selected;
    if (history_is_past(history))
        *selected = (struct span){edge_before(snapshot, selected->start),
                                  edge_after(snapshot, selected->end)};
}

struct history_cursor history_preview(struct history_cursor history, struct snapshot *latest)
{
    const struct snapshot *before = history.latest;
    if (history.zeroes_each_refresh && before && !history.held && !latest->run.has_ended &&
        snapshot_get_span(latest).end > snapshot_get_span(before).end)
        history.now.span.start = snapshot_get_span(before).end;
    history.latest = latest;
    snap_to_slices(&history);
    return history;
}

void history_take(struct history_cursor *history, struct snapshot *latest)
{
    struct snapshot *before = history->latest;
    *history = history_preview(*history, latest);
    snapshot_unref(before);
}

const char *history_state(const struct history_cursor *history)
{
    const struct run_info *run = &history->latest->run;
    if (history_is_past(history))
        return "history";
    if (run->is_live && run->has_ended)
        return run->is_system_wide ? "sampling ended" : "target exited";
    return history->held ? "held" : nullptr;
}

void history_toggle_hold(struct history_cursor *history)
{
    struct snapshot *held = history->held;
    history->held = held ? nullptr : snapshot_ref(history->latest);
    snapshot_unref(held);
    snap_to_slices(history);
}

void history_toggle_baseline(struct history_cursor *history, struct window shown)
{
    struct snapshot *baseline = history->baseline;
    history->baseline = baseline ? nullptr : snapshot_ref(history_snapshot(history));
    history->baseline_window = shown;
    snapshot_unref(baseline);
}

void history_go_live(struct history_cursor *history)
{
    history->selected = (struct span){0};
    if (history->held)
        history_toggle_hold(history);
}

void history_zero(struct history_cursor *history)
{
    history_go_live(history);
    history->now.span.start = snapshot_get_span(history->latest).end;
}

static nanos step(const struct snapshot *snapshot, nanos time, int direction)
{
    if (direction < 0)
        return edge_before(snapshot, time - STEP_MIN);
    return direction > 0 ? edge_after(snapshot, time + STEP_MIN) : time;
}

bool history_move(struct history_cursor *history, int start, int end)
{
    const struct snapshot *snapshot = history_snapshot(history);
    struct span all = snapshot_get_span(snapshot);
    struct span from = history->selected;
    if (!history_is_past(history)) {
        if (start > 0 || snapshot_get_slice_count(snapshot) < 2)
            return false;
        history->selected = (struct span){step(snapshot, all.end, -1), all.end};
        return true;
    }
    if (end > 0 && from.end >= all.end) {
        history->selected = (struct span){0};
        return true;
    }
    struct span to = {step(snapshot, from.start, start), step(snapshot, from.end, end)};
    if (to.start == from.start || (to.start >= to.end && !end))
        return false;
    if (to.start >= to.end)
        to = start < 0 ? (struct span){to.start, from.start} : (struct span){from.end, to.end};
    history->selected = to;
    return true;
}

void history_select(struct history_cursor *history, struct span span)
{
    history->selected = span;
    snap_to_slices(history);
}
