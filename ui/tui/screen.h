// The state that all panes share, and the operations that they may call. Main thread only.
#pragma once

#include "agg/query/engine/engine.h"
#include "ui/io/worker.h"
#include "ui/present/view.h"
#include "ui/session/session.h"
#include "ui/tui/dialog.h"
#include "ui/tui/history.h"
#include "ui/tui/pane.h"
#include "ui/tui/prompt.h"

#include <limits.h>

// All that input can change and a query depends on. It owns no references.
struct screen_query_key {
    struct view view;
    struct history_cursor history;
    size_t pane_count;
};

// The worker owns the engine, the query and the result while it is busy.
struct screen_query {
    struct worker worker;
    struct query_engine *engine;
    struct query query;
    struct query_result result;
    struct snapshot *next_snapshot; // That of a running refresh, or nullptr.
};

struct screen {
    const struct session *session;
    struct view view;           // A change is queried after the current input event.
    struct query_result result; // Of the view, with what the top pane needs.
    enum charset charset;
    bool has_color;

    // The rest is not for panes.
    struct pane **panes; // stb_ds array. The first is the table.
    struct history_cursor history;
    struct screen_query query;
    struct screen_query_key result_key;
    struct worker save_worker;
    struct dialog dialog;
    struct prompt prompt;
    struct save_job *save;                // Or nullptr.
    bool is_print_pending;                // Until a frame has announced it.
    char message[PATH_MAX];               // Clean text. Empty for none.
    uint64_t notices_drawn, notices_seen; // Serials.
    bool has_unnamed_notice;
    const char *pending_function; // From --annotate, until it has samples.
    bool watches_waits;
    bool is_wait_event_pending; // Until their event appears.
    pid_t watched_pid; // The process last watched, or -1 for the whole target. 0 until then.
    struct canvas_area pane_area, timeline_area; // As last drawn.
    nanos refresh_start, refresh_start_cpu; // By the monotonic clock and the process's CPU clock.
    nanos next_refresh;                     // The earliest.
    bool needs_refresh;                     // One was cancelled, or the timeline is incomplete.
    bool is_interrupted; // A stop signal cancelled a query, so panes must not be called again.
    bool has_quit;
};

#define AUTO_RESULT __attribute__((cleanup(query_result_deinit)))

struct pane *screen_pane(const struct screen *screen); // The top one.
struct pane_selection screen_get_selection(struct screen *screen);
void screen_close(struct screen *screen); // The top pane.

// Puts a pane on top, and takes it over.
void screen_open(struct screen *screen, struct pane *pane);

// Opens the prompt on the top pane's `search`. Escape empties it.
void screen_search(struct screen *screen, const char *label);

// A message for the bottom of the screen, until the next input event.
void screen_show_message(struct screen *screen, const char *format, ...) PRINTF_LIKE(2, 3);

// Sets the parts of `view` that depend on the time shown, and returns its query.
struct query screen_make_query(struct view *view, const struct history_cursor *history);

// Submitting cancels the running query. Waiting fails only if a stop signal arrives.
void screen_submit_query(struct screen *screen, const struct query *query);
bool screen_wait_for_query(struct screen *screen, struct query_result *result);
void screen_cancel_query(struct screen *screen); // Waits for the worker.
