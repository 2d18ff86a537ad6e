// Analyses code that only a running process's memory has: JIT code, and files that cannot be read.
// Such code changes, so a cached result is compared with the memory again after a second.
#pragma once

#include "sampler/unwind/code.h"
#include "sampler/unwind/rule.h"
#include "sampler/unwind/types.h"

// Set `open_memory`, and leave the rest zero. With nullptr there is no code to analyse.
struct live_code {
    int (*open_memory)(pid_t pid, pid_t tid);
    struct live_code_entry *entries; // A direct-mapped cache, allocated at the first use.
    pid_t pid;                       // Of `memory`, or 0 if that has not been opened.
    uint64_t maps_version;
    int memory;
};

void live_code_deinit(struct live_code *code);

// As inference_find_rule, for the instruction at `pc` in the process of `input`.
struct unwind_rule live_code_infer_rule(struct live_code *code, const struct unwind_input *input,
                                        run_address pc, bool is_interrupted, bool is_generated);

// Whether the instruction before `return_address` is a call.
bool live_code_follows_call(struct live_code *code, const struct unwind_input *input,
                            run_address return_address);
