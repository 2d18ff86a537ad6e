// Loads the embedded BPF program. Nothing is pinned, so the kernel frees all of it when the
// descriptors are closed.
#pragma once

#include "base/error.h"
#include "sampler/bpf/interface.h"

// Entry points are numbered by their bpf_output_kind, and that for tracepoints follows.
constexpr unsigned BPF_ENTRY_POINT_TRACEPOINT = BPF_OUTPUT_COUNT;
constexpr unsigned BPF_ENTRY_POINT_COUNT = BPF_OUTPUT_COUNT + 1;

typedef uint8_t bpf_entry_point_set;

// The zero value is not loaded. The descriptors belong to `object`.
struct bpf_capture_program {
    struct bpf_object *object;
    int bindings, outputs, stack_requests, stack_copy_size;
    int entry_points[BPF_ENTRY_POINT_COUNT];
};

// Each of `entry_points` takes the verifier some milliseconds. The error's message gives the cause
// and the remedy.
[[nodiscard]] bool bpf_capture_program_load(struct bpf_capture_program *program,
                                            bpf_entry_point_set entry_points, struct error *error);
void bpf_capture_program_unload(struct bpf_capture_program *program);
