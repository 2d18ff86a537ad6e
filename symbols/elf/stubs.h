// Names for code that only jumps elsewhere, and has no symbols of its own.
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/table/symbol_table.h"

// "name@plt" for each PLT stub and "name@got" for the slot that it jumps through. `symbols` are
// the file's own, which name its indirect functions.
struct symbol_table stubs_read_plt(struct elf_file *file, const struct symbol_table *symbols);

// The vdso's exported functions often just jump to unnamed ones, which get their names here.
struct symbol_table stubs_read_vdso(struct elf_file *file, const struct symbol_table *symbols);
