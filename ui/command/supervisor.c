#include "ui/command/supervisor.h"

#include "base/clock.h"
#include "base/id_table.h"
#include "base/procfs/task.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define GRACE_PERIOD (2 * SECOND) // For each signal to work before a stronger one follows.

enum { ORPHAN_CHECK_MS = 20 }; // A subreaper is not notified of an adoption.

struct supervisor {
    const struct supervisor_launch *launch;
    pid_t command;     // 0 once it has been reaped.
    int child_signals; // A signalfd for SIGCHLD.
    int output;        // The pipe that is copied to the log, or -1.
};

bool supervisor_send(int socket, int number)
{
    return send(socket, &number, sizeof number, MSG_NOSIGNAL) == sizeof number;
}

bool supervisor_receive(int socket, int *number)
{
    return TEMP_FAILURE_RETRY(recv(socket, number, sizeof *number, 0)) == sizeof *number;
}

// In a session of its own the command cannot reach the screen through /dev/tty either.
static void leave_terminal(int output)
{
    setsid();
    int null_device = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (null_device >= 0 && isatty(STDIN_FILENO))
        dup2(null_device, STDIN_FILENO);
    if (isatty(STDERR_FILENO))
        dup2(output, STDERR_FILENO);
    dup2(output, STDOUT_FILENO);
}

[[noreturn]] static void exec_command(const struct supervisor_launch *launch, int output)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(launch->control);
    if (output >= 0)
        leave_terminal(output);
    else if (launch->output == COMMAND_OUTPUT_TO_ERROR)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    int message;
    if (supervisor_receive(launch->gate, &message)) {
        execvp(launch->arguments[0], launch->arguments);
        supervisor_send(launch->gate, errno);
    }
    _exit(EXIT_FAILURE);
}

// Returns whether any child is left.
static bool reap_children(struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    while (read(supervisor->child_signals, &info, sizeof info) > 0)
        continue;
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid == supervisor->command) {
            supervisor_send(supervisor->launch->control, status);
            supervisor->command = 0;
        }
    }
    return pid == 0;
}

// The command writes to a pipe, because it would truncate the log by opening /dev/stdout.
static void copy_output(struct supervisor *supervisor)
{
    char data[64 * KIB]; // All that a pipe holds.
    ssize_t size = supervisor->output < 0 ? -1 : read(supervisor->output, data, sizeof data);
    if (size == 0) {
        supervisor->output = -1;
    } else if (size > 0) {
        ssize_t logged = write(supervisor->launch->log, data, (size_t)size);
        logged = MAX(logged, 0);
        // On a full disk, a corrupted screen is better than lost output.
        if (logged < size && write(STDERR_FILENO, data + logged, (size_t)(size - logged)) < 0)
            supervisor->output = -1;
    }
}

// Copies output and reaps children. Returns whether `control` is readable.
static bool poll_events(struct supervisor *supervisor, int control, int timeout)
{
    struct pollfd watched[] = {
        {.fd = control, .events = POLLIN},
        {.fd = supervisor->child_signals, .events = POLLIN},
        {.fd = supervisor->output, .events = POLLIN},
    };
    poll(watched, countof(watched), timeout);
    copy_output(supervisor);
    reap_children(supervisor);
    return watched[0].revents;
}

// Only our own children are signalled: their pids cannot be reused before we reap them, and each
// gets the chance to end its own children cleanly. Those that it leaves become ours.
static void signal_child(pid_t pid, int number, struct identity_table *signalled)
{
    siginfo_t state;
    uint32_t known = signalled->index.count;
    if (pid > 0 && waitid(P_PID, (id_t)pid, &state, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        identity_table_intern(signalled, (identity)pid) == known) {
        kill(pid, number);
        kill(pid, SIGCONT);
    }
}

static void signal_children(const struct supervisor *supervisor, int number,
                            struct identity_table *signalled)
{
    signal_child(supervisor->command, number, signalled);
    AUTO_ARRAY pid_t *children = procfs_list_children();
    for (size_t i = 0; i < arrlenu(children); i++)
        signal_child(children[i], number, signalled);
}

// A shell's background jobs ignore the terminal's signals, so these are only for the command.
static void terminate_children(struct supervisor *supervisor, int number)
{
    bool is_for_all = number == SIGTERM || number == SIGKILL;
    struct identity_table signalled = {0};
    nanos deadline = clock_now() + GRACE_PERIOD;
    while (reap_children(supervisor) && (is_for_all || supervisor->command) &&
           clock_now() < deadline) {
        signal_children(supervisor, number, &signalled);
        poll_events(supervisor, -1, ORPHAN_CHECK_MS);
    }
    identity_table_deinit(&signalled);
}

static void handle_request(struct supervisor *supervisor)
{
    while (!poll_events(supervisor, supervisor->launch->control, -1))
        continue;
    int request;
    if (!supervisor_receive(supervisor->launch->control, &request))
        request = SIGTERM;
    if (request == SUPERVISOR_DETACH)
        return;
    if (request != SIGTERM)
        terminate_children(supervisor, request);
    terminate_children(supervisor, SIGTERM);
    terminate_children(supervisor, SIGKILL);
}

// The signals that end stacktop and the command must not end the supervisor too.
static int open_child_signals(void)
{
    sigset_t set;
    sigfillset(&set);
    sigprocmask(SIG_BLOCK, &set, nullptr);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return signalfd(-1, &set, SFD_NONBLOCK);
}

void supervisor_run(const struct supervisor_launch *launch)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int output[2] = {-1, -1};
    bool ready = launch->log < 0 || pipe2(output, O_CLOEXEC) == 0;
    pid_t command = ready ? fork() : -1;
    if (command == 0)
        exec_command(launch, output[1]);

    int child_signals = command > 0 ? open_child_signals() : -1;
    supervisor_send(launch->control, child_signals >= 0 ? command : -errno);
    if (child_signals < 0)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_NAME, "command-keeper");
    close(launch->gate);
    if (launch->log >= 0) {
        close(output[1]);
        fcntl(output[0], F_SETFL, O_NONBLOCK);
    }
    struct supervisor supervisor = {launch, command, child_signals, output[0]};
    handle_request(&supervisor);
    copy_output(&supervisor);
    _exit(EXIT_SUCCESS);
}
