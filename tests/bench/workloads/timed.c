// timed FILE COMMAND...: runs it, and writes its wall time in ms and its peak memory in MB to FILE.
#include "tests/workloads/clocks.h"

#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    double start = read_milliseconds(CLOCK_MONOTONIC);
    pid_t pid;
    int status;
    struct rusage usage;
    if (count < 3 || posix_spawnp(&pid, arguments[2], NULL, NULL, arguments + 2, environ) != 0 ||
        wait4(pid, &status, 0, &usage) != pid)
        errx(1, "cannot run the command");
    double milliseconds = read_milliseconds(CLOCK_MONOTONIC) - start;
    FILE *figures = fopen(arguments[1], "we");
    if (!figures)
        err(1, "%s", arguments[1]);
    fprintf(figures, "%.3f %.3f\n", milliseconds, (double)usage.ru_maxrss / 1024);
    return fclose(figures) != 0 || status != 0;
}
