// For tests that decode machine code.
#pragma once

#include "symbols/disassembly/disassembler.h"

struct decoded {
    struct instruction instruction;
    char text[256]; // As objdump has it, with single spaces: "je 1020".
};

// Both skip the test in a build for another kind of machine.
void skip_unless_native(enum machine machine);
struct disassembler *disassembler_or_skip(enum machine machine, enum disassembler_syntax syntax);

struct decoded decode_next(struct disassembler *disassembler, struct bytes *code,
                           elf_address address);

// Decodes bytes such as "48 39 f8" from address 0x1000, and gives the last instruction.
struct decoded decode_hex(enum machine machine, enum disassembler_syntax syntax, const char *hex);

// Adds such bytes to an stb_ds array, and returns their number.
size_t append_hex(uint8_t **code, const char *hex);
