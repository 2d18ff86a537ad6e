#include "symbols/elf/symtab_reader.h"

#include "base/alloc.h"

#include <limits.h>

static constexpr size_t SYMBOL_WINDOW_SIZE = 1024 * sizeof(Elf64_Sym);
static constexpr size_t STRING_WINDOW_SIZE = 2 * SYMTAB_NAME_MAX;

#define DAMAGED_FAULT "has a damaged symbol table"

bool symtab_init(struct symtab *symtab, struct elf_file *file, const struct elf_section *section)
{
    struct elf_section strings;
    *symtab = (struct symtab){.symbols = elf_file_data(file, section)};
    if (symtab->symbols && elf_file_section_at(file, section->header.sh_link, &strings))
        symtab->strings = elf_file_bytes(file, &strings);
    if (!symtab->strings.size && !file->fault)
        file->fault = DAMAGED_FAULT;
    return symtab->strings.size;
}

static struct symtab_name parse_name(struct bytes bytes)
{
    const char *text = bytes.size ? (const char *)bytes.data : "";
    size_t length = strnlen(text, MIN(bytes.size, SYMTAB_NAME_MAX));
    // Go's names may contain an "@" too, in a module path.
    const char *version = memchr(text, '@', length);
    if (!version || memchr(text, '/', length))
        return (struct symtab_name){text, length, false};
    return (struct symtab_name){text, version - text,
                                version + 1 < text + length && version[1] != '@'};
}

bool symtab_get(const struct symtab *symtab, size_t index, GElf_Sym *symbol, const char **name,
                size_t *length)
{
    if (index > INT_MAX || !gelf_getsym(symtab->symbols, (int)index, symbol))
        return false;
    struct symtab_name parsed = parse_name(bytes_from(symtab->strings, symbol->st_name));
    *name = parsed.text;
    *length = parsed.length;
    return true;
}

bool symtab_reader_would_stream(struct elf_file *file, const struct elf_section *symbols,
                                size_t loaded_size_max)
{
    struct elf_section strings;
    return loaded_size_max && file->header.e_ident[EI_CLASS] == ELFCLASS64 &&
           symbols->header.sh_type == SHT_SYMTAB && symbols->header.sh_size <= SECTION_SIZE_MAX &&
           elf_file_section_at(file, symbols->header.sh_link, &strings) &&
           !((symbols->header.sh_flags | strings.header.sh_flags) & SHF_COMPRESSED) &&
           symbols->header.sh_size + strings.header.sh_size > loaded_size_max;
}

bool symtab_reader_init(struct symtab_reader *reader, struct elf_file *file,
                        const struct elf_section *symbols, size_t loaded_size_max)
{
    *reader = (struct symtab_reader){
        .file = file, .is_streamed = symtab_reader_would_stream(file, symbols, loaded_size_max)};
    if (!reader->is_streamed && !symtab_init(&reader->loaded, file, symbols))
        return false;
    size_t size = reader->is_streamed ? symbols->header.sh_size : reader->loaded.symbols->d_size;
    reader->count = size / gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
    struct elf_section strings;
    if (reader->is_streamed && elf_file_section_at(file, symbols->header.sh_link, &strings)) {
        reader->symbol_window =
            (struct symtab_window){symbols->header, .buffer = alloc_bytes(SYMBOL_WINDOW_SIZE)};
        reader->string_window =
            (struct symtab_window){strings.header, .buffer = alloc_bytes(STRING_WINDOW_SIZE)};
    }
    return true;
}

void symtab_reader_deinit(struct symtab_reader *reader)
{
    free(reader->symbol_window.buffer);
    free(reader->string_window.buffer);
}

// The buffered bytes from `offset` on. Empty if that is outside the window.
static struct bytes get_buffered(const struct symtab_window *window, uint64_t offset)
{
    return bytes_from(bytes_of(window->buffer, window->size), offset - window->offset);
}

static struct bytes move_window(struct symtab_window *window, struct elf_file *file,
                                uint64_t offset, size_t capacity)
{
    size_t size = MIN(capacity, window->section.sh_size - MIN(offset, window->section.sh_size));
    ssize_t read_size =
        pread(file->descriptor, window->buffer, size, (off_t)(window->section.sh_offset + offset));
    if (read_size != (ssize_t)size)
        file->fault = "is damaged or cut short";
    window->offset = offset;
    window->size = MAX(read_size, 0);
    return get_buffered(window, offset);
}

bool symtab_reader_get_symbol(struct symtab_reader *reader, size_t index, GElf_Sym *symbol)
{
    if (index >= reader->count)
        return false;
    if (!reader->is_streamed)
        return gelf_getsym(reader->loaded.symbols, (int)index, symbol);
    uint64_t offset = index * sizeof *symbol;
    struct bytes bytes = get_buffered(&reader->symbol_window, offset);
    if (bytes.size < sizeof *symbol)
        bytes = move_window(&reader->symbol_window, reader->file, offset, SYMBOL_WINDOW_SIZE);
    bytes_copy(&bytes, symbol, sizeof *symbol);
    return !bytes.failed;
}

struct symtab_name symtab_reader_get_name(struct symtab_reader *reader, uint32_t offset)
{
    struct bytes bytes = reader->is_streamed ? get_buffered(&reader->string_window, offset)
                                             : bytes_from(reader->loaded.strings, offset);
    if (reader->is_streamed && (!bytes.size || !memchr(bytes.data, 0, bytes.size)))
        bytes = move_window(&reader->string_window, reader->file, offset, STRING_WINDOW_SIZE);
    if (!bytes.size)
        reader->file->fault = DAMAGED_FAULT;
    return parse_name(bytes);
}
