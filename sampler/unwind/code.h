// Pattern matching on machine code, for addresses that unwind tables do not cover.
#pragma once

#include "agg/frame.h"
#include "sampler/unwind/abi.h"

// The instruction that precedes a return address.
struct unwind_call {
    bool is_call, is_direct;
    file_offset target; // In the same object.
};

struct unwind_call code_read_call(struct frame caller, const struct unwind_abi *abi);

// The same for the instruction that ends at `next` in a file or in a process's memory.
struct unwind_call code_read_call_at(int descriptor, uint64_t next, const struct unwind_abi *abi);

// Whether the frame is in the two instructions that return from a signal handler.
bool code_is_sigreturn(struct frame frame, const struct unwind_abi *abi);

// Whether the next instruction shows that an x86-64 function has yet to set the frame pointer, or
// has restored it. Gives the distance from the stack pointer to the return address.
bool code_is_outside_frame(struct frame frame, const struct unwind_abi *abi, bool is_go,
                           int32_t *distance);

// The bytes that an x86-64 function's prologue subtracts from the stack pointer before `end`.
uint32_t code_read_frame_size(struct frame function, file_offset end);
