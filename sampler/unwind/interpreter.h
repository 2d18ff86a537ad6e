// Applies the .eh_frame rows that contain DWARF expressions, with libunwind. It supports only the
// native architecture.
#pragma once

#include "sampler/unwind/cursor.h"

struct unwind_tables;

struct unw_addr_space *interpreter_create(void);
void interpreter_destroy(struct unw_addr_space *interpreter);

// Moves the cursor to the caller of the frame at `address`, whose ELF address is `file_address`. On
// failure it is unchanged.
bool interpreter_step(struct unw_addr_space *interpreter, const struct unwind_tables *tables,
                      run_address address, elf_address file_address, struct unwind_cursor *cursor);
