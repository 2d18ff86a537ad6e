// Reads generated x86-64 code, which has no unwind tables, to find the state of its stack frame.
#pragma once

#include "sampler/runtime/jvm/code_cache.h"
#include "symbols/disassembly/disassembler.h"

constexpr size_t X86_INSTRUCTION_SIZE_MAX = 15;

struct jvm_instruction {
    struct instruction decoded; // Its size is 0 if the code cannot be read.
    uint8_t bytes[X86_INSTRUCTION_SIZE_MAX];
};

struct jvm_code_reader {
    struct jvm_reader *memory;
    struct disassembler *disassembler;
};

struct jvm_instruction jvm_read_instruction(struct jvm_code_reader code, run_address address);

static inline bool jvm_is_direct(const struct jvm_instruction *instruction,
                                 enum instruction_flow flow)
{
    return instruction->decoded.flow == flow &&
           instruction->decoded.reference == INSTRUCTION_REFERENCE_CODE;
}

bool jvm_follows_call(struct jvm_reader *reader, run_address pc);

enum jvm_frame_state : uint8_t {
    JVM_FRAME_UNKNOWN,       // The frame is probably complete.
    JVM_FRAME_POINTER_VALID, // rbp points at the caller's rbp and the return address.
    JVM_FRAME_POINTER_SAVED, // The caller's rbp is below the return address.
    JVM_FRAME_POINTER_LIVE,  // rbp is the caller's.
};

struct jvm_frame_rule {
    uint32_t return_offset : 24; // From the stack pointer, in the last two states.
    enum jvm_frame_state state : 8;
};

// The rule at `pc`, if that is in a prologue, near a return or a pop, or in a stub without a frame.
struct jvm_frame_rule jvm_infer_frame_rule(struct jvm_code_reader code, const struct jvm_blob *blob,
                                           run_address pc);
