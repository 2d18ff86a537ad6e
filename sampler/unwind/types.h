// The input and output of unwinding.
#pragma once

#include "agg/frame.h"
#include "sampler/unwind/cursor.h"

#include <sys/types.h>

struct unwound_frame {
    struct frame frame;
    // While the frame executes, which for a caller is its callee's CFA. It is 0 where unknown: in
    // frames from the kernel's chain, and after a frame-pointer step on aarch64.
    run_address stack_pointer;
};

// Is offered each frame that has no unwind table. If `step` recognizes it, it moves `cursor` to the
// caller, overwrites that frame, `frames[0]`, with 1 to `capacity` frames and returns their count.
// It leaves the pc unknown if it cannot find the caller.
struct unwind_hook {
    size_t (*step)(struct unwind_hook *hook, struct unwind_cursor *cursor, bool is_interrupted,
                   struct unwound_frame *frames, size_t capacity);
};

constexpr size_t UNWIND_STACK_SIZE_MAX = MIB;

// More of the thread's stack, from the same instant as the sample.
struct unwind_stack_pages {
    run_address start;
    struct bytes bytes;
    struct bytes goroutine_callers; // 64-bit return addresses, for a Go thread on its system stack.
};

// What a walk found out about the extent of the stack.
struct unwind_stack_usage {
    run_address start;        // The lowest stack pointer on the stack where the walk ended.
    run_address root;         // The outermost stack pointer if the stack is complete, or else 0.
    bool is_truncated;        // More bytes of that stack would have given more frames.
    bool has_switched_stacks; // A signal handler was running on another stack.
    bool needs_goroutine;     // The walk reached Go's morestack.
    bool needs_pages;         // The walk went beyond the kernel's copy, into the input's pages.
};

struct unwind_input {
    struct maps *maps;
    nanos time;
    pid_t pid, tid;
    enum machine machine; // Of the registers. With MACHINE_UNKNOWN only the chain is used.
    bool is_32_bit;
    uint64_t register_mask;
    const uint64_t *registers; // One for each bit of the mask, or nullptr if the sample has none.
    struct bytes stack;        // From the stack pointer up. May be empty.
    const uint64_t *chain;     // The kernel's frame-pointer walk of the user stack, leaf first.
    size_t chain_depth;
    bool is_chain_truncated; // It ended at the kernel's depth limit.
    bool trust_chain;     // Frame pointers were requested: tables only correct the leaf's caller.
    struct bytes capture; // What the BPF program recorded at the same instant. May be empty.
    bool is_blocked;      // The thread is asleep now, so its memory is as it was in the sample.
    struct unwind_hook *hook;         // Or nullptr.
    struct unwind_stack_pages pages;  // May be empty.
    struct unwind_stack_usage *usage; // Set by a walk that has registers, unless it is nullptr.
};

enum unwind_stop : uint8_t {
    UNWIND_STOP_ROOT,             // The stack is complete.
    UNWIND_STOP_NO_USER_STACK,    // The input has neither registers nor a chain; the depth is 0.
    UNWIND_STOP_CAPACITY,         // There are more than `capacity` frames.
    UNWIND_STOP_UNMAPPED_ADDRESS, // The next address is outside all executable mappings.
    UNWIND_STOP_NO_CALLER,        // No table, stack copy or chain gives a verified caller.
};

struct unwind_result {
    size_t depth;
    enum unwind_stop stop;
};
