// What every source (ring buffers, perf.data, pprof, folded stacks) passes to the histogram.
#pragma once

#include "agg/label.h"

#include <sys/types.h>

typedef uint8_t event_index;

// A source keeps one for each thread, and zeroes `interned` whenever it changes `labels`.
struct sample_task {
    struct {
        uint32_t generation, id;
    } interned;                 // The histogram's cache of the label set's id.
    struct label_values labels; // Those of LABEL_SCOPE_TASK.
};

struct sample {
    nanos time;
    uint64_t period;
    uint32_t count; // The number of samples that this represents. 0 continues a counted wait.
    event_index event;
    uint64_t cpu_time; // In nanoseconds. 0 unless its event has `has_cpu_time`.
    struct sample_task *task;
    const struct frame *frames; // Leaf first.
    size_t depth;               // From 1 to STACK_DEPTH_MAX.
    struct label_values labels; // Those of LABEL_SCOPE_SAMPLE.
};
