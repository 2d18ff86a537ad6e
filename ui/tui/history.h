// Which time the screen shows: now, a held moment, or a range of the past; and the baseline.
#pragma once

#include "agg/query/aggregate/profile.h"
#include "ui/present/view.h"

struct history_cursor {
    struct snapshot *latest;
    struct snapshot *held; // Or nullptr.
    struct window now;     // As the options and zeroing have it.
    bool zeroes_each_refresh;
    struct span selected; // All zero for now.

    struct snapshot *baseline; // Or nullptr.
    struct window baseline_window;
};

void history_init(struct history_cursor *history, const struct view *view,
                  struct snapshot *baseline);
void history_deinit(struct history_cursor *history);
void history_take(struct history_cursor *history, struct snapshot *latest); // With the reference.

// The state after history_take, as a copy that owns no references.
struct history_cursor history_preview(struct history_cursor history, struct snapshot *latest);

struct snapshot *history_snapshot(const struct history_cursor *history);
struct window history_window(const struct history_cursor *history);
bool history_is_past(const struct history_cursor *history);
bool history_has_timeline(const struct history_cursor *history); // Not a file without times.
const char *history_state(const struct history_cursor *history); // For the header, or nullptr.

void history_toggle_hold(struct history_cursor *history);
void history_toggle_baseline(struct history_cursor *history, struct window shown);
void history_zero(struct history_cursor *history);
void history_go_live(struct history_cursor *history); // Returns to now, and ends a hold.

// Each end of the selected range moves by a step of about a second, or a slice where those are
// longer: -1, 0 or 1. Past the latest step comes now. False where it can go no further.
bool history_move(struct history_cursor *history, int start, int end);
void history_select(struct history_cursor *history, struct span span); // It grows to whole slices.
