// Reads the symbols of one ELF symbol table by index: from memory, or through small buffers if the
// table is too large to load. Ascending indexes are fastest.
#pragma once

#include "symbols/elf/elf_file.h"

constexpr size_t SYMTAB_NAME_MAX = 4096;

// A loaded table. Valid until the file is closed.
struct symtab {
    Elf_Data *symbols;
    struct bytes strings;
};

bool symtab_init(struct symtab *symtab, struct elf_file *file, const struct elf_section *section);

// Gives the name without its "@VERSION". False past the table's end.
bool symtab_get(const struct symtab *symtab, size_t index, GElf_Sym *symbol, const char **name,
                size_t *length);

// A part of a section that is not loaded.
struct symtab_window {
    GElf_Shdr section;
    uint8_t *buffer;
    uint64_t offset; // In the section.
    size_t size;
};

struct symtab_reader {
    struct elf_file *file;
    size_t count;
    bool is_streamed;
    struct symtab loaded;
    struct symtab_window symbol_window, string_window;
};

// Whether the table and its strings exceed `loaded_size_max`, which may be 0 for no limit, and can
// be read without loading them.
bool symtab_reader_would_stream(struct elf_file *file, const struct elf_section *symbols,
                                size_t loaded_size_max);

// Sets `file->fault` on failure, after which the reader needs no symtab_reader_deinit.
bool symtab_reader_init(struct symtab_reader *reader, struct elf_file *file,
                        const struct elf_section *symbols, size_t loaded_size_max);
void symtab_reader_deinit(struct symtab_reader *reader);

// False past the table's end.
bool symtab_reader_get_symbol(struct symtab_reader *reader, size_t index, GElf_Sym *symbol);

struct symtab_name {
    const char *text; // Not NUL-terminated. If streamed, it is valid until the next name is read.
    size_t length;    // Without an "@VERSION".
    bool is_old_version;
};

// `offset` is a symbol's `st_name`. Sets `file->fault` if it is out of range.
struct symtab_name symtab_reader_get_name(struct symtab_reader *reader, uint32_t offset);
