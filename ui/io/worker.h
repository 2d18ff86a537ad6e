// Runs one job at a time on a thread of its own. All calls are for the thread that owns the worker.
#pragma once

#include "base/wakeup.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

// The job polls `cancelled`, and returns early once it is set.
typedef void worker_job(void *argument, const atomic_bool *cancelled);

struct worker {
    bool is_started;
    bool is_busy; // From worker_submit until worker_wait returns true.
    atomic_bool cancelled;
    worker_job *job; // nullptr ends the thread.
    void *argument;
    pthread_t thread;
    sem_t submitted;
    struct wakeup finished; // Its descriptor is for poll: readable once the job has returned.
};

// Starts the thread, so that no job can fail later for lack of one. Do not move the worker.
[[nodiscard]] bool worker_init(struct worker *worker, struct error *error);
void worker_deinit(struct worker *worker); // Cancels the job and joins. Accepts the zero value.

// The worker must be idle. The job owns `argument` for as long as the worker is busy.
void worker_submit(struct worker *worker, worker_job *job, void *argument);
void worker_cancel(struct worker *worker); // Does not wait.

// Returns whether the worker is idle, after waiting up to `timeout_ms`, or with -1 until it is.
bool worker_wait(struct worker *worker, int timeout_ms);
