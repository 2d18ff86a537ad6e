// key_timer TEXT COMMAND...: runs the command on a 160x50 terminal, and measures key latencies.
//
// It prints the command's process id, then the milliseconds until it draws TEXT. For each line of
// input, "BYTES" or "BYTES<tab>TEXT", it types the bytes and prints the milliseconds until the last
// byte of what the command draws, or until it draws TEXT. At the end of input it kills the command.
#include "tests/workloads/clocks.h"

#include <err.h>
#include <poll.h>
#include <pty.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIMEOUT_MS = 20000, QUIET_MS = 40, OVERLAP = 64 };

// Returns the next output, after the last OVERLAP bytes of the previous one: TEXT may span both.
static const char *read_output(int terminal, int timeout_ms)
{
    static char output[OVERLAP + 65536];
    if (poll(&(struct pollfd){terminal, POLLIN, 0}, 1, timeout_ms) <= 0)
        return NULL;
    size_t length = strlen(output), retained = length < OVERLAP ? length : OVERLAP;
    memmove(output, output + length - retained, retained);
    ssize_t size = read(terminal, output + retained, sizeof output - retained - 1);
    if (size <= 0)
        errx(1, "the command has ended");
    output[retained + size] = 0;
    return output;
}

static void measure_latency(int terminal, double start, const char *text)
{
    const char *output;
    do {
        output = read_output(terminal, TIMEOUT_MS);
        if (!output || read_milliseconds(CLOCK_MONOTONIC) - start > TIMEOUT_MS)
            errx(1, "the command did not draw %s", text ? text : "anything");
    } while (text && !strstr(output, text));
    double end = read_milliseconds(CLOCK_MONOTONIC);
    while (read_output(terminal, QUIET_MS))
        end = text ? end : read_milliseconds(CLOCK_MONOTONIC);
    printf("%.3f\n", end - start);
}

// The command must not stall on its output meanwhile.
static bool read_request(int terminal, char *request, int size)
{
    struct pollfd watched[] = {{STDIN_FILENO, POLLIN, 0}, {terminal, POLLIN, 0}};
    while (poll(watched, 2, -1) > 0 && !watched[0].revents)
        read_output(terminal, 0);
    return fgets(request, size, stdin);
}

int main(int count, char **arguments)
{
    int terminal;
    double start = read_milliseconds(CLOCK_MONOTONIC);
    pid_t pid = count < 3 ? -1 : forkpty(&terminal, NULL, NULL, &(struct winsize){50, 160, 0, 0});
    if (pid < 0)
        errx(1, "cannot run the command");
    if (pid == 0) {
        setenv("TERM", "xterm-256color", true);
        execvp(arguments[2], arguments + 2);
        _exit(1);
    }
    // Under load, this process should not wait for a CPU.
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    setvbuf(stdin, NULL, _IONBF, 0);
    setlinebuf(stdout);
    printf("%d\n", pid);
    measure_latency(terminal, start, arguments[1]);
    for (char request[256]; read_request(terminal, request, sizeof request);) {
        char *rest = request;
        const char *keys = strsep(&rest, "\t\n"), *text = strsep(&rest, "\n");
        start = read_milliseconds(CLOCK_MONOTONIC);
        if (write(terminal, keys, strlen(keys)) < 0)
            err(1, "cannot type");
        measure_latency(terminal, start, text && *text ? text : NULL);
    }
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return 0;
}
