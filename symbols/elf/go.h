// The table of functions and lines that the Go runtime needs, and stripping therefore leaves.
// It reads the layouts of Go 1.16 and later.
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/table/symbol_table.h"

// Points into the bytes that it was made from.
struct go_table {
    struct bytes names, units, files, programs, functions;
    uint64_t count;
    elf_address text; // What the functions' entries count from.
    uint8_t quantum, field_size;
    bool has_absolute_entries; // Before Go 1.18. `text` is then 0.
};

// `text` is used where the table's own header has none.
bool go_table_parse(struct go_table *table, struct bytes bytes, elf_address text);
bool go_table_find(struct go_table *table, struct elf_file *file);

void go_table_add(const struct go_table *table, struct symbol_table_builder *builder);
void go_table_source(const struct go_table *table, elf_address address,
                     struct lookup_source *source);

struct go_range {
    elf_address start, end;
};

// The first function called `name`. The range is empty if there is none.
struct go_range go_table_find_function(const struct go_table *table, const char *name);

// Where a function has no frame, yet or at all: an stb_ds array, ascending, with no two adjacent.
struct go_range *go_table_list_frameless(const struct go_table *table);
