#include "ui/tui/terminal_restore.h"

#include "base/alloc.h"
#include "base/text.h"
#include "ui/io/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <termios.h>

// A signal handler has no other way to its data.
static struct {
    volatile sig_atomic_t is_armed, timeout;
    int input, output;
    struct termios modes;
    char reset[256];
    struct sigaction previous_actions[NSIG];
    char stack[64 * KIB]; // For when the main thread's own has overflowed.
} restore;

// The handlers stay: they now only pass each signal on.
void terminal_restore_disarm(void)
{
    if (restore.is_armed)
        tcsetattr(restore.input, TCSANOW, &restore.modes);
    restore.is_armed = false;
}

static void restore_terminal(void)
{
    if (!restore.is_armed)
        return;
    terminal_restore_disarm();
    if (poll(&(struct pollfd){restore.output, POLLOUT, 0}, 1, 1000) > 0)
        (void)!write(restore.output, restore.reset, strlen(restore.reset));
}

// A fault comes again on return, with its address, for a sanitizer or a core dump.
static void restore_and_reraise(int number, siginfo_t *info, void *)
{
    restore_terminal();
    sigaction(number, &restore.previous_actions[number], nullptr);
    if (info->si_code <= 0 || (number != SIGSEGV && number != SIGBUS))
        raise(number);
}

static bool is_fatal(int number, const struct sigaction *action)
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};
    for (size_t i = 0; i < countof(harmless); i++)
        if (number == harmless[i])
            return false;
    return action->sa_handler == SIG_DFL || number == SIGSEGV || number == SIGBUS ||
           number == SIGFPE;
}

static void discard_output(int)
{
    int saved = errno;
    if (restore.timeout == TERMINAL_TIMEOUT_ALWAYS ||
        (restore.timeout == TERMINAL_TIMEOUT_ON_SIGNAL && signals_pending_stop())) {
        int null_device = open("/dev/null", O_WRONLY);
        if (null_device >= 0)
            dup2(null_device, restore.output);
        cleanup_close(&null_device);
    }
    errno = saved;
}

void terminal_restore_set_timeout(enum terminal_timeout timeout)
{
    struct timeval interval = {.tv_sec = timeout != TERMINAL_TIMEOUT_NONE};
    restore.timeout = timeout;
    setitimer(ITIMER_REAL, &(struct itimerval){interval, interval}, nullptr);
}

void terminal_restore_arm(int input, const struct termios *modes, int output, const char *reset)
{
    restore.input = input;
    restore.output = output;
    restore.modes = *modes;
    TEXT_COPY(restore.reset, reset);
    restore.is_armed = true;
    atexit(restore_terminal);

    stack_t stack;
    if (sigaltstack(nullptr, &stack) == 0 && stack.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = restore.stack, .ss_size = sizeof restore.stack}, nullptr);
    struct sigaction action = {.sa_sigaction = restore_and_reraise,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, nullptr, &restore.previous_actions[number]) == 0 &&
            is_fatal(number, &restore.previous_actions[number]))
            sigaction(number, &action, nullptr);

    // Other threads keep it blocked, so that it interrupts this one.
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = discard_output}, nullptr);
    pthread_sigmask(SIG_UNBLOCK, &alarm, nullptr);
}
