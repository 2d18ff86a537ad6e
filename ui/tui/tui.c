#include "ui/tui/tui.h"

#include "base/clock.h"
#include "base/heap.h"
#include "ui/tui/saving.h"
#include "ui/tui/screen_control.h"
#include "ui/tui/terminal.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

static constexpr size_t HEAP_RESERVE_MAX = 384 * MIB;
static constexpr size_t QUERY_BYTES_PER_NODE = 300;

struct tui_loop {
    const struct session *session;
    struct terminal *terminal;
    struct screen *screen;
    bool needs_drawing;
    bool has_hung_up;
    bool has_unseen_outcome; // A save ended with no frame left to show that.
    int end_signal;
};

static void read_signals(struct tui_loop *loop)
{
    struct signalfd_siginfo info;
    while (read(loop->session->signals, &info, sizeof info) == sizeof info) {
        if (info.ssi_signo == SIGWINCH)
            terminal_resize(loop->terminal);
        else if (info.ssi_signo == SIGTSTP)
            terminal_suspend(loop->terminal);
        else if (info.ssi_signo == SIGCONT)
            terminal_repaint(loop->terminal);
        else
            loop->end_signal = (int)info.ssi_signo;
        if (info.ssi_signo == SIGINT && loop->screen->has_quit)
            worker_cancel(&loop->screen->save_worker);
    }
}

// Panes learn their size by drawing, so each event of a burst needs the frame before it drawn.
static void read_keys(struct tui_loop *loop)
{
    struct input_event event;
    for (bool is_first = true;
         !screen_should_exit(loop->screen) && terminal_read(loop->terminal, &event);
         is_first = false) {
        if (!is_first)
            screen_draw(loop->screen, terminal_canvas(loop->terminal));
        screen_handle_input(loop->screen, event);
    }
}

static void handle_events(struct tui_loop *loop)
{
    enum { FROM_KEYS, FROM_SIGNALS, FROM_SINK, FROM_QUERY, FROM_SAVE, FROM_OUTPUT };
    struct screen *screen = loop->screen;
    bool is_refreshing = screen->query.worker.is_busy;
    bool watches_sink = !is_refreshing && !screen->needs_refresh;
    struct pollfd sources[] = {
        [FROM_KEYS] = {terminal_input(loop->terminal), POLLIN, 0},
        [FROM_SIGNALS] = {loop->session->signals, POLLIN, 0},
        [FROM_SINK] = {watches_sink ? loop->session->sink.changed->descriptor : -1, POLLIN, 0},
        [FROM_QUERY] = {screen->query.worker.finished.descriptor, POLLIN, 0},
        [FROM_SAVE] = {screen->save_worker.finished.descriptor, POLLIN, 0},
        [FROM_OUTPUT] = {STDOUT_FILENO, loop->needs_drawing ? POLLOUT : 0, 0},
    };
    struct timespec pause = clock_timespec(MAX(screen->next_refresh - clock_now(), 0));
    if (ppoll(sources, countof(sources), screen->needs_refresh ? &pause : nullptr, nullptr) < 0)
        return;
    loop->needs_drawing |= sources[FROM_KEYS].revents || sources[FROM_SIGNALS].revents ||
                           sources[FROM_QUERY].revents || sources[FROM_SAVE].revents;
    if (sources[FROM_SIGNALS].revents)
        read_signals(loop);
    loop->has_hung_up = (sources[FROM_KEYS].revents | sources[FROM_OUTPUT].revents) &
                        (POLLHUP | POLLERR | POLLNVAL);
    if (loop->end_signal || loop->has_hung_up)
        return;
    screen->needs_refresh |= sources[FROM_SINK].revents != 0;
    // Keys act on what the user saw, so they come before a refresh, which they may cancel.
    if (sources[FROM_KEYS].revents)
        read_keys(loop);
    if (sources[FROM_QUERY].revents && !screen_should_exit(screen))
        screen_finish_refresh(screen);
    if (sources[FROM_SAVE].revents && !screen->is_interrupted) {
        saving_finish(screen, &(struct error){0}); // The screen shows the error.
        loop->has_unseen_outcome = screen->has_quit;
    }
    if (screen->needs_refresh && clock_now() >= screen->next_refresh)
        screen_begin_refresh(screen);
}

// On a busy machine a key would mostly wait for a CPU. The pause between refreshes bounds what this
// takes from others. It is for this thread alone, and only where the user has chosen no priority.
static void raise_priority(void)
{
    enum { SCREEN_NICENESS = -10 };
    if (getpriority(PRIO_PROCESS, 0) == 0 && sched_getscheduler(0) == SCHED_OTHER &&
        sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0}) == 0)
        setpriority(PRIO_PROCESS, 0, SCREEN_NICENESS);
}

// Without a memory cap, the pages that queries will need are faulted in before the first frame.
static void prepare_query_thread(void *argument, const atomic_bool *)
{
    const struct tui_loop *loop = argument;
    raise_priority();
    const struct memory_budget *budget = loop->session->options->histogram.budget;
    struct snapshot *snapshot = histogram_take_snapshot(loop->session->sink.histogram);
    if (budget)
        heap_reserve(MIN(budget->size / 2, HEAP_THREAD_RESERVE_MAX), 0);
    else
        heap_reserve(HEAP_RESERVE_MAX, snapshot_get_node_count(snapshot) * QUERY_BYTES_PER_NODE);
    snapshot_unref(snapshot);
}

// A save outlasts a stop signal or a hangup. Only a further INT, TERM or QUIT cancels it: a closing
// terminal can cause several SIGHUPs.
static bool finish_save(const struct tui_loop *loop, struct error *error)
{
    struct screen *screen = loop->screen;
    if (!screen->is_interrupted)
        screen_run_deferred_action(screen);
    const char *path = saving_get_running_path(screen);
    if (path && !(screen->has_quit && loop->end_signal == SIGINT))
        messages_print(loop->session->messages, "saving %s before exiting; Ctrl-C cancels", path);
    struct pollfd sources[] = {
        {.fd = screen->save_worker.finished.descriptor, .events = POLLIN},
        {.fd = loop->session->signals, .events = POLLIN},
    };
    while (path && !sources[0].revents) {
        poll(sources, countof(sources), -1);
        struct signalfd_siginfo info;
        while (read(loop->session->signals, &info, sizeof info) == sizeof info)
            if (info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM || info.ssi_signo == SIGQUIT)
                worker_cancel(&screen->save_worker);
    }
    bool has_outcome = path || loop->has_unseen_outcome;
    if (!saving_finish(screen, error))
        return false;
    if (has_outcome)
        messages_print(loop->session->messages, "%s", screen->message);
    return true;
}

static void run_loop(struct tui_loop *loop)
{
    struct screen *screen = loop->screen;
    raise_priority();
    worker_submit(&screen->query.worker, prepare_query_thread, loop);
    worker_wait(&screen->query.worker, -1);
    screen_begin_refresh(screen);
    screen_finish_refresh(screen);
    screen->next_refresh = 0; // The first names follow without a pause.
    while (!screen_should_exit(screen) && !loop->end_signal && !loop->has_hung_up) {
        // A stalled terminal misses frames, rather than get them late.
        if (loop->needs_drawing && terminal_is_ready()) {
            screen_draw(screen, terminal_canvas(loop->terminal));
            terminal_show(loop->terminal);
            loop->needs_drawing = false;
        }
        loop->needs_drawing |= screen_run_deferred_action(screen);
        handle_events(loop);
    }
    if (screen->is_interrupted)
        read_signals(loop);
}

bool tui_run(const struct session *session, int *end_signal, struct error *error)
{
    struct tui_loop loop = {session, terminal_open(error), .needs_drawing = true};
    if (!loop.terminal)
        return false;
    loop.screen = screen_create(session, &session->options->view, charset_of_locale(),
                                terminal_has_color(loop.terminal), error);
    if (loop.screen)
        run_loop(&loop);
    terminal_close(loop.terminal);
    if (!loop.screen)
        return false;
    bool ok = finish_save(&loop, error);
    screen_destroy(loop.screen);
    *end_signal = loop.end_signal;
    return ok;
}
