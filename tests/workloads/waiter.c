// waiter MODE [CYCLE_COUNT]: threads that spend time off the CPU. It creates the file "ready" once
// they have started.
//
//     sleeps     alternates between long_sleep and short_sleep
//     works      alternates between long_sleep and work
//     ping-pong  as `sleeps`, beside two threads that exchange a byte through pipes
//     deadlock   two threads that each wait for the other's mutex
//
// After CYCLE_COUNT cycles it prints the percentage of the wall time in long_sleep, and exits.
#include "clocks.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile int sink; // Written after each call, to prevent tail calls.

static NOINLINE void long_sleep(void)
{
    sink = usleep(30000);
}

static NOINLINE void short_sleep(void)
{
    sink = usleep(10000);
}

static NOINLINE void work(void)
{
    consume_cpu(10);
}

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;

static NOINLINE void *lock_left_then_right(void *unused)
{
    pthread_mutex_lock(&left);
    pthread_barrier_wait(&both_hold_one);
    sink = pthread_mutex_lock(&right);
    return unused;
}

static NOINLINE void *lock_right_then_left(void *unused)
{
    pthread_mutex_lock(&right);
    pthread_barrier_wait(&both_hold_one);
    sink = pthread_mutex_lock(&left);
    return unused;
}

static int requests[2], replies[2];

static NOINLINE void *send_requests(void *unused)
{
    for (char byte = 0; write(requests[1], &byte, 1) == 1 && read(replies[0], &byte, 1) == 1;)
        sink = 0;
    return unused;
}

static NOINLINE void *send_replies(void *unused)
{
    for (char byte; read(requests[0], &byte, 1) == 1 && write(replies[1], &byte, 1) == 1;)
        sink = 1;
    return unused;
}

static pthread_t start_pair(void *(*first)(void *), void *(*second)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, first, NULL);
    pthread_create(&thread, NULL, second, NULL);
    return thread;
}

static double measure_wall_time(void (*function)(void))
{
    double start = read_milliseconds(CLOCK_MONOTONIC);
    function();
    return read_milliseconds(CLOCK_MONOTONIC) - start;
}

int main(int argc, char **argv)
{
    if (argc < 2 || pipe(requests) || pipe(replies))
        return 2;
    if (strcmp(argv[1], "deadlock") == 0) {
        pthread_barrier_init(&both_hold_one, NULL, 2);
        pthread_t thread = start_pair(lock_left_then_right, lock_right_then_left);
        close(creat("ready", 0600));
        return pthread_join(thread, NULL) != 0;
    }
    if (strcmp(argv[1], "ping-pong") == 0)
        start_pair(send_requests, send_replies);
    close(creat("ready", 0600));

    double long_sleep_time = 0, other_time = 0;
    for (int i = argc > 2 ? atoi(argv[2]) : INT_MAX; i > 0; i--) {
        long_sleep_time += measure_wall_time(long_sleep);
        other_time += measure_wall_time(strcmp(argv[1], "works") == 0 ? work : short_sleep);
    }
    return printf("%f\n", 100 * long_sleep_time / (long_sleep_time + other_time)) < 0;
}
