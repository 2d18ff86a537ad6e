// The supervisor is a fork of ours, and the command's parent. It is a subreaper and outlives us, so
// it can terminate the whole process tree even after we have been killed, while the command stays
// in the terminal's foreground process group.
//
// Over its socket it sends two ints: the command's pid (or a negated errno), and later its wait
// status. It receives one request. A closed socket is the request SIGTERM.
#pragma once

#include "base/types.h"

// Any other request is the signal for the process tree. 0 means that it has received one already.
constexpr int SUPERVISOR_DETACH = -1;

enum command_output {
    COMMAND_OUTPUT_SHARED,   // Our standard output and error.
    COMMAND_OUTPUT_TO_ERROR, // All to standard error, because a report goes to standard output.
    COMMAND_OUTPUT_LOGGED,   // To a file, to be shown once the screen has closed.
};

struct supervisor_launch {
    char **arguments;
    enum command_output output;
    int log;     // The file for COMMAND_OUTPUT_LOGGED, or -1.
    int control; // The supervisor's socket.
    int gate;    // The command waits for an int on this socket, and answers an errno if exec fails.
};

[[noreturn]] void supervisor_run(const struct supervisor_launch *launch);

bool supervisor_send(int socket, int number);
bool supervisor_receive(int socket, int *number); // False once the other end has closed.
