// The effect of one instruction on control flow, registers and stack slots, for inferring unwind
// rules. Registers have their DWARF numbers.
#pragma once

#include "base/bytes.h"

constexpr size_t STACK_EFFECT_INSTRUCTION_SIZE_MAX = 16;

enum stack_flow : uint8_t {
    STACK_FLOW_INVALID, // The bytes are not an instruction that this build can decode.
    STACK_FLOW_NEXT,
    STACK_FLOW_PADDING, // A no-op.
    STACK_FLOW_JUMP,
    STACK_FLOW_BRANCH,
    STACK_FLOW_INDIRECT_JUMP, // Through a jump table, or a tail call.
    STACK_FLOW_TAIL_CALL,     // Through the global offset table.
    STACK_FLOW_CALL,
    STACK_FLOW_INDIRECT_CALL,
    STACK_FLOW_RETURN,
    STACK_FLOW_TRAP, // Execution does not continue.
};

// A word-sized transfer between the register `operand` and the address `base + offset`.
struct stack_transfer {
    enum : uint8_t { STACK_TRANSFER_ADDRESS, STACK_TRANSFER_LOAD, STACK_TRANSFER_STORE } kind;
    uint8_t operand, base;
    int32_t offset;
};

// That of a call or a return excludes pushing and popping the return address.
struct stack_effect {
    enum stack_flow flow;
    uint8_t size;
    uint8_t transfer_count;
    struct stack_transfer transfers[3]; // In order.
    uint32_t clobbered;                 // The registers whose values are unknown afterwards.
    int64_t displacement;               // From the instruction's start to its direct target.
};

static inline void stack_effect_add_transfer(struct stack_effect *effect,
                                             struct stack_transfer transfer)
{
    effect->transfers[effect->transfer_count++] = transfer;
}

// Each decodes the start of `code`. Only an x86-64 build decodes x86 code.
struct stack_effect stack_effect_decode_x86(struct bytes code, uint8_t word_size);
struct stack_effect stack_effect_decode_aarch64(struct bytes code);
