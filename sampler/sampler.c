#include "sampler/sampler.h"

#include "sampler/live/live_source.h"

#include <pthread.h>

struct sampler {
    pthread_t thread;
    struct live_source *live;
};

static void *run_reader(void *argument)
{
    struct live_source *live = argument;
    pthread_setname_np(pthread_self(), "stacktop-reader");
    source_run(&live->source);
    live_events_close(&live->events); // The run can end long before sampler_stop.
    return nullptr;
}

static bool start_reader(struct sampler *sampler, struct error *error)
{
    live_source_begin(sampler->live);
    int result = pthread_create(&sampler->thread, nullptr, run_reader, sampler->live);
    return !result || error_fail(error, "cannot start the reader thread: %s", strerror(result));
}

struct sampler *sampler_start_with_kernel(const struct kernel_ops *kernel,
                                          const struct sampling_options *options,
                                          const struct sink *sink, struct error *error)
{
    struct sampler *sampler = ALLOC(struct sampler);
    sampler->live = live_source_create(kernel, options, sink);
    if (source_open(&sampler->live->source, error) && start_reader(sampler, error))
        return sampler;
    source_destroy(&sampler->live->source);
    free(sampler);
    return nullptr;
}

struct sampler *sampler_start(const struct sampling_options *options, const struct sink *sink,
                              struct error *error)
{
    return sampler_start_with_kernel(&kernel_real, options, sink, error);
}

void sampler_stop(struct sampler *sampler)
{
    if (!sampler)
        return;
    sampler->live->is_stopping = true;
    wakeup_signal(&sampler->live->requests);
    pthread_join(sampler->thread, nullptr);
    source_destroy(&sampler->live->source);
    free(sampler);
}

void sampler_watch_waits(struct sampler *sampler, pid_t pid)
{
    sampler->live->requested_watch = pid;
    wakeup_signal(&sampler->live->requests);
}
