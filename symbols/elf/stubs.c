// Linkers order and lay out PLTs differently, so each stub is decoded for the slot that it reads.
#include "symbols/elf/stubs.h"

#include "base/id_table.h"
#include "base/text_span.h"
#include "symbols/elf/symtab_reader.h"
#include "symbols/naming/qualified_name.h"

#include <limits.h>

#define X86_ENDBR "\xf3\x0f\x1e"
#define ARM_BTI_C 0xd503245f

enum { SECTIONS_READ_MAX = 8, X86_ENDBR_SIZE = 4, NAME_MAX_LENGTH = 4000 };

ID_TABLE(slot_table, elf_address)

struct plt_reader {
    struct elf_file *file;
    const struct symbol_table *symbols;
    struct slot_table slots;
    struct text_span *names; // By slot id.
    struct arena resolvers;  // Holds the names that came from `symbols`.
    struct symbol_table_builder builder;
    elf_address got; // What %ebx holds in 32-bit position-independent stubs.
};

static void add_suffixed(struct plt_reader *reader, struct text_span name, const char *suffix,
                         struct symbol_table_entry symbol)
{
    char text[NAME_MAX_LENGTH + sizeof "@plt"];
    char *end = stpcpy(mempcpy(text, name.text, MIN(name.length, NAME_MAX_LENGTH)), suffix);
    symbol.name = text;
    symbol.length = end - text;
    symbol.rank = SYMBOL_RANK_GLOBAL;
    symbol_table_add(&reader->builder, symbol);
}

static void add_slot(struct plt_reader *reader, elf_address slot, struct text_span name)
{
    if (!name.length || reader->builder.is_full ||
        slot_table_intern(&reader->slots, slot) != arrlenu(reader->names))
        return;
    arrput(reader->names, name);
    size_t size = gelf_fsize(reader->file->elf, ELF_T_ADDR, 1, EV_CURRENT);
    add_suffixed(reader, name, "@got", (struct symbol_table_entry){.start = slot, .size = size});
}

static bool get_relocation(Elf_Data *data, size_t index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (index > INT_MAX || data->d_type == ELF_T_RELA)
        return index <= INT_MAX && gelf_getrela(data, (int)index, relocation);
    if (!gelf_getrel(data, (int)index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static void read_relocations(struct plt_reader *reader, const struct elf_section *section)
{
    static const struct {
        uint32_t jump, data, indirect;
    } types[] = {
        [MACHINE_X86_64] = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE},
        [MACHINE_I386] = {R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE},
        [MACHINE_AARCH64] = {R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE},
    };
    enum machine machine = elf_file_machine(reader->file);
    struct elf_section linked;
    struct symtab symtab;
    bool has_names = elf_file_section_at(reader->file, section->header.sh_link, &linked) &&
                     linked.header.sh_type == SHT_DYNSYM &&
                     symtab_init(&symtab, reader->file, &linked);
    Elf_Data *data = elf_file_data(reader->file, section);
    GElf_Rela relocation;
    for (size_t i = 0; data && get_relocation(data, i, &relocation); i++) {
        uint32_t type = GELF_R_TYPE(relocation.r_info);
        struct text_span name = {0};
        struct lookup_symbol resolver;
        GElf_Sym symbol;
        if (has_names && (type == types[machine].jump || type == types[machine].data))
            symtab_get(&symtab, GELF_R_SYM(relocation.r_info), &symbol, &name.text, &name.length);
        else if (type == types[machine].indirect &&
                 symbol_table_find(reader->symbols, relocation.r_addend, &resolver,
                                   &reader->resolvers) &&
                 resolver.name)
            name =
                (struct text_span){resolver.name, qualified_name_get_symbol_length(resolver.name)};
        add_slot(reader, relocation.r_offset, name);
    }
}

// A stub runs up to the next one.
static void add_stub(struct plt_reader *reader, const GElf_Shdr *plt, size_t offset,
                     elf_address slot)
{
    uint32_t id = slot_table_find(&reader->slots, slot);
    if (id != ID_NONE)
        add_suffixed(reader, reader->names[id], "@plt",
                     (struct symbol_table_entry){.start = plt->sh_addr + offset,
                                                 .size = MIN(plt->sh_size - offset, 32),
                                                 .is_open_ended = true});
}

// Steps back from a jump over what may come before it: bnd, mold's move of an index, and endbr.
static size_t x86_stub_start(const uint8_t *code, size_t offset)
{
    if (offset % 8 && code[offset - 1] == 0xf2)
        offset--;
    if (offset % 16 >= 6 && code[offset - 6] == 0x41 && code[offset - 5] == 0xbb)
        offset -= 6;
    else if (offset % 16 >= 5 && code[offset - 5] == 0xb9)
        offset -= 5;
    if (offset % 16 >= X86_ENDBR_SIZE &&
        memcmp(code + offset - X86_ENDBR_SIZE, X86_ENDBR, strlen(X86_ENDBR)) == 0)
        offset -= X86_ENDBR_SIZE;
    return offset;
}

static void read_x86_stubs(struct plt_reader *reader, const GElf_Shdr *plt, struct bytes code)
{
    enum { JUMP_SIZE = 6, THROUGH_ADDRESS = 0x25ff, THROUGH_EBX = 0xa3ff };
    bool is_64_bit = elf_file_machine(reader->file) == MACHINE_X86_64;
    for (size_t offset = 0; offset + JUMP_SIZE <= code.size; offset++) {
        struct bytes jump = bytes_from(code, offset);
        uint16_t opcode = bytes_u16(&jump);
        int32_t operand = (int32_t)bytes_u32(&jump);
        if (opcode != THROUGH_ADDRESS && opcode != THROUGH_EBX)
            continue;
        elf_address slot = is_64_bit
                               ? plt->sh_addr + offset + JUMP_SIZE + operand
                               : (uint32_t)(operand + (opcode == THROUGH_EBX ? reader->got : 0));
        add_stub(reader, plt, x86_stub_start(code.data, offset), slot);
    }
}

// adrp x16, PAGE; ldr x17, [x16, #OFFSET]
static void read_arm_stubs(struct plt_reader *reader, const GElf_Shdr *plt, struct bytes code)
{
    uint32_t before = 0;
    for (size_t offset = 0; offset + 8 <= code.size; offset += 4) {
        struct bytes pair = bytes_from(code, offset);
        uint32_t adrp = bytes_u32(&pair), load = bytes_u32(&pair);
        if ((adrp & 0x9f00001f) == 0x90000010 && (load & 0xffc003ff) == 0xf9400211) {
            uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
            int64_t distance = (int64_t)(int32_t)(pages << 11) * 2;
            elf_address page = ((plt->sh_addr + offset) & ~(elf_address)0xfff) + distance;
            add_stub(reader, plt, offset - (before == ARM_BTI_C ? 4 : 0),
                     page + (load >> 10 & 0xfff) * 8);
        }
        before = adrp;
    }
}

static bool is_plt(struct elf_file *file, const struct elf_section *section)
{
    const char *name = elf_file_section_name(file, section);
    return strncmp(name, ".plt", strlen(".plt")) == 0 || strcmp(name, ".iplt") == 0;
}

struct symbol_table stubs_read_plt(struct elf_file *file, const struct symbol_table *symbols)
{
    struct plt_reader reader = {.file = file, .symbols = symbols};
    enum machine machine = elf_file_machine(file);
    struct elf_section section;
    if (machine == MACHINE_UNKNOWN)
        return (struct symbol_table){0};
    if (elf_file_find(file, ".got.plt", &section) || elf_file_find(file, ".got", &section))
        reader.got = section.header.sh_addr;

    section = (struct elf_section){0};
    for (size_t read = 0; read < SECTIONS_READ_MAX && elf_file_next(file, &section);)
        if ((section.header.sh_type == SHT_RELA || section.header.sh_type == SHT_REL) &&
            section.header.sh_flags & SHF_ALLOC) {
            read_relocations(&reader, &section);
            read++;
        }
    section = (struct elf_section){0};
    for (size_t read = 0; read < SECTIONS_READ_MAX && elf_file_next(file, &section);)
        if (is_plt(file, &section)) {
            (machine == MACHINE_AARCH64 ? read_arm_stubs : read_x86_stubs)(
                &reader, &section.header, elf_file_bytes(file, &section));
            read++;
        }
    slot_table_deinit(&reader.slots);
    arrfree(reader.names);
    arena_deinit(&reader.resolvers);
    return symbol_table_finish(&reader.builder);
}

// Where a function that is one jump goes, or 0.
static elf_address jump_target(enum machine machine, struct bytes code, elf_address address)
{
    if (machine == MACHINE_AARCH64) {
        uint32_t branch = bytes_u32(&code);
        return branch >> 26 == 5 ? address + (int32_t)(branch << 6) / 16 : 0;
    }
    if (code.size > X86_ENDBR_SIZE && memcmp(code.data, X86_ENDBR, strlen(X86_ENDBR)) == 0) {
        bytes_take(&code, X86_ENDBR_SIZE);
        address += X86_ENDBR_SIZE;
    }
    uint8_t opcode = bytes_u8(&code);
    if (opcode == 0xeb)
        return address + 2 + (int8_t)bytes_u8(&code);
    return opcode == 0xe9 ? address + 5 + (int32_t)bytes_u32(&code) : 0;
}

struct symbol_table stubs_read_vdso(struct elf_file *file, const struct symbol_table *symbols)
{
    struct symbol_table_builder builder = {0};
    struct elf_section text;
    if (!elf_file_find(file, ".text", &text))
        return (struct symbol_table){0};
    struct bytes code = elf_file_bytes(file, &text);
    AUTO_ARENA struct arena strings = {};
    for (size_t offset = 0; code.data && offset < code.size; offset++) {
        elf_address address = text.header.sh_addr + offset;
        struct lookup_symbol from, to;
        arena_reset(&strings);
        if (!symbol_table_find(symbols, address, &from, &strings) || !from.name ||
            from.start != address)
            continue;
        elf_address target = jump_target(elf_file_machine(file), bytes_from(code, offset), address);
        if (symbol_table_find(symbols, target, &to, &strings) && !to.name)
            symbol_table_add(&builder,
                             (struct symbol_table_entry){from.name, strlen(from.name), to.start,
                                                         to.size, .rank = SYMBOL_RANK_GLOBAL});
    }
    return symbol_table_finish(&builder);
}
