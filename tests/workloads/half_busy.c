// half_busy FIFO: waits until FIFO is opened for writing, then starts a thread that alternates
// between running and sleeping. Prints the CPU time of that thread in seconds.
#include "clocks.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *run_thread(void *unused)
{
    pthread_setname_np(pthread_self(), "half");
    for (int i = 0; i < 100; i++) {
        consume_cpu(10);
        usleep(10000);
    }
    printf("%f\n", read_milliseconds(CLOCK_THREAD_CPUTIME_ID) / 1000);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc < 2 || open(argv[1], O_RDONLY) < 0)
        return 2;
    pthread_create(&thread, NULL, run_thread, NULL);
    return pthread_join(thread, NULL);
}
