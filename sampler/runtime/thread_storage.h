// Locates the thread-local storage of a running process, and reads a blocked thread's frames.
#pragma once

#include "base/bytes.h"
#include "sampler/capture/walker.h"
#include "sampler/runtime/target.h"

// Completes a zeroed `binding` whose descriptor is set. Returns false if the target's file is not
// relocated yet, or lacks the relocation that is needed.
[[nodiscard]] bool thread_storage_bind(struct runtime_target *target,
                                       struct capture_binding *binding);

struct thread_storage_walk {
    struct capture_walk walk; // First, so that a pointer to it converts to this.
    struct runtime_target *target;
};

// The capture that the BPF program would make of the thread `tid`, which must be blocked. It points
// into `walk`, which needs no initialization.
struct bytes thread_storage_capture(struct thread_storage_walk *walk, struct runtime_target *target,
                                    const struct capture_binding *binding, pid_t tid);
