// The command that we launch. It runs under a supervisor process, which terminates it and its
// descendants if we exit first for any reason.
#pragma once

#include "base/error.h"
#include "ui/command/supervisor.h"
#include "ui/io/messages.h"

struct command {
    struct supervisor_launch launch; // With our sockets. `control` is readable once it has exited.
    pid_t supervisor, pid;
    char *log_path; // nullptr unless the output is logged.
    bool is_released;
    int exec_status; // Not 0 if exec failed.
};

// Forks a process that waits for command_release. Call it before any thread starts and before
// signals or limits are changed, so that the command inherits what we did.
struct command *command_create(char **arguments, enum command_output output, struct error *error);

// Lets it run. If it cannot, command_finish will give 126 or 127, as a shell does.
bool command_release(struct command *command, struct error *error);

// Ends it if it is still running, shows its logged output, and frees it. `stop_signal` is the
// signal that is ending us, or 0. Returns its exit status as a shell would give it, or 0 if it was
// ended only because the run was over.
int command_finish(struct command *command, int stop_signal, struct messages *messages);
