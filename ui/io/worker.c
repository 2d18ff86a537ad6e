#include "ui/io/worker.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

static void *run_jobs(void *argument)
{
    struct worker *worker = argument;
    while (TEMP_FAILURE_RETRY(sem_wait(&worker->submitted)) == 0 && worker->job) {
        worker->job(worker->argument, &worker->cancelled);
        wakeup_signal(&worker->finished);
    }
    return nullptr;
}

bool worker_init(struct worker *worker, struct error *error)
{
    *worker = (struct worker){0};
    if (!wakeup_init(&worker->finished, error))
        return false;
    sem_init(&worker->submitted, 0, 0);
    // The thread inherits our signal mask, and SIGALRM must interrupt the terminal's thread.
    sigset_t blocked, previous;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    int status = pthread_create(&worker->thread, nullptr, run_jobs, worker);
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    worker->is_started = status == 0;
    if (worker->is_started)
        return true;
    wakeup_deinit(&worker->finished);
    errno = status;
    return error_fail(error, "cannot start a thread: %m");
}

void worker_deinit(struct worker *worker)
{
    if (!worker->is_started)
        return;
    worker_cancel(worker);
    worker_wait(worker, -1);
    worker_submit(worker, nullptr, nullptr);
    pthread_join(worker->thread, nullptr);
    wakeup_deinit(&worker->finished);
}

void worker_submit(struct worker *worker, worker_job *job, void *argument)
{
    worker->job = job;
    worker->argument = argument;
    worker->is_busy = true;
    atomic_store(&worker->cancelled, false);
    sem_post(&worker->submitted);
}

void worker_cancel(struct worker *worker)
{
    atomic_store(&worker->cancelled, true);
}

bool worker_wait(struct worker *worker, int timeout_ms)
{
    struct pollfd finished = {.fd = worker->finished.descriptor, .events = POLLIN};
    if (worker->is_busy && TEMP_FAILURE_RETRY(poll(&finished, 1, timeout_ms)) > 0)
        worker->is_busy = !wakeup_clear(&worker->finished);
    return !worker->is_busy;
}
