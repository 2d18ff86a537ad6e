#include "ui/tui/screen.h"

#include "base/text.h"
#include "ui/io/signals.h"
#include "ui/present/format.h"

static constexpr int SIGNAL_CHECK_MS = 20;

struct pane *screen_pane(const struct screen *screen)
{
    return arrlast(screen->panes);
}

struct pane_selection screen_get_selection(struct screen *screen)
{
    return screen_pane(screen)->ops->selection(screen_pane(screen), screen);
}

void screen_open(struct screen *screen, struct pane *pane)
{
    pane->zoom_depth = screen->view.scope.zoom.depth;
    arrput(screen->panes, pane);
}

void screen_close(struct screen *screen)
{
    struct pane *pane = arrpop(screen->panes);
    pane->ops->destroy(pane);
}

void screen_show_message(struct screen *screen, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = format_clean_text(format, arguments);
    va_end(arguments);
    TEXT_COPY(screen->message, text);
}

static void change_search(struct screen *screen, const char *text)
{
    struct pane *pane = screen_pane(screen);
    if (strcmp(pane->search, text) == 0)
        return;
    TEXT_COPY(pane->search, text);
    pane->ops->searched(pane, screen);
}

void screen_search(struct screen *screen, const char *label)
{
    screen->prompt = (struct prompt){label, .changed = change_search};
    prompt_suggest(&screen->prompt, screen_pane(screen)->search);
}

struct query screen_make_query(struct view *view, const struct history_cursor *history)
{
    struct snapshot *snapshot = history_snapshot(history);
    if (view->scope.event >= snapshot->run.event_count)
        view->scope.event = 0;
    view->scope.window = history_window(history);
    const struct event_info *event = &snapshot->run.events[view->scope.event];
    if (snapshot->run.is_live && !history_is_past(history))
        view->scope.window.span.start = MAX(view->scope.window.span.start, event->moved_at);
    // With -z, a row is known for only one step of its trend.
    view->columns.trend = value_type_has_rate(event->type) && history_has_timeline(history) &&
                          (!view->zero_each_refresh || history_is_past(history));
    return (struct query){snapshot, view_scope(view), history->baseline, history->baseline_window,
                          .ranking = view->ranking};
}

static void run_query(void *argument, const atomic_bool *cancelled)
{
    struct screen_query *job = argument;
    query_engine_run(job->engine, &job->query, cancelled, &job->result);
}

void screen_submit_query(struct screen *screen, const struct query *query)
{
    struct screen_query *job = &screen->query;
    screen_cancel_query(screen);
    job->query = *query;
    // A key may release these before the query is cancelled.
    snapshot_ref(query->snapshot);
    snapshot_ref(query->baseline);
    worker_submit(&job->worker, run_query, job);
}

static struct query_result take_result(struct screen_query *job)
{
    struct query_result result = job->result;
    snapshot_unref(job->query.snapshot);
    snapshot_unref(job->query.baseline);
    job->query = (struct query){0};
    job->result = (struct query_result){0};
    return result;
}

void screen_cancel_query(struct screen *screen)
{
    struct screen_query *job = &screen->query;
    worker_cancel(&job->worker);
    worker_wait(&job->worker, -1);
    struct query_result result = take_result(job);
    query_result_deinit(&result);
    screen->needs_refresh |= job->next_snapshot != nullptr;
    snapshot_unref(job->next_snapshot);
    job->next_snapshot = nullptr;
}

bool screen_wait_for_query(struct screen *screen, struct query_result *result)
{
    while (!worker_wait(&screen->query.worker, SIGNAL_CHECK_MS))
        if (signals_pending_stop())
            worker_cancel(&screen->query.worker);
    *result = take_result(&screen->query);
    screen->is_interrupted |= !result->profile;
    return result->profile;
}
