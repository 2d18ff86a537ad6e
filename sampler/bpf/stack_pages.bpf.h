// The part of the BPF program that writes stack pages. capture.bpf.c includes it, after the
// definitions that it uses.
#pragma once

#include "sampler/bpf/stack_interface.h"

constexpr unsigned WORDS_PER_HASH_CALL = 64;
constexpr unsigned PAGES_PER_CALL = 16;

// The only entry is the size of the kernel's copy, or 0 until some thread has needed more.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} stack_copy_size SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, BPF_STACK_REQUESTS_MAX);
    __uint(key_size, sizeof(struct bpf_image_key));
    __uint(value_size, sizeof(struct bpf_stack_request));
} stack_requests SEC(".maps");

struct stack_state {
    uint64_t hashes[BPF_STACK_PAGE_COUNT]; // 0 for a slot that has never been written.
    uint64_t hash, end;
    uint64_t goroutine; // Go's current `g`, if its callers are requested, or else 0.
    struct bpf_stack_range_record range;
    struct bpf_stack_page_record page;
};

// By the index of the output event.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct stack_state));
} stack_states SEC(".maps");

CAPTURE_INLINE struct stack_state *get_stack_state(uint32_t output_index)
{
    return bpf_map_lookup_elem(&stack_states, &output_index);
}

// The verifier recognizes the context of a global function by this name.
struct bpf_perf_event_data {
    uint64_t unused;
};

struct pt_regs___stack {
    unsigned long sp;
    unsigned long r14; // x86-64.
} __attribute__((preserve_access_index));

// These are global for the same reason as begin_walk.
int hash_stack_words(uint32_t output_index, uint32_t first_word);
int write_stack_page(struct bpf_perf_event_data *context, uint32_t output_index);
int write_stack_pages(struct bpf_perf_event_data *context, uint32_t output_index);
int find_stack_range(uint32_t output_index);

[[gnu::noinline]] int hash_stack_words(uint32_t output_index, uint32_t first_word)
{
    struct stack_state *state = get_stack_state(output_index);
    uint64_t index = first_word;
    __asm__("" : "+r"(index)); // The verifier must see the comparison on the register in use.
    if (!state || index > BPF_STACK_PAGE_SIZE / sizeof(uint64_t) - WORDS_PER_HASH_CALL)
        return 0;
    const uint64_t *words = state->page.words + index;
    uint64_t hash = state->hash;
#pragma unroll
    for (unsigned i = 0; i < WORDS_PER_HASH_CALL; i++) {
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    state->hash = hash;
    return 0;
}

// Extends the range by one page, and returns whether more remain. If the ring buffer is full, the
// range ends early.
[[gnu::noinline]] int write_stack_page(struct bpf_perf_event_data *context, uint32_t output_index)
{
    struct stack_state *state = get_stack_state(output_index);
    if (!state)
        return false;
    uint64_t address = state->range.start + state->range.page_count * BPF_STACK_PAGE_SIZE;
    uint32_t slot = (state->range.first_slot + state->range.page_count) % BPF_STACK_PAGE_COUNT;
    state->page.type = BPF_STACK_RECORD_PAGE;
    state->page.slot = slot;
    state->hash = 1;
    uint64_t size = __builtin_offsetof(struct bpf_stack_page_record, words);
    if (bpf_probe_read_user(state->page.words, BPF_STACK_PAGE_SIZE, (const void *)address) == 0) {
        size = sizeof state->page;
        for (unsigned i = 0; i < BPF_STACK_PAGE_SIZE / sizeof(uint64_t); i += WORDS_PER_HASH_CALL)
            hash_stack_words(output_index, i);
    }
    if (state->hashes[slot] != state->hash &&
        bpf_perf_event_output(context, &outputs, output_index, &state->page, size))
        return false;
    state->hashes[slot] = state->hash;
    state->range.page_count++;
    return address + BPF_STACK_PAGE_SIZE < state->end;
}

[[gnu::noinline]] int write_stack_pages(struct bpf_perf_event_data *context, uint32_t output_index)
{
    for (unsigned i = 0; i < PAGES_PER_CALL; i++)
        if (!write_stack_page(context, output_index))
            return false;
    return true;
}

// A main thread needs no request, because the kernel knows where its stack ends.
[[gnu::noinline]] int find_stack_range(uint32_t output_index)
{
    const uint32_t *copy_size = bpf_map_lookup_elem(&stack_copy_size, &(uint32_t){0});
    // Before Linux 5.15, the verifier removes the rest as dead code.
    if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs) || !copy_size ||
        !*copy_size)
        return false;
    struct stack_state *state = get_stack_state(output_index);
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct mm_struct *memory = BPF_CORE_READ(task, mm);
    if (!state || !memory)
        return false;
    struct pt_regs___stack *registers =
        (struct pt_regs___stack *)bpf_task_pt_regs(bpf_get_current_task_btf());
    uint64_t start = BPF_CORE_READ(registers, sp);
    struct bpf_image_key key = {BPF_CORE_READ(memory, end_code), BPF_CORE_READ(memory, start_stack),
                                read_inner_pid(task)};
    const struct bpf_stack_request *request = bpf_map_lookup_elem(&stack_requests, &key);
    state->goroutine = request && request->needs_goroutine && bpf_core_field_exists(registers->r14)
                           ? BPF_CORE_READ(registers, r14)
                           : 0;
    if (state->goroutine)
        return true;
    uint64_t end = request ? request->end : key.stack_start;
    if (!request && end - start <= *copy_size)
        return false;
    if (request && request->interrupted_start &&
        (start > request->interrupted_start || end - start > BPF_STACK_SIZE_MAX))
        start = request->interrupted_start;
    start -= start % BPF_STACK_PAGE_SIZE;
    state->end = end;
    // Threads start at different slots, so that small stacks do not evict one another.
    state->range = (struct bpf_stack_range_record){
        BPF_STACK_RECORD_RANGE, start,
        (start / BPF_STACK_PAGE_SIZE + key.inner_pid * 97) % BPF_STACK_PAGE_COUNT, 0};
    return end - start <= BPF_STACK_SIZE_MAX;
}

CAPTURE_INLINE void write_stack_range(struct bpf_perf_event_data *context, uint32_t output_index,
                                      struct stack_state *state)
{
    for (unsigned i = 0;
         i < BPF_STACK_PAGE_COUNT / PAGES_PER_CALL && write_stack_pages(context, output_index); i++)
        continue;
    bpf_perf_event_output(context, &outputs, output_index, &state->range, sizeof state->range);
}
