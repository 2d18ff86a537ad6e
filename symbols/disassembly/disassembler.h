// Machine code as text, with what annotation needs to know of each instruction.
// A build decodes the code that its own machine runs: x86.c or aarch64.c implements this.
// Disassemblers share no state, and each is for one thread at a time.
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum disassembler_syntax { DISASSEMBLER_ATT, DISASSEMBLER_INTEL }; // aarch64 has only one.

enum instruction_flow {
    INSTRUCTION_FLOW_NEXT,
    INSTRUCTION_FLOW_JUMP,
    INSTRUCTION_FLOW_BRANCH,
    INSTRUCTION_FLOW_CALL,
    INSTRUCTION_FLOW_RETURN
};

enum instruction_reference {
    INSTRUCTION_REFERENCE_NONE,
    INSTRUCTION_REFERENCE_CODE, // A direct jump or call.
    INSTRUCTION_REFERENCE_DATA, // An operand whose address is known.
};

// The x86 instructions that some CPU fuses with a conditional jump.
enum instruction_flag_setter {
    INSTRUCTION_SETTER_NONE,
    INSTRUCTION_SETTER_TEST,
    INSTRUCTION_SETTER_CMP,
    INSTRUCTION_SETTER_AND,
    INSTRUCTION_SETTER_ADD_SUB,
    INSTRUCTION_SETTER_INC_DEC,
    INSTRUCTION_SETTER_OR_XOR,
    INSTRUCTION_SETTER_COUNT,
};

// What an x86 conditional jump tests. They are bits, so that they make sets.
enum instruction_condition {
    INSTRUCTION_CONDITION_NONE = 0,
    INSTRUCTION_CONDITION_EQUAL = 1,
    INSTRUCTION_CONDITION_SIGNED = 2,
    INSTRUCTION_CONDITION_UNSIGNED = 4,
    INSTRUCTION_CONDITION_OTHER = 8, // Overflow, sign or parity.
};

enum instruction_memory {
    INSTRUCTION_MEMORY_NONE,
    INSTRUCTION_MEMORY_PLAIN,
    INSTRUCTION_MEMORY_RIP_RELATIVE
};

struct instruction {
    elf_address address;
    elf_address target; // With a reference.
    uint8_t size;
    enum instruction_flow flow : 8;
    enum instruction_reference reference : 8;
    enum instruction_flag_setter setter : 8;
    enum instruction_condition condition : 8;
    enum instruction_memory memory : 8;
};

struct instruction_text {
    char mnemonic[64];  // With its prefixes.
    char operands[128]; // Without the target of a direct jump or call, which would come last.
};

struct disassembler;

struct disassembler *disassembler_create(enum machine machine, enum disassembler_syntax syntax,
                                         struct error *error);
void disassembler_destroy(struct disassembler *disassembler); // Takes nullptr.

// Takes one instruction from `code`, which must not be empty. What the decoder does not know is
// "(bad)" on x86 and ".inst" on aarch64, as in objdump. `text` may be nullptr.
// Call it on a function's instructions in order: an address may be built by two of them.
struct instruction disassembler_next(struct disassembler *disassembler, struct bytes *code,
                                     elf_address address, struct instruction_text *text);
