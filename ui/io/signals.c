#include "ui/io/signals.h"

#include <signal.h>
#include <sys/signalfd.h>

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

int signals_open(bool for_screen, struct error *error)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < countof(stop_signals); i++)
        sigaddset(&set, stop_signals[i]);
    if (for_screen) {
        sigaddset(&set, SIGWINCH);
        sigaddset(&set, SIGTSTP);
        sigaddset(&set, SIGCONT);
    } else if (is_ignored(SIGHUP)) {
        sigdelset(&set, SIGHUP); // Once blocked, it would arrive in spite of nohup.
    }
    // These two interrupt the blocked write of whichever thread unblocks them.
    sigset_t blocked = set;
    sigaddset(&blocked, SIGALRM);
    sigaddset(&blocked, SIGURG);
    pthread_sigmask(SIG_BLOCK, &blocked, nullptr);

    // Failed writes are reported where they happen.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int descriptor = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (descriptor < 0)
        error_fail(error, "cannot watch for signals: %m");
    return descriptor;
}

int signals_pending_stop(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < countof(stop_signals); i++)
        if (sigismember(&pending, stop_signals[i]))
            return stop_signals[i];
    return 0;
}
