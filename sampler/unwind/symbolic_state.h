// Registers and stack slots along one path through code, in terms of the registers at its start.
#pragma once

#include "sampler/unwind/rule.h"
#include "symbols/disassembly/stack_effect.h"

// The initial value of the register `base` plus `offset`, or the word at that address plus
// `addend`.
struct symbolic_value {
    enum : uint8_t { SYMBOLIC_UNKNOWN, SYMBOLIC_SUM, SYMBOLIC_LOADED } kind;
    unwind_register base;
    int32_t offset, addend;
};

struct symbolic_state {
    const struct unwind_abi *abi;
    struct symbolic_value registers[UNWIND_REGISTER_COUNT];
    struct symbolic_store {
        struct symbolic_value address, value;
    } stores[12]; // Only of values that a rule can depend on.
    uint8_t store_count;
};

void symbolic_state_init(struct symbolic_state *state, const struct unwind_abi *abi);
void symbolic_state_apply_effect(struct symbolic_state *state, const struct stack_effect *effect);
void symbolic_state_apply_call(struct symbolic_state *state);

// False if the stack pointer is not at a known `offset` from its initial value.
[[nodiscard]] bool symbolic_state_get_stack_offset(const struct symbolic_state *state,
                                                   int32_t *offset);

// The rule for the start of a path that has reached a return.
[[nodiscard]] bool symbolic_state_make_initial_rule(const struct symbolic_state *state,
                                                    struct unwind_rule *rule);

// The rule for the end of a path that started at a function's entry.
[[nodiscard]] bool symbolic_state_make_final_rule(const struct symbolic_state *state,
                                                  struct unwind_rule *rule);
