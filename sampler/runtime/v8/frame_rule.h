// Finds the return address of x86-64 code from V8, which has no unwind tables. Most of it keeps a
// frame pointer, but builtins create a frame only on the paths that need one, and calling
// conventions move the return address through registers.
#pragma once

#include "base/bytes.h"
#include "sampler/runtime/target.h"
#include "sampler/unwind/abi.h"

enum v8_frame_rule_kind : uint8_t {
    V8_RULE_FRAME_POINTER, // Also if the analysis is inconclusive.
    V8_RULE_STACK,         // The return address is at `stack_offset` from the stack pointer.
    V8_RULE_REGISTER,
    V8_RULE_UNREADABLE, // The code is unmapped, or the process has exited.
};

struct v8_frame_rule {
    enum v8_frame_rule_kind kind;
    unwind_register return_register;
    uint16_t stack_offset;
};

// Follows the instructions from `pc` to one that creates or destroys a frame, or leaves the code.
// Compiled code (JavaScript, WebAssembly, regular expressions) is frameless only at its entry and
// exit, so it needs fewer instructions than a builtin.
struct v8_frame_rule v8_frame_rule_infer(struct runtime_target *target, run_address pc,
                                         bool is_builtin);

// The offset in a JavaScript function's first bytes after the instruction that starts its frame,
// or 0. In Sparkplug code that is a call, and otherwise `push %rbp`.
uint16_t v8_frame_rule_find_prologue_end(struct bytes code, bool is_baseline);
