// Always has one running thread, which starts its successor and exits after 30 ms of CPU time in
// chain_work. Once the file "start" exists, 20 more threads run measured_work instead, and then the
// process exits.
#include "clocks.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static int remaining_count = 20;

static __attribute__((noinline)) void chain_work(void)
{
    consume_cpu(30);
}

static __attribute__((noinline)) void measured_work(void)
{
    consume_cpu(30);
    if (--remaining_count == 0)
        _exit(0);
}

static void *run_thread(void *unused)
{
    if (access("start", F_OK) == 0)
        measured_work();
    else
        chain_work();
    pthread_t successor;
    if (pthread_create(&successor, NULL, run_thread, NULL) != 0 || pthread_detach(successor) != 0)
        exit(1);
    return unused;
}

int main(void)
{
    run_thread(NULL);
    return pause();
}
