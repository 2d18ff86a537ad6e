// Infers the unwind rule of code that has no table, by symbolic execution of its instructions.
#pragma once

#include "sampler/unwind/code.h"
#include "sampler/unwind/instruction_reader.h"
#include "sampler/unwind/rule.h"

struct inference_request {
    int descriptor; // Of the file or the memory that contains the code.
    const struct unwind_abi *abi;
    code_position position; // Of the next instruction to execute.
    bool is_interrupted;    // Otherwise `position` is a return address.
    // The code is generated, and need not follow a compiler's conventions. Only a short path of
    // direct jumps to a return is accepted.
    bool is_generated;
};

// The result is RULE_COMPACT, RULE_ROOT for code that only starts a thread or a fiber, or
// RULE_NONE. The analysis is not a proof, so the return address that a rule gives must be
// validated.
struct unwind_rule inference_find_rule(const struct inference_request *request);

// Whether no path from the position reaches a return or an indirect jump.
bool inference_never_returns(const struct inference_request *request);
