#include "symbols/loader.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/lock.h"
#include "symbols/object.h"

#include <malloc.h>
#include <stdatomic.h>

// Each signal causes a query, so consecutive short jobs share one.
static constexpr nanos SIGNAL_INTERVAL = 30 * MILLISECOND;
static constexpr uint64_t NO_JOB = UINT64_MAX;

struct loader_job {
    loader_function *run;
    struct object *object;
};

struct loader_worker {
    struct loader *loader;
    pthread_t thread;
    bool is_started;
    pthread_cond_t has_work;
    struct loader_job *queue;
    uint64_t first_queued, first_running; // The lowest sequence numbers, or NO_JOB.
};

struct loader {
    const struct wakeup *changed;
    pthread_mutex_t lock;
    pthread_cond_t batch_done;
    uint64_t next_sequence;
    atomic_bool is_stopping;
    struct loader_worker workers[LOADER_QUEUE_COUNT];
};

struct loader *loader_create(const struct wakeup *changed)
{
    struct loader *loader = ALLOC(struct loader);
    loader->changed = changed;
    for (size_t i = 0; i < LOADER_QUEUE_COUNT; i++)
        loader->workers[i] =
            (struct loader_worker){loader, .first_queued = NO_JOB, .first_running = NO_JOB};
    return loader;
}

// Waits for jobs and dequeues them all. nullptr means that the loader is stopping.
static struct loader_job *dequeue_batch(struct loader_worker *worker)
{
    LOCK_SCOPE(&worker->loader->lock);
    while (!worker->queue && !worker->loader->is_stopping)
        pthread_cond_wait(&worker->has_work, &worker->loader->lock);
    struct loader_job *jobs = worker->queue;
    worker->queue = nullptr;
    worker->first_running = worker->first_queued;
    worker->first_queued = NO_JOB;
    return jobs;
}

static void run_batch(struct loader_worker *worker, const struct loader_job *jobs, size_t count)
{
    struct loader *loader = worker->loader;
    nanos signal_time = clock_now();
    bool has_results = false;
    for (size_t i = 0; i < count; i++) {
        if (!loader->is_stopping)
            has_results |= jobs[i].run(jobs[i].object);
        object_unref(jobs[i].object);
        if (has_results && (i + 1 == count || clock_now() - signal_time > SIGNAL_INTERVAL)) {
            wakeup_signal(loader->changed);
            signal_time = clock_now();
            has_results = false;
        }
    }
    LOCK_SCOPE(&loader->lock);
    worker->first_running = NO_JOB;
    pthread_cond_broadcast(&loader->batch_done);
}

static void *run_worker(void *argument)
{
    struct loader_worker *worker = argument;
    for (struct loader_job *jobs; (jobs = dequeue_batch(worker));) {
        nanos start_time = clock_now();
        run_batch(worker, jobs, arrlenu(jobs));
        arrfree(jobs);
        // Building a large table takes several times its size, which malloc would retain.
        if (clock_now() - start_time > 5 * MILLISECOND)
            malloc_trim(0);
    }
    return nullptr;
}

void loader_submit(struct loader *loader, enum loader_queue queue, loader_function *run,
                   struct object *object)
{
    struct loader_worker *worker = &loader->workers[queue];
    LOCK_SCOPE(&loader->lock);
    if (loader->is_stopping)
        return;
    bool is_continuation = worker->is_started && pthread_equal(worker->thread, pthread_self());
    uint64_t sequence = is_continuation ? worker->first_running : loader->next_sequence++;
    worker->first_queued = MIN(worker->first_queued, sequence);
    arrput(worker->queue, ((struct loader_job){run, object_ref(object)}));
    if (!worker->is_started && pthread_create(&worker->thread, nullptr, run_worker, worker) == 0) {
        worker->is_started = true;
        pthread_setname_np(worker->thread, "stacktop-load");
    }
    pthread_cond_signal(&worker->has_work);
}

static bool has_job_before(const struct loader *loader, uint64_t sequence)
{
    for (size_t i = 0; i < LOADER_QUEUE_COUNT; i++)
        if (MIN(loader->workers[i].first_queued, loader->workers[i].first_running) < sequence)
            return true;
    return false;
}

bool loader_wait(struct loader *loader, nanos deadline)
{
    struct timespec until = clock_timespec(deadline);
    LOCK_SCOPE(&loader->lock);
    uint64_t sequence = loader->next_sequence;
    while (has_job_before(loader, sequence))
        if (pthread_cond_clockwait(&loader->batch_done, &loader->lock, CLOCK_MONOTONIC, &until))
            break;
    return !has_job_before(loader, sequence);
}

void loader_destroy(struct loader *loader)
{
    pthread_mutex_lock(&loader->lock);
    loader->is_stopping = true;
    pthread_mutex_unlock(&loader->lock);
    for (size_t i = 0; i < LOADER_QUEUE_COUNT; i++) {
        struct loader_worker *worker = &loader->workers[i];
        pthread_cond_signal(&worker->has_work);
        if (worker->is_started)
            pthread_join(worker->thread, nullptr);
        else
            run_worker(worker); // Only releases the jobs of a thread that could not be started.
    }
    free(loader);
}
