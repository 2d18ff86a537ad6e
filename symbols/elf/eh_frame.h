// Where functions start and end, by their unwind entries: what stripping leaves.
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/table/symbol_table.h"

// Adds an unnamed symbol for each entry of a table that is loaded at `address`.
void eh_frame_parse(struct symbol_table_builder *builder, struct bytes bytes, elf_address address,
                    bool is_64_bit);

void eh_frame_add(struct symbol_table_builder *builder, struct elf_file *file);
