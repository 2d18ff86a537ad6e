// Estimates the stacks of one thread's waits that were not sampled.
//
// Whether a wait is sampled is independent of its stack. So among waits of the same state and
// similar length, the sampled ones are an unbiased sample of the rest. The total time is exact:
// only its division among stacks is an estimate.
#pragma once

#include "sampler/collector/stack/builder.h"

// A copy of a stack that holds references to its objects. The zero value is empty.
struct retained_stack {
    struct frame *frames; // stb_ds array.
};

void retained_stack_set(struct retained_stack *retained, struct stack_view stack);
void retained_stack_clear(struct retained_stack *retained); // Keeps its memory.
void retained_stack_deinit(struct retained_stack *retained);

static inline struct stack_view retained_stack_get_view(struct retained_stack retained)
{
    return (struct stack_view){retained.frames, arrlenu(retained.frames)};
}

static inline bool retained_stack_is_empty(struct retained_stack retained)
{
    return !arrlenu(retained.frames);
}

// Off-CPU time that has not been added to the histogram.
struct stack_estimator_wait {
    nanos time;
    uint32_t count;
    enum task_state state;
};

// Receives time as it is attributed. `stack` is empty if none was found.
struct stack_estimator_sink {
    void (*emit_wait)(struct stack_estimator_sink *sink, struct stack_estimator_wait wait,
                      struct stack_view stack);
};

// Timeout for matching unattributed off-CPU time to a stack.
constexpr nanos STACK_ESTIMATOR_TIMEOUT = 2 * SECOND;

// The zero value is empty.
struct stack_estimator {
    struct stack_estimator_bucket *buckets; // stb_ds array; nullptr until a wait is added.
};

void stack_estimator_deinit(struct stack_estimator *estimator);

// Adds a wait of `length` that ended at `time` without a stack.
void stack_estimator_add_wait(struct stack_estimator *estimator, struct stack_estimator_wait wait,
                              nanos length, nanos time);

// Adds the stack of a sampled wait of `length`, and attributes some pending time to it.
void stack_estimator_add_stack(struct stack_estimator *estimator, enum task_state state,
                               nanos length, struct stack_view stack,
                               struct stack_estimator_sink *sink);

// Whether a stack is missing for sleeps that are long enough to be observed through /proc.
bool stack_estimator_needs_probe(const struct stack_estimator *estimator);

// Emits the pending time that has a stack or has timed out. A `time` of INT64_MAX emits all.
void stack_estimator_flush(struct stack_estimator *estimator, nanos time,
                           struct stack_estimator_sink *sink);
