// Which flag-setting instructions a CPU runs as one operation with the conditional jump after them.
// Sources: corsix.org/content/x86-macro-op-fusion-notes, and LLVM's X86 macro-fusion classes.
#pragma once

#include "agg/run_info.h"
#include "symbols/disassembly/disassembler.h"

bool fusion_applies(const struct cpu_model *cpu, const struct instruction *first,
                    const struct instruction *jump);
