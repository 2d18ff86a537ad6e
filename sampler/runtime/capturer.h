// Supplies the captures of interpreter processes: from the BPF program, or for a blocked thread
// from its memory.
#pragma once

#include "sampler/bpf/session.h"
#include "sampler/runtime/ops.h"
#include "sampler/runtime/thread_storage.h"

struct capturer {
    struct bpf_session *bpf; // Or nullptr.
    uint64_t drain_count;    // The owner increments it.
    struct thread_storage_walk walk;
};

// The zero value is unprepared.
struct capturer_process {
    struct capture_binding binding;
    bool is_bound, is_prepared;
    uint64_t next_attempt_drain;
};

// Obtains the process's descriptor and gives it to the BPF program. Returns whether that is done.
// It makes at most one attempt in each drain. `tid` is a live thread.
bool capturer_prepare(struct capturer *capturer, struct capturer_process *process,
                      const struct runtime_ops *ops, struct runtime_state *state,
                      struct bpf_registration *registration, pid_t tid);

// The capture that is valid for `input`, until the next call. It may be empty.
struct bytes capturer_get_capture(struct capturer *capturer, const struct capturer_process *process,
                                  struct runtime_target *target, const struct unwind_input *input);
