// Unwinds user stacks with the frames of language runtimes among the native ones.
#pragma once

#include "sampler/bpf/session.h"
#include "sampler/collector/maps/maps.h"
#include "sampler/runtime/activity.h"
#include "sampler/runtime/ops.h"

// One process's runtime, detected when its stack is unwound. The zero value is undetected. It
// must keep its address.
struct runtime_slot {
    struct runtime *runtime;  // Or nullptr.
    uint64_t file_generation; // Of the maps at the last detection.
    struct bpf_registration registration;
    pid_t parent_pid;   // Between a fork and an exec. Otherwise 0.
    bool lacks_capture; // The latest stack had no capture, although its runtime needs one.
};

void runtime_slot_reset(struct runtime_slot *slot); // At an exec or an exit.
void runtime_slot_evict(struct runtime_slot *slot); // Frees the state, while captures continue.
void runtime_slot_fork(struct runtime_slot *child, const struct runtime_slot *parent,
                       pid_t parent_pid);

// `table` ends with nullptr. It, `context`, `bpf` and `notices` outlive the unwinder. `bpf` may be
// nullptr. `memory_limit` is for runtimes, and the native unwinder gets half as much again.
struct runtime_unwinder *runtime_unwinder_create(const struct runtime_ops *const *table,
                                                 const struct maps_context *context,
                                                 struct bpf_session *bpf, struct notices *notices,
                                                 size_t memory_limit);
void runtime_unwinder_destroy(struct runtime_unwinder *unwinder); // After every slot is reset.

// Returns whether `path` may contain a runtime that needs runtime_unwinder_prepare.
bool runtime_unwinder_add_mapping(struct runtime_unwinder *unwinder, const char *path);

// Whether a program called `name` is likely to need captures.
bool runtime_table_matches_command(const struct runtime_ops *const *table, const char *name);

// Detects the runtime and starts its captures ahead of the first sample. `input` needs only `maps`,
// `pid` and `tid`. Returns false if the call should be repeated after the next drain.
bool runtime_unwinder_prepare(struct runtime_unwinder *unwinder, struct runtime_slot *slot,
                              const struct unwind_input *input);

// Evicts caches that are over the limit.
void runtime_unwinder_begin_drain(struct runtime_unwinder *unwinder);

// The highest since the last call.
enum runtime_activity runtime_unwinder_take_activity(struct runtime_unwinder *unwinder);

// As unwind_stack, with a `capacity` of at most STACK_DEPTH_MAX. The objects of runtime frames are
// borrowed until the next drain.
[[nodiscard]] struct unwind_result runtime_unwind_stack(struct runtime_unwinder *unwinder,
                                                        struct runtime_slot *slot,
                                                        const struct unwind_input *input,
                                                        struct unwound_frame *frames,
                                                        size_t capacity);
