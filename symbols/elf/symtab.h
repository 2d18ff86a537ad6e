// Adds an ELF file's symbol tables to a table of ours.
#pragma once

#include "base/id_table.h"
#include "symbols/elf/symtab_reader.h"
#include "symbols/table/symbol_table.h"

// What is known of the collisions in one object's tables. The zero value is empty.
struct symtab_cache {
    struct identity_table overloads; // name_key_hash_name of each overloaded name.
    // For a streamed table, which is reread for each batch of new addresses.
    size_t symbol_count;               // Identifies the table.
    struct name_collision *collisions; // An stb_ds array.
};

size_t symtab_cache_get_size(const struct symtab_cache *cache);
void symtab_cache_deinit(struct symtab_cache *cache); // Leaves it empty.

// Adds the functions and variables in the table of that type. False if there is no function.
// `cache` may be nullptr.
bool symtab_add(struct symbol_table_builder *builder, struct elf_file *file, GElf_Word type,
                struct symtab_cache *cache);

// The same for MiniDebugInfo: a compressed file, inside this one, with what .dynsym lacks.
bool symtab_add_mini_debug_info(struct symbol_table_builder *builder, struct elf_file *file);
