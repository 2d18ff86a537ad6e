#include "ui/command/command.h"

#include "ui/io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define LOG_SHOWN_MAX MIB // Longer output stays in its file.

enum { STATUS_CANNOT_RUN = 126, STATUS_NOT_FOUND = 127, STATUS_SIGNAL_BASE = 128 };

static void destroy_command(struct command *command)
{
    cleanup_close(&command->launch.control);
    cleanup_close(&command->launch.gate);
    cleanup_close(&command->launch.log);
    free(command->log_path);
    free(command);
}

// It has a name so that it can be followed meanwhile, and is not lost if we are killed.
static bool open_log(struct command *command, struct error *error)
{
    const char *directory = getenv("TMPDIR");
    directory = directory && *directory ? directory : P_tmpdir;
    command->log_path = alloc_printf("%s/stacktop-XXXXXX.log", directory);
    command->launch.log = mkostemps(command->log_path, strlen(".log"), O_CLOEXEC);
    return command->launch.log >= 0 ||
           error_fail(error, "cannot keep the command's output in %s: %m; set TMPDIR", directory);
}

static bool open_sockets(int *ours, int *theirs)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0)
        return false;
    *ours = pair[0];
    *theirs = pair[1];
    return true;
}

static bool fork_supervisor(struct command *command)
{
    struct supervisor_launch *ours = &command->launch;
    AUTO_CLOSE int control = -1;
    AUTO_CLOSE int gate = -1;
    if (!open_sockets(&ours->control, &control) || !open_sockets(&ours->gate, &gate))
        return false;
    command->supervisor = fork();
    if (command->supervisor == 0) {
        close(ours->control);
        close(ours->gate);
        supervisor_run(
            &(struct supervisor_launch){ours->arguments, ours->output, ours->log, control, gate});
    }
    return command->supervisor > 0;
}

static bool start_supervisor(struct command *command, struct error *error)
{
    if (fork_supervisor(command)) {
        bool answered = supervisor_receive(command->launch.control, &command->pid);
        if (answered && command->pid > 0)
            return true;
        waitpid(command->supervisor, nullptr, 0);
        errno = answered ? -command->pid : ECHILD;
    }
    return error_fail(error, "cannot start a process for %s: %m", command->launch.arguments[0]);
}

struct command *command_create(char **arguments, enum command_output output, struct error *error)
{
    struct command *command = ALLOC(struct command);
    command->launch =
        (struct supervisor_launch){arguments, output, .log = -1, .control = -1, .gate = -1};
    if ((output != COMMAND_OUTPUT_LOGGED || open_log(command, error)) &&
        start_supervisor(command, error))
        return command;
    if (command->launch.log >= 0)
        unlink(command->log_path);
    destroy_command(command);
    return nullptr;
}

bool command_release(struct command *command, struct error *error)
{
    const char *name = command->launch.arguments[0];
    int failure;
    command->is_released = true;
    if (!supervisor_send(command->launch.gate, 0) ||
        !supervisor_receive(command->launch.gate, &failure))
        return true;
    command->exec_status = failure == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    if (failure == ENOENT && !strchr(name, '/'))
        return error_fail(error, "cannot run %s: command not found; check the name and PATH", name);
    return error_fail(error, "cannot run %s: %s", name, strerror(failure));
}

static bool has_exited(const struct command *command)
{
    return poll(&(struct pollfd){.fd = command->launch.control, .events = POLLIN}, 1, 0) > 0;
}

// A command that exits by itself may leave daemons running on purpose.
static int choose_request(const struct command *command, bool exited, int stop_signal)
{
    if (!stop_signal)
        return exited ? SUPERVISOR_DETACH : SIGTERM;
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool was_typed = (stop_signal == SIGINT || stop_signal == SIGQUIT) &&
                     tcgetpgrp(terminal) == getpgid(command->pid);
    return was_typed ? 0 : stop_signal;
}

static int wait_for_status(const struct command *command)
{
    int status;
    if (!supervisor_receive(command->launch.control, &status))
        status = W_EXITCODE(0, SIGKILL); // PDEATHSIG killed the command with its supervisor.
    waitpid(command->supervisor, nullptr, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_SIGNAL_BASE + WTERMSIG(status);
}

static void show_log(const struct command *command, struct messages *messages)
{
    struct stat file;
    if (fstat(command->launch.log, &file) != 0)
        return;
    size_t size = MIN((size_t)file.st_size, LOG_SHOWN_MAX);
    AUTO_FREE char *data = alloc_bytes(size);
    if (file.st_size <= (off_t)LOG_SHOWN_MAX &&
        pread(command->launch.log, data, size, 0) == file.st_size &&
        output_write(STDOUT_FILENO, data, size))
        unlink(command->log_path);
    else
        messages_print(messages, "the command's output is in %s", command->log_path);
}

int command_finish(struct command *command, int stop_signal, struct messages *messages)
{
    bool exited = has_exited(command);
    bool ran = command->is_released && !command->exec_status;
    supervisor_send(command->launch.control,
                    ran ? choose_request(command, exited, stop_signal) : SIGKILL);
    int status = wait_for_status(command);
    if (command->log_path)
        show_log(command, messages);
    if (!ran) {
        status = command->exec_status;
    } else if (!exited && !stop_signal) {
        messages_print(messages, "%s was still running, and has been ended",
                       command->launch.arguments[0]);
        status = 0;
    }
    destroy_command(command);
    return status;
}
