// The processes that have mapped a runtime whose frames must be captured. Each is prepared at the
// end of the drain rather than at its first sample, which would already need the capture.
#pragma once

#include "sampler/collector/tasks/table.h"

// The zero value is empty.
struct interpreter_queue {
    struct interpreter_queue_entry *entries; // An stb_ds array.
};

void interpreter_queue_add(struct interpreter_queue *queue, struct task_key key, nanos time);

// Removes the processes that are prepared, have exited or have timed out. Returns whether
// any remain.
bool interpreter_queue_process(struct interpreter_queue *queue, struct task_table *tasks,
                               struct runtime_unwinder *unwinder, nanos time);
void interpreter_queue_deinit(struct interpreter_queue *queue);
