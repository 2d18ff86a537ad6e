// A synthetic run, for tests of code that reads a histogram.
#pragma once

#include "agg/sink.h"
#include "agg/source_objects.h"

struct synthetic_run {
    struct sink sink;
    struct run_info run; // Host "db-3", 4 CPUs, one event "cpu-clock" at 1,000 Hz with stacks.
    nanos now;           // Starts at 1,000 s, which is 12:00:00 UTC.
    struct sample next;  // The event and labels of samples to come. The CPU defaults to 0.
    struct synthetic_object *objects;
    struct source_objects sources;
    struct objects_owner owner;
};

struct synthetic_run *synthetic_run_create(struct histogram_options options);
void synthetic_run_destroy(struct synthetic_run *synthetic_run);

// Adds `count` samples of a millisecond each. `stack` is "comm;outermost;...;leaf".
// The command may be "comm/PID" or "comm/PID/TID". A frame is "[truncated]", "name" (in an object
// named as the command), "name@libc.so.6" or "name_[k]", and may end in "+OFFSET" below 256.
// "name@file.py:LINE" is a runtime's frame, "name_[i]" an interpreter's and "name_[j]" replaced
// code.
void synthetic_run_add_samples(struct synthetic_run *synthetic_run, const char *stack,
                               uint32_t count);

// The labels of a thread that is named like its process.
struct sample_task synthetic_run_make_task(const char *comm, pid_t pid, pid_t tid);

// Advances `now`, publishes `run` and closes a slice.
void synthetic_run_advance(struct synthetic_run *synthetic_run, nanos duration);
