#pragma once

#include "symbols/elf/elf_file.h"

// Prepares `file` for dwarf_begin_elf: loads the sections that source lines need, within limits,
// and hides the others. Adds their size in memory to `*size`.
[[nodiscard]] bool dwarf_sections_load(struct elf_file *file, size_t *size);
