// crowd KIND COUNT: makes the file "ready" once it has set up, and then works for ever.
//   processes, threads, mappings   so many of them, idle, beside one busy thread
//   forks                          starts short processes, one after another
//   switches                       sleeps up to COUNT times a second
#include "tests/bench/workloads/hot_spot.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void *rest(void *unused)
{
    pause();
    return unused;
}

static void add_process(void)
{
    pid_t pid = fork();
    if (pid < 0)
        err(1, "fork");
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(0);
    }
}

static void add_thread(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    pthread_t thread;
    if (pthread_create(&thread, &attributes, rest, NULL) != 0)
        errx(1, "cannot start a thread");
}

// Mappings of one page at one offset never merge.
static void add_mapping(int file)
{
    if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0) == MAP_FAILED)
        err(1, "mmap");
}

static void run_true(void)
{
    pid_t pid;
    if (posix_spawnp(&pid, "true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0)
        waitpid(pid, NULL, 0);
}

int main(int count, char **arguments)
{
    if (count != 3)
        errx(2, "usage: crowd KIND COUNT");
    const char *kind = arguments[1];
    long size = strtol(arguments[2], NULL, 10);
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    for (long i = 0; i < size; i++) {
        if (strcmp(kind, "processes") == 0)
            add_process();
        else if (strcmp(kind, "threads") == 0)
            add_thread();
        else if (strcmp(kind, "mappings") == 0)
            add_mapping(file);
    }
    prctl(PR_SET_TIMERSLACK, 1);
    close(creat("ready", 0600));
    for (;;) {
        if (strcmp(kind, "forks") == 0)
            run_true();
        else if (strcmp(kind, "switches") == 0 && size > 0)
            usleep((useconds_t)(1000000 / size));
        else
            hot_spot();
    }
}
