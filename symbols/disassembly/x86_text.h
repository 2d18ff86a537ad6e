// Formats a decoded x86 instruction as GNU objdump does, which is how perf's users know it.
// Zydis's own formatter differs in most lines: "jz", "movzx", "(%rax,%rbx)", no "*" on a call.
#pragma once

#include "symbols/disassembly/disassembler.h"

#include <Zydis/Zydis.h>

struct x86_decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    bool waits; // It starts with an fwait.
};

void x86_format_instruction(const struct x86_decoded *decoded, enum disassembler_syntax syntax,
                            struct instruction_text *text);
