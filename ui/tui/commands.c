#include "ui/tui/commands.h"

#include "agg/query/annotate/hits.h"
#include "sampler/sampler.h"
#include "ui/tui/menus.h"
#include "ui/tui/saving.h"
#include "ui/tui/timeline.h"
#include "ui/tui/zooming.h"

enum back_step { BACK_NOWHERE, BACK_ZOOM, BACK_PANE, BACK_NOW, BACK_RESUME };

static enum back_step get_back_step(const struct screen *screen)
{
    if (screen->view.scope.zoom.depth > screen_pane(screen)->zoom_depth)
        return BACK_ZOOM;
    if (arrlenu(screen->panes) > 1)
        return BACK_PANE;
    if (history_is_past(&screen->history))
        return BACK_NOW;
    return screen->history.held ? BACK_RESUME : BACK_NOWHERE;
}

const char *commands_get_back_hint(const struct screen *screen)
{
    static const char *const hints[] = {nullptr, "zoom out", "back", "now", "resume"};
    enum back_step step = get_back_step(screen);
    bool is_filtered = arrlenu(screen->panes) == 1 && *screen->view.ranking.search;
    return is_filtered ? (step == BACK_ZOOM ? "back" : "unfilter") : hints[step];
}

static void go_back(struct screen *screen)
{
    enum back_step step = get_back_step(screen);
    if (step == BACK_ZOOM)
        screen->view.scope.zoom.depth--;
    else if (step == BACK_PANE)
        screen_close(screen);
    else if (step == BACK_NOW)
        screen->history.selected = (struct span){0};
    else if (step == BACK_RESUME)
        history_toggle_hold(&screen->history);
}

static void toggle_percent_base(struct screen *screen)
{
    screen->view.ranking.of_everything ^= true;
    screen_show_message(screen, "Percentages are of %s.",
                        screen->view.ranking.of_everything ? "everything" : "the zoom");
}

static void annotate(struct screen *screen)
{
    const struct function *function = screen_get_selection(screen).function;
    if (function && !function->is_marker)
        screen_open(screen, annotate_pane_create(function->id));
    else
        screen_show_message(screen, "There is no function here to annotate.");
}

static void toggle_flame(struct screen *screen)
{
    size_t index = arrlenu(screen->panes) - 1;
    while (index && screen->panes[index]->group != ACTION_GROUP_FLAME)
        index--;
    if (!index) {
        const struct function *function = screen_get_selection(screen).function;
        screen_open(screen, flame_pane_create(function ? function->id : 0));
        return;
    }
    do
        screen_close(screen);
    while (arrlenu(screen->panes) > index + 1);
}

static void show_event(struct screen *screen, size_t event)
{
    struct ranking *ranking = &screen->view.ranking;
    screen->view.scope.event = (event_index)event;
    if (ranking->order.member || ranking->order.kind > COLUMN_PERIOD)
        ranking->order = (struct column){0};
}

static void next_event(struct screen *screen)
{
    const struct run_info *run = screen->result.profile->summary.run;
    for (size_t step = 1; step < run->event_count; step++) {
        size_t event = (screen->view.scope.event + step) % run->event_count;
        if (run->events[event].leader == event) {
            show_event(screen, event);
            return;
        }
    }
    screen_show_message(screen, "There is no other event. -e takes several.");
}

static bool show_waits(struct screen *screen)
{
    const struct run_info *run = snapshot_get_run_info(history_snapshot(&screen->history));
    for (size_t event = 0; event < run->event_count; event++) {
        if (run->events[event].type.kind == VALUE_WAIT_TIME) {
            show_event(screen, event);
            return true;
        }
    }
    return false;
}

static void stop_watching_waits(struct screen *screen)
{
    sampler_watch_waits(screen->session->sampler, 0);
    screen->watches_waits = screen->is_wait_event_pending = false;
    show_event(screen, 0);
    screen_show_message(screen, "Waits are no longer sampled.");
}

static void watch_waits(struct screen *screen)
{
    const struct run_info *run = &screen->history.latest->run;
    struct filter process;
    pid_t pid = -1; // The whole target, which may have no row at all while it waits.
    if (!screen->session->sampler || run->has_ended) {
        screen_show_message(
            screen, "Waiting time needs a running target, or a profile made with -e off-cpu.");
        return;
    }
    bool has_process = zoom_find_selected_process(screen, &process, &pid);
    if (screen->watches_waits &&
        (!has_process || pid == screen->watched_pid || screen->watched_pid < 0)) {
        stop_watching_waits(screen);
    } else if (!has_process && run->is_system_wide) {
        screen_show_message(screen, "Select a row of the process first.");
    } else {
        sampler_watch_waits(screen->session->sampler, pid);
        history_go_live(&screen->history);
        screen->watched_pid = pid;
        screen->watches_waits = true;
        screen->is_wait_event_pending = !show_waits(screen);
        screen_show_message(screen,
                            "Sampling where %s waits. w stops that, and Tab switches events.",
                            pid < 0 ? "the target" : process.label);
    }
}

static void toggle_waits(struct screen *screen)
{
    const struct run_info *run = screen->result.profile->summary.run;
    bool shows_waits = run->events[screen->view.scope.event].type.kind == VALUE_WAIT_TIME;
    if (screen->watches_waits && (shows_waits || screen->is_wait_event_pending))
        stop_watching_waits(screen);
    else if (shows_waits)
        next_event(screen);
    else if (screen->watched_pid || !show_waits(screen))
        watch_waits(screen);
}

static void toggle_inlines(struct screen *screen)
{
    screen->view.scope.inlines ^= true;
    screen_show_message(screen, "Inlined frames are %s.",
                        screen->view.scope.inlines ? "shown, where there is debug information"
                                                   : "hidden");
}

static void select_next_frame_mode(struct screen *screen)
{
    static const char *const descriptions[FRAME_MODE_COUNT] = {
        "runtime functions in place of the interpreter's own frames",
        "runtime functions, and the interpreter's own frames too", "native frames only"};
    enum frame_mode *mode = &screen->view.scope.frames;
    *mode = (*mode + 1) % FRAME_MODE_COUNT;
    screen_show_message(screen, "Showing %s.", descriptions[*mode]);
}

static bool needs_more_samples(struct screen *screen)
{
    bool has_ended = screen->history.latest->run.has_ended;
    if (has_ended)
        screen_show_message(screen, "No more samples will come.");
    return !has_ended;
}

static void toggle_hold(struct screen *screen)
{
    if (screen->history.held || needs_more_samples(screen))
        history_toggle_hold(&screen->history);
}

static void zero(struct screen *screen)
{
    if (needs_more_samples(screen))
        history_zero(&screen->history);
}

static void move_in_time(struct screen *screen, int start, int end)
{
    if (history_move(&screen->history, start, end))
        return;
    if (start < 0)
        screen_show_message(screen, "Nothing earlier is kept.");
    else if (!history_is_past(&screen->history))
        screen_show_message(screen, "This is now. [ steps back in time.");
}

static void go_to_peak(struct screen *screen)
{
    struct query query = screen_make_query(&screen->view, &screen->history);
    query.timeline = TIMELINE_COMPLETE;
    AUTO_RESULT struct query_result result = {0};
    screen_submit_query(screen, &query);
    if (!screen_wait_for_query(screen, &result) || !timeline_select_peak(&screen->history, &result))
        screen_show_message(screen, "There is no history to look through.");
}

static void toggle_baseline(struct screen *screen)
{
    history_toggle_baseline(&screen->history, screen->view.scope.window);
    screen->view.baseline_file = nullptr;
    if (screen->history.baseline)
        screen_show_message(screen, "Baseline set. o orders by the change, and b clears it.");
    else if (screen->view.ranking.order.kind == COLUMN_CHANGE)
        screen->view.ranking.order = (struct column){0};
}

static void quit(struct screen *screen)
{
    screen->has_quit = true;
}

void commands_run(struct screen *screen, enum action action)
{
    static void (*const commands[ACTION_COUNT])(struct screen *) = {
        [ACTION_PERCENT_LIMIT] = menu_prompt_for_limit,
        [ACTION_MENU] = menu_open_selection,
        [ACTION_BACK] = go_back,
        [ACTION_PERCENT_BASE] = toggle_percent_base,
        [ACTION_ANNOTATE] = annotate,
        [ACTION_FLAME] = toggle_flame,
        [ACTION_WAITS] = toggle_waits,
        [ACTION_NEXT_EVENT] = next_event,
        [ACTION_INLINES] = toggle_inlines,
        [ACTION_FRAMES] = select_next_frame_mode,
        [ACTION_DETAILS] = window_open_run,
        [ACTION_HOLD] = toggle_hold,
        [ACTION_ZERO] = zero,
        [ACTION_PEAK] = go_to_peak,
        [ACTION_BASELINE] = toggle_baseline,
        [ACTION_PRINT] = saving_request_print,
        [ACTION_SAVE] = saving_open_prompt,
        [ACTION_HELP] = window_open_help,
        [ACTION_QUIT] = quit,
    };
    if (commands[action])
        commands[action](screen);
    else if (action == ACTION_EARLIER || action == ACTION_WIDEN)
        move_in_time(screen, -1, -(action == ACTION_EARLIER));
    else if (action == ACTION_LATER || action == ACTION_NARROW)
        move_in_time(screen, 1, action == ACTION_LATER);
    else if (action_table[action].group == ACTION_GROUP_ZOOM)
        zoom_toggle(screen, action);
}

static void open_pending_function(struct screen *screen)
{
    const struct profile *profile = screen->result.profile;
    const struct function *function = hits_find_function(profile, screen->pending_function);
    if (function)
        screen_open(screen, annotate_pane_create(function->id));
    else if (profile->summary.run->has_ended && !screen->result.has_pending_names)
        screen_show_message(screen, "No samples in %s.", screen->pending_function);
    else
        return;
    screen->pending_function = nullptr;
}

void commands_run_pending(struct screen *screen)
{
    if (screen->is_wait_event_pending)
        screen->is_wait_event_pending = !show_waits(screen);
    // A prompt edits the search of the top pane, which must not change under it.
    if (screen->pending_function && !screen->prompt.label)
        open_pending_function(screen);
}
