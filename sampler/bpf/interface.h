// What the BPF program and user space share.
#pragma once

#include <stdint.h>

// Identifies a program image by two addresses that exec chooses and fork preserves. So a forked
// child uses its parent's binding from its first instruction, and no binding survives an exec.
struct bpf_image_key {
    uint64_t code_end, stack_start;
    // 0 for the binding that all processes of the image share. A process that needs another has an
    // entry with its pid in its own namespace.
    uint64_t inner_pid;
};

constexpr unsigned BPF_BINDINGS_MAX = 1024;

// A capture is written to the ring buffer of its sample. Each kind of buffer has an entry point in
// the program, and on each CPU an output event, at the index: CPU * BPF_OUTPUT_COUNT + kind.
enum bpf_output_kind : uint8_t {
    BPF_OUTPUT_SAMPLES,
    BPF_OUTPUT_WAIT_STACKS,
    BPF_OUTPUT_OCCURRENCES,
    BPF_OUTPUT_COUNT,
};
