// Chooses the threads whose stack pages the BPF program writes, and their ranges. Not thread-safe.
#pragma once

#include "sampler/bpf/program.h"
#include "sampler/unwind/types.h"

// The zero value has no requests.
struct stack_requests {
    struct stack_request *threads; // A hash table, oldest first.
    uint64_t sample_count, truncated_count;
    bool is_enabled;
};

void stack_requests_deinit(struct stack_requests *requests); // May be called twice.

// Counts a sample. Returns whether enough have been truncated to justify loading the program.
bool stack_requests_count_sample(struct stack_requests *requests,
                                 const struct unwind_stack_usage *usage);

// Adapts the request of `input`'s thread to `input->usage`. `program` is loaded, and `copy_size` is
// the most that the kernel copies.
void stack_requests_update(struct stack_requests *requests,
                           const struct bpf_capture_program *program,
                           const struct unwind_input *input, uint32_t copy_size);
