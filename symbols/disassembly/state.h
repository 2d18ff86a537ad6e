// The state of the native architecture's disassembler.
#pragma once

#include "symbols/disassembly/disassembler.h"

#ifdef __x86_64__
#include <Zydis/Zydis.h>
#else
#include <capstone/capstone.h>
#endif

struct disassembler {
#ifdef __x86_64__
    ZydisDecoder decoder;
    enum disassembler_syntax syntax;
#else
    csh handle;
    cs_insn *decoded;
    // By register: the result of its last adrp, or 0. The next use adds the address's low bits.
    elf_address pages[32];
#endif
};
