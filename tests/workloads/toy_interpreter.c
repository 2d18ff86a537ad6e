// toy_interpreter global|key|tls MODE [SECONDS]: keeps a list of frames as an interpreter does, and
// finds each thread's list in that kind of storage. It writes "ready", and spins while the file
// ./hold exists. Then each thread or child runs for SECONDS of CPU time. Built as a library, it is
// run by toy_loader.c.
//
// Its frame `first` always calls native_first, and `second` native_second. The MODEs are:
//     run      alternate between them every few microseconds, on a second thread too unless
//     `global` fork     the same in a series of short-lived children diverge  the same in a parent,
//     and in a child that uses another kind of storage fault    cause page faults in both sleep
//     sleep briefly in both block    block in native_first, and on a second thread in native_second
#include "toy_interpreter.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef TLS_PADDING
#define TLS_PADDING 24
#endif

volatile enum toy_storage toy_storage;
struct toy_thread toy_global;
pthread_key_t toy_key;
__thread struct toy_thread *toy_tls;
__thread char toy_padding[TLS_PADDING] = {1}; // Precedes toy_tls.

static const char *mode;
static double cpu_seconds;

static int is_mode(const char *name)
{
    return strcmp(mode, name) == 0;
}

__attribute__((always_inline)) static inline void do_work(int iteration_count)
{
    if (is_mode("block")) {
        puts("ready");
        pause();
    } else if (is_mode("sleep")) {
        usleep(iteration_count / 4);
    } else if (is_mode("fault")) {
        char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *page = 1;
        munmap(page, 1);
    }
    for (volatile int i = 0; i < iteration_count; i = i + 1)
        continue;
}

__attribute__((noinline)) static void native_first(void)
{
    do_work(3000);
}

__attribute__((noinline)) static void native_second(void)
{
    do_work(1000);
}

__attribute__((noinline)) static void call_in_frame(struct toy_thread *thread, const char *name,
                                                    void (*function)(void))
{
    struct toy_frame frame = {name, thread->frame};
    __asm__ volatile("" : : "r"(&frame) : "memory");
    thread->frame = &frame;
    function();
    thread->frame = frame.caller;
}

static double get_cpu_seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void *run_thread(void *is_second)
{
    struct toy_frame root = {"root", NULL};
    struct toy_thread local, *thread = toy_storage == TOY_STORAGE_GLOBAL ? &toy_global : &local;
    thread->frame = &root;
    if (toy_storage == TOY_STORAGE_KEY)
        pthread_setspecific(toy_key, thread);
    if (toy_storage == TOY_STORAGE_TLS)
        toy_tls = thread;
    while (access("hold", F_OK) == 0)
        continue;
    double end = get_cpu_seconds() + cpu_seconds;
    if (is_second)
        call_in_frame(thread, "second", native_second);
    while (get_cpu_seconds() < end) {
        for (int i = 0; i < 20; i++) {
            call_in_frame(thread, "first", native_first);
            call_in_frame(thread, "second", native_second);
        }
    }
    thread->frame = NULL;
    pthread_setspecific(toy_key, NULL);
    toy_tls = NULL;
    return NULL;
}

static pid_t fork_worker(void)
{
    pid_t pid = fork();
    if (!pid)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

int toy_main(int argc, char **argv);
int toy_main(int argc, char **argv)
{
    mode = argv[2];
    cpu_seconds = argc > 3 ? atof(argv[3]) : 60;
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 0; i < 40; i++) // glibc keeps the values of keys from 32 on in another block.
        pthread_key_create(&toy_key, NULL);
    toy_storage = !strcmp(argv[1], "global") ? TOY_STORAGE_GLOBAL
                  : !strcmp(argv[1], "key")  ? TOY_STORAGE_KEY
                                             : TOY_STORAGE_TLS;
    if (is_mode("diverge") && !fork_worker())
        toy_storage = TOY_STORAGE_GLOBAL;
    if (!is_mode("block"))
        puts("ready");
    while (is_mode("fork") && fork_worker())
        wait(NULL);
    pthread_t thread;
    int has_thread = toy_storage != TOY_STORAGE_GLOBAL && (is_mode("run") || is_mode("block"));
    if (has_thread)
        pthread_create(&thread, NULL, run_thread, argv[0]);
    run_thread(NULL);
    wait(NULL);
    return has_thread ? pthread_join(thread, NULL) : 0;
}

#ifndef AS_LIBRARY
int main(int argc, char **argv)
{
    return toy_main(argc, argv);
}
#endif
