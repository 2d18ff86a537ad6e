// The part of the BPF program that lists the callers of Go's morestack, on x86-64. It uses the page
// record of stack_pages.bpf.h, with `slot` as the count and `end` as the frame pointer.
#pragma once

#include "sampler/bpf/stack_pages.bpf.h"

// Offsets in the runtime's `g` and `m`.
enum : uint64_t {
    GO_G_THREAD = 48,
    GO_G_CONTEXT = 56,
    GO_M_SEARCH_START = 160,
    GO_M_SEARCH_END = 216
};

constexpr unsigned GO_CALLERS_MAX = BPF_STACK_PAGE_SIZE / sizeof(uint64_t);
constexpr unsigned GO_CALLERS_PER_CALL = 16;

// The runtime's `gobuf`. Go 1.25 removed one of the unused words.
struct go_context {
    uint64_t sp, pc, goroutine, closure, unused, fp, fp_before_1_25;
};

int append_goroutine_caller(uint32_t output_index);
int append_goroutine_callers(uint32_t output_index);
int write_goroutine(struct bpf_perf_event_data *context, uint32_t output_index);

CAPTURE_INLINE uint64_t read_user_word(uint64_t address)
{
    uint64_t word;
    bpf_probe_read_user(&word, sizeof word, (const void *)address); // It gives 0 on failure.
    return word;
}

// The goroutine whose stack a thread left for its system goroutine `g0`, or 0. Its offset in the
// thread's `m` varies, but it is the first word in a short range that points back.
CAPTURE_INLINE uint64_t find_user_goroutine(uint64_t g0)
{
    uint64_t thread = read_user_word(g0 + GO_G_THREAD), goroutine = 0;
    if (read_user_word(thread) != g0)
        return 0;
    for (uint64_t offset = GO_M_SEARCH_START; offset < GO_M_SEARCH_END; offset += sizeof offset) {
        goroutine = read_user_word(thread + offset);
        if (goroutine && read_user_word(goroutine + GO_G_THREAD) == thread)
            return goroutine;
    }
    return 0;
}

// Appends the caller in the frame record at `end`, and returns whether more may follow.
[[gnu::noinline]] int append_goroutine_caller(uint32_t output_index)
{
    struct stack_state *state = get_stack_state(output_index);
    if (!state)
        return false;
    uint64_t record[2] = {};
    if (state->end && bpf_probe_read_user(record, sizeof record, (const void *)state->end))
        return false;
    state->page.words[state->page.slot++ % GO_CALLERS_MAX] = record[1];
    state->end = record[0];
    return record[1] != 0;
}

[[gnu::noinline]] int append_goroutine_callers(uint32_t output_index)
{
    for (unsigned i = 0; i < GO_CALLERS_PER_CALL; i++)
        if (!append_goroutine_caller(output_index))
            return false;
    return true;
}

// The function that called morestack has no frame yet, so its return address is at the saved stack
// pointer. While the stack is being moved, the frame records of both copies are valid.
[[gnu::noinline]] int write_goroutine(struct bpf_perf_event_data *context, uint32_t output_index)
{
    struct stack_state *state = get_stack_state(output_index);
    uint64_t goroutine = state ? find_user_goroutine(state->goroutine) : 0;
    struct go_context saved;
    if (!goroutine ||
        bpf_probe_read_user(&saved, sizeof saved, (const void *)goroutine + GO_G_CONTEXT))
        return 0;
    state->page.type = BPF_STACK_RECORD_GOROUTINE;
    state->page.words[0] = saved.pc;
    state->page.words[1] = read_user_word(saved.sp);
    state->page.slot = 2;
    state->end = saved.fp ?: saved.fp_before_1_25;
    for (unsigned i = 1;
         i < GO_CALLERS_MAX / GO_CALLERS_PER_CALL && append_goroutine_callers(output_index); i++)
        continue;
    return bpf_perf_event_output(context, &outputs, output_index, &state->page,
                                 __builtin_offsetof(struct bpf_stack_page_record, words) +
                                     state->page.slot % GO_CALLERS_MAX * sizeof(uint64_t));
}
