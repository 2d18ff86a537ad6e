// Finds the functions of a symbol table whose demangled names collide. It considers the whole
// table, so a function's name does not depend on which others were sampled.
#pragma once

#include "base/id_table.h"
#include "symbols/elf/symtab_reader.h"

struct name_collision {
    uint32_t index;        // Of the symbol.
    uint32_t file_name;    // Its offset among the strings, or 0 unless the file is needed.
    uint32_t file_ordinal; // From 1, among files with that name. 0 if it is the only one.
    bool is_overloaded;
};

// An stb_ds array, sorted by index. Adds name_key_hash_name of each overloaded name to `overloads`.
[[nodiscard]] struct name_collision *collisions_list(struct symtab_reader *reader,
                                                     struct identity_table *overloads);

// The text to append to the symbol's name, as in symbols/naming/qualified_name.h. To free.
[[nodiscard]] char *collisions_format_qualifier(struct symtab_reader *reader,
                                                const struct name_collision *collision);
