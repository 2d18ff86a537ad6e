// The threads that load tables. Each queue has its own, started at its first job, so that one slow
// kind of work never delays another. Thread-safe.
#pragma once

#include "base/wakeup.h"

struct loader;
struct object;

enum loader_queue : uint8_t {
    LOADER_NAMES,
    LOADER_LARGE_NAMES,
    LOADER_KERNEL,
    LOADER_LINES,
    LOADER_QUEUE_COUNT,
};

// Returns whether a pending lookup now has its result.
typedef bool loader_function(struct object *object);

// `changed`, which may be nullptr, is signalled after jobs that return true.
struct loader *loader_create(const struct wakeup *changed);
void loader_destroy(struct loader *loader); // Waits for running jobs and discards the others.

// Holds a reference to `object` until the job has run.
void loader_submit(struct loader *loader, enum loader_queue queue, loader_function *run,
                   struct object *object);

// Waits for the jobs submitted so far, and for those that they submit to their own queue. Later
// jobs of other threads cannot starve it. False if `deadline`, a time of clock_now, passes first.
bool loader_wait(struct loader *loader, nanos deadline);
