// process_tree FIFO [IDLE_THREAD_COUNT]: threads and child processes with known CPU times.
//
// It starts a thread and a child, writes the thread's id to "early.tid", creates "ready", and waits
// until FIFO is opened for writing. Then it starts another thread and another child. Each of the
// four consumes 300 ms of CPU time in a function of its own.
#include "clocks.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void wait_for_start(int descriptor)
{
    char byte;
    if (read(descriptor, &byte, 1) != 1)
        exit(1);
}

static void write_number(const char *path, int number)
{
    FILE *file = fopen(path, "w");
    if (!file)
        exit(1);
    fprintf(file, "%d\n", number);
    fclose(file);
}

// The durations differ, so that the compiler does not merge the functions.
#define DEFINE_WORK(name, milliseconds)                                                            \
    static __attribute__((noinline, used)) void *name(void *unused)                                \
    {                                                                                              \
        consume_cpu(milliseconds);                                                                 \
        return unused;                                                                             \
    }
DEFINE_WORK(early_thread, 299.8)
DEFINE_WORK(early_child, 299.9)
DEFINE_WORK(late_thread, 300.1)
DEFINE_WORK(late_child, 300.2)

static void *run_early_thread(void *start_pipe)
{
    write_number("early.tid", gettid());
    write_number("ready", 1);
    wait_for_start(*(int *)start_pipe);
    return early_thread(NULL);
}

static void *run_idle_thread(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    int start_pipe[2];
    if (argc < 2 || pipe(start_pipe) != 0)
        return 2;
    if (fork() == 0) {
        close(start_pipe[1]);
        wait_for_start(start_pipe[0]);
        _exit(early_child(NULL) != NULL);
    }
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 256 << 10);
    pthread_t early, late;
    for (int i = argc > 2 ? atoi(argv[2]) : 0; i > 0; i--)
        pthread_create(&late, &small_stack, run_idle_thread, NULL);
    pthread_create(&early, NULL, run_early_thread, start_pipe);

    if (open(argv[1], O_RDONLY) < 0 || write(start_pipe[1], "go", 2) != 2)
        return 1;
    if (fork() == 0)
        _exit(late_child(NULL) != NULL);
    pthread_create(&late, NULL, late_thread, NULL);
    pthread_join(early, NULL);
    pthread_join(late, NULL);
    while (wait(NULL) > 0)
        continue;
    return 0;
}
