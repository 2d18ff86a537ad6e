// A run's use of BPF. The program is loaded at the first interpreter or truncated stack.
// Not thread-safe.
#pragma once

#include "base/notices.h"
#include "sampler/bpf/outputs.h"
#include "sampler/bpf/registry.h"
#include "sampler/bpf/stack_requests.h"

// Its members point to one another, so it must not move.
struct bpf_session {
    struct bpf_capture_program program;
    struct bpf_registry registry;
    struct bpf_outputs outputs;
    struct stack_requests stack_requests;
    struct bpf_loader *loader; // While a thread loads the program, or nullptr.
    struct notices *notices;
    struct error error;                 // Why the program is not to be loaded, if it has a kind.
    bpf_entry_point_set entry_points;   // Those that the run's events need.
    bool needs_attaching;               // The events that are open predate the program.
    struct bpf_tracepoint *tracepoints; // An stb_ds array.
};

// `session` is zeroed. The other arguments outlive it.
void bpf_session_init(struct bpf_session *session, const struct access *access,
                      const struct ring_set *rings, struct notices *notices);
void bpf_session_close(struct bpf_session *session); // It may be zeroed, or already closed.

// Declares, before the program is loaded, that events with `attr` write to ring buffers of `kind`.
void bpf_session_plan_event(struct bpf_session *session, const struct perf_event_attr *attr,
                            enum ring_kind kind);

// Unless that was done or has failed before. Returns whether the program is loaded.
bool bpf_session_load(struct bpf_session *session);

// If the program is loaded, makes it run at each sample of `event`, and of later inherited copies.
void bpf_session_attach(struct bpf_session *session, int event, const struct perf_event_attr *attr,
                        enum ring_kind kind);

void bpf_session_handle_hotplug(struct bpf_session *session);

// As bpf_registry_add, after loading the program. A failure becomes a notice. Returns false if the
// call should be repeated later.
[[nodiscard]] bool bpf_session_add_process(struct bpf_session *session,
                                           struct bpf_registration *registration, pid_t tid,
                                           const struct capture_binding *binding);

// Call it after unwinding each sample of an event that copies up to `copy_size` stack bytes. If
// `input->usage` shows that to be too few, the thread's later samples get stack pages.
void bpf_session_handle_stack_usage(struct bpf_session *session, const struct unwind_input *input,
                                    uint32_t copy_size);
