#include "ui/tui/screen_control.h"

#include "base/clock.h"
#include "ui/present/unnamed_notice.h"
#include "ui/tui/commands.h"
#include "ui/tui/saving.h"
#include "ui/tui/timeline.h"

// Names arrive in bursts. Between refreshes there is a pause of at least this, and of a few times
// what the last one took, which bounds the CPU that refreshes take.
static constexpr nanos REFRESH_PAUSE = 20 * MILLISECOND;
static constexpr int PAUSE_PER_COST = 3;

static constexpr int WHEEL_ROWS = 3;

struct screen *screen_create(const struct session *session, const struct view *view,
                             enum charset charset, bool has_color, struct error *error)
{
    struct screen *screen = ALLOC(struct screen);
    *screen = (struct screen){session,
                              *view,
                              .charset = charset,
                              .has_color = has_color,
                              .query.engine = query_engine_create(),
                              .pending_function = view->annotate};
    screen->view.annotate = nullptr;
    history_init(&screen->history, view, session->baseline);
    arrput(screen->panes, table_pane_create(screen));
    if (worker_init(&screen->query.worker, error) && worker_init(&screen->save_worker, error))
        return screen;
    screen_destroy(screen);
    return nullptr;
}

void screen_destroy(struct screen *screen)
{
    saving_discard(screen);
    screen_cancel_query(screen);
    worker_deinit(&screen->save_worker);
    worker_deinit(&screen->query.worker);
    while (arrlenu(screen->panes))
        screen_close(screen);
    arrfree(screen->panes);
    dialog_close(&screen->dialog);
    query_result_deinit(&screen->result);
    query_engine_destroy(screen->query.engine);
    history_deinit(&screen->history);
    free(screen);
}

static void submit_view_query(struct screen *screen, struct view *view,
                              const struct history_cursor *history)
{
    struct query query = screen_make_query(view, history);
    query.needs_table = screen_pane(screen)->needs_table;
    query.needs_command_trees = screen_pane(screen)->needs_command_trees;
    query.timeline = history_has_timeline(history) ? TIMELINE_INCREMENTAL : TIMELINE_NONE;
    screen_submit_query(screen, &query);
}

static void show_result(struct screen *screen, struct query_result result)
{
    query_result_deinit(&screen->result);
    screen->result = result;
    if (!result.has_pending_names)
        unnamed_notice_update(screen->session->sink.notices, result.profile,
                              &screen->has_unnamed_notice);
    screen->needs_refresh |= result.timeline.points && !result.timeline.is_complete;
    memcpy(&screen->result_key.view, &screen->view, sizeof screen->view);
    memcpy(&screen->result_key.history, &screen->history, sizeof screen->history);
    screen->result_key.pane_count = arrlenu(screen->panes);
    screen_pane(screen)->ops->refresh(screen_pane(screen), screen);
}

// The key is a bytewise copy. A difference in padding alone would only repeat a cached query.
static bool is_result_stale(const struct screen *screen)
{
    const struct screen_query_key *key = &screen->result_key;
    return key->pane_count != arrlenu(screen->panes) ||
           memcmp((const void *)&key->view, (const void *)&screen->view, sizeof key->view) != 0 ||
           memcmp((const void *)&key->history, (const void *)&screen->history,
                  sizeof key->history) != 0;
}

// Maintains the invariant that the top pane has seen the view's result whenever it is called.
static bool update_result(struct screen *screen)
{
    if (!screen->is_interrupted && is_result_stale(screen)) {
        struct query_result result;
        submit_view_query(screen, &screen->view, &screen->history);
        if (screen_wait_for_query(screen, &result))
            show_result(screen, result);
    }
    return !screen->is_interrupted;
}

static void flush_pending_updates(struct screen *screen)
{
    if (update_result(screen))
        commands_run_pending(screen);
    update_result(screen);
}

// The view and the history change only once the result is shown.
void screen_begin_refresh(struct screen *screen)
{
    if (screen->session->sink.changed)
        wakeup_clear(screen->session->sink.changed); // The snapshot covers all updates so far.
    screen->refresh_start = clock_now();
    screen->refresh_start_cpu = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    struct snapshot *snapshot = histogram_take_snapshot(screen->session->sink.histogram);
    struct history_cursor history = history_preview(screen->history, snapshot);
    struct view view = screen->view;
    submit_view_query(screen, &view, &history);
    screen->query.next_snapshot = snapshot;
    screen->needs_refresh = false;
}

void screen_finish_refresh(struct screen *screen)
{
    struct query_result result;
    if (!screen->query.next_snapshot || !screen_wait_for_query(screen, &result))
        return;
    history_take(&screen->history, screen->query.next_snapshot);
    screen->query.next_snapshot = nullptr;
    screen_make_query(&screen->view, &screen->history);
    show_result(screen, result);
    flush_pending_updates(screen);

    // The elapsed time includes any time that the process was suspended.
    nanos cost = MIN(clock_now() - screen->refresh_start,
                     clock_read(CLOCK_PROCESS_CPUTIME_ID) - screen->refresh_start_cpu);
    screen->next_refresh = clock_now() + MAX(REFRESH_PAUSE, PAUSE_PER_COST * cost);
}

bool screen_run_deferred_action(struct screen *screen)
{
    if (!screen->is_print_pending)
        return false;
    screen->is_print_pending = false;
    saving_print_screen(screen);
    return true;
}

static void run_action(struct screen *screen, enum action action)
{
    struct pane *pane = screen_pane(screen);
    if (action && !pane->ops->act(pane, screen, action))
        commands_run(screen, action);
}

static void close_prompt(struct screen *screen)
{
    screen->prompt.label = nullptr;
    dialog_close(&screen->dialog);
}

// Up and Down move among a prompt's suggestions, or else in the pane, as its rows are filtered.
static void move_under_prompt(struct screen *screen, struct input_event event)
{
    struct dialog *dialog = &screen->dialog;
    enum action action = action_of_key(ACTION_GROUP_TABLE, event.key);
    if (!dialog->title) {
        if (action_table[action].group == ACTION_GROUP_MOVING)
            run_action(screen, action);
    } else if (event.key == INPUT_CLICK ? list_click(&dialog->list, event.x, event.y)
                                        : list_act(&dialog->list, action)) {
        prompt_suggest(&screen->prompt, dialog->choices[dialog->list.cursor].text);
    }
}

static void handle_prompt_input(struct screen *screen, struct input_event event)
{
    struct prompt *prompt = &screen->prompt;
    if (event.key == INPUT_ENTER) {
        if (!prompt->accept || prompt->accept(screen, prompt->text))
            close_prompt(screen);
    } else if (event.key == INPUT_ESCAPE || event.key == INPUT_LEFT) {
        close_prompt(screen);
        if (prompt->changed)
            prompt->changed(screen, "");
    } else if (!prompt_edit(prompt, event.key)) {
        move_under_prompt(screen, event);
    } else if (prompt->changed) {
        prompt->changed(screen, prompt->text);
    }
}

static void handle_click(struct screen *screen, int x, int y)
{
    if (area_contains(screen->timeline_area, x, y))
        timeline_click(&screen->history, screen->timeline_area, x);
    else if (area_contains(screen->pane_area, x, y))
        screen_pane(screen)->ops->click(screen_pane(screen), screen, x, y);
}

static void handle_dialog_input(struct screen *screen, struct input_event event)
{
    struct dialog_choice choice = dialog_handle_input(&screen->dialog, event);
    if (choice.pick)
        choice.pick(screen, &choice);
    else
        run_action(screen, choice.action);
}

static void dispatch_input(struct screen *screen, struct input_event event)
{
    if (screen->prompt.label)
        handle_prompt_input(screen, event);
    else if (screen->dialog.title)
        handle_dialog_input(screen, event);
    else if (event.key == INPUT_CLICK)
        handle_click(screen, event.x, event.y);
    else
        run_action(screen, action_of_key(screen_pane(screen)->group, event.key));
    flush_pending_updates(screen);
}

void screen_handle_input(struct screen *screen, struct input_event event)
{
    screen_run_deferred_action(screen);
    screen->message[0] = 0;
    screen->notices_seen = screen->notices_drawn;
    if (saving_handle_input(screen, event))
        return;
    bool is_wheel = event.key == INPUT_WHEEL_UP || event.key == INPUT_WHEEL_DOWN;
    if (is_wheel)
        event.key = event.key == INPUT_WHEEL_UP ? INPUT_UP : INPUT_DOWN;
    for (int i = 0; i < (is_wheel ? WHEEL_ROWS : 1) && !screen->is_interrupted; i++)
        dispatch_input(screen, event);
}

bool screen_should_exit(const struct screen *screen)
{
    return screen->is_interrupted || (screen->has_quit && !saving_get_running_path(screen));
}
