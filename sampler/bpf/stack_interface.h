// What the BPF program and user space share for stacks that the kernel's copy truncates.
//
// For each ring buffer, the reader mirrors BPF_STACK_PAGE_COUNT pages, and the program keeps their
// hashes. Before a sample, the program writes the pages that differ, and then their range. The
// outer pages of a deep stack rarely change, so most samples add little to the ring buffer.
#pragma once

#include <stdint.h>

constexpr uint64_t BPF_STACK_PAGE_SIZE = 4096;
constexpr uint32_t BPF_STACK_PAGE_COUNT = 256;
constexpr uint64_t BPF_STACK_SIZE_MAX = BPF_STACK_PAGE_COUNT * BPF_STACK_PAGE_SIZE;
constexpr unsigned BPF_STACK_REQUESTS_MAX = 4096;

// For one thread, whose key is a bpf_image_key with its tid. Both addresses are page-aligned.
struct bpf_stack_request {
    uint64_t end; // Pages are copied from the stack pointer to here, if that is within the limit.
    uint64_t interrupted_start; // Or 0. Where to start for a signal handler on another stack.
    uint64_t needs_goroutine;   // Not 0 for a Go thread.
};

// These begin records, where a capture has its header.
enum bpf_stack_record_type : uint64_t {
    BPF_STACK_RECORD_PAGE = 0xffff'ffff'9a6e'0001,
    BPF_STACK_RECORD_RANGE,
    BPF_STACK_RECORD_GOROUTINE, // A page record whose words are return addresses, leaf first.
};

// The record of an absent page ends before `words`.
struct bpf_stack_page_record {
    enum bpf_stack_record_type type;
    uint64_t slot;
    uint64_t words[BPF_STACK_PAGE_SIZE / sizeof(uint64_t)];
};

// The pages from `start` on are in consecutive slots, modulo BPF_STACK_PAGE_COUNT.
struct bpf_stack_range_record {
    enum bpf_stack_record_type type;
    uint64_t start;
    uint32_t first_slot, page_count;
};
