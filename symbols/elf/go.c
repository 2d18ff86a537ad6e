#include "symbols/elf/go.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

enum {
    HEADER_PREFIX_SIZE = 8,
    HEADER_TEXT_WORD = 2,  // Of `textStart` among the words that follow that prefix.
    MODULE_TEXT_WORD = 22, // Of `text` in runtime.moduledata.
    NAME_SCAN_MAX = 4096,
    PROGRAM_SIZE_MAX = 1 << 20,
    STEPS_MAX = 1 << 24,
};

// The 32-bit fields of a function's record that follow its entry.
struct go_function {
    uint32_t name, arguments, defer_return, stack_program, file_program, line_program, data_count,
        unit;
};

static uint64_t read_word(struct bytes *bytes, size_t size)
{
    return size == 8 ? bytes_u64(bytes) : bytes_u32(bytes);
}

bool go_table_parse(struct go_table *table, struct bytes bytes, elf_address text)
{
    struct bytes header = bytes;
    uint32_t magic = bytes_u32(&header);
    uint16_t padding = bytes_u16(&header);
    *table = (struct go_table){.quantum = bytes_u8(&header)};
    uint8_t word = bytes_u8(&header);
    if ((magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding ||
        !table->quantum || (word != 4 && word != 8))
        return false;
    table->count = read_word(&header, word);
    read_word(&header, word); // The number of files.
    table->has_absolute_entries = magic == MAGIC_1_16;
    table->field_size = table->has_absolute_entries ? word : 4;
    if (!table->has_absolute_entries)
        table->text = read_word(&header, word) ?: text;
    struct bytes *parts[] = {&table->names, &table->units, &table->files, &table->programs,
                             &table->functions};
    for (size_t i = 0; i < countof(parts); i++) {
        *parts[i] = bytes_from(bytes, read_word(&header, word));
        header.failed |= parts[i]->failed;
    }
    return !header.failed && table->count &&
           table->count < table->functions.size / (2 * table->field_size);
}

// The addend of the dynamic relocation at `address`, or 0. lld leaves such a word 0 in the file.
static elf_address find_relocated_value(struct elf_file *file, elf_address address)
{
    for (struct elf_section section = {}; elf_file_next(file, &section);) {
        bool is_dynamic = section.header.sh_type == SHT_RELA && section.header.sh_flags & SHF_ALLOC;
        Elf_Data *data = is_dynamic ? elf_file_data(file, &section) : nullptr;
        GElf_Rela relocation;
        for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
            if (relocation.r_offset == address)
                return relocation.r_addend;
    }
    return 0;
}

// runtime.text, which is not the start of .text when C is linked in. Since Go 1.26 it is in
// runtime.moduledata, and no longer in the table's header at `header`. 0 if it is unknown.
static elf_address find_text_start(struct elf_file *file, elf_address header)
{
    size_t word = gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);
    struct elf_section module;
    if (!elf_file_find(file, ".go.module", &module))
        return find_relocated_value(file, header + HEADER_PREFIX_SIZE + HEADER_TEXT_WORD * word);
    struct bytes field = bytes_from(elf_file_bytes(file, &module), MODULE_TEXT_WORD * word);
    return read_word(&field, word)
               ?: find_relocated_value(file, module.header.sh_addr + MODULE_TEXT_WORD * word);
}

static bool parse_table_at(struct go_table *table, struct elf_file *file, struct bytes bytes,
                           elf_address address)
{
    if (!go_table_parse(table, bytes, 0))
        return false;
    if (!table->text && !table->has_absolute_entries)
        table->text = find_text_start(file, address);
    return table->text || table->has_absolute_entries;
}

bool go_table_find(struct go_table *table, struct elf_file *file)
{
    struct elf_section section;
    if (elf_file_find(file, ".gopclntab", &section) ||
        elf_file_find(file, ".data.rel.ro.gopclntab", &section))
        return parse_table_at(table, file, elf_file_bytes(file, &section), section.header.sh_addr);
    // An external linker merges it into other data.
    if (!elf_file_has(file, ".go.buildinfo") || !elf_file_find(file, ".data.rel.ro", &section))
        return false;
    struct bytes data = elf_file_bytes(file, &section);
    for (size_t offset = 0; offset < data.size; offset += 4)
        if (go_table_parse(table, bytes_from(data, offset), 0))
            return parse_table_at(table, file, bytes_from(data, offset),
                                  section.header.sh_addr + offset);
    return false;
}

// The index holds pairs of an entry and a record's offset, and then the last function's end.
static uint64_t index_field(const struct go_table *table, uint64_t field)
{
    struct bytes rest = bytes_from(table->functions, field * table->field_size);
    return read_word(&rest, table->field_size);
}

static elf_address entry_of(const struct go_table *table, uint64_t index)
{
    return table->text + index_field(table, 2 * index);
}

static bool read_function(const struct go_table *table, uint64_t index,
                          struct go_function *function)
{
    struct bytes record = bytes_from(table->functions, index_field(table, 2 * index + 1));
    bytes_take(&record, table->field_size);
    bytes_copy(&record, function, sizeof *function);
    return !record.failed;
}

static const char *string_at(struct bytes strings, uint32_t offset)
{
    struct bytes rest = bytes_from(strings, offset);
    rest.size = MIN(rest.size, NAME_SCAN_MAX);
    return bytes_string(&rest);
}

void go_table_add(const struct go_table *table, struct symbol_table_builder *builder)
{
    struct go_function function;
    for (uint64_t i = 0; i < table->count && read_function(table, i, &function); i++) {
        const char *name = string_at(table->names, function.name);
        elf_address start = entry_of(table, i), end = entry_of(table, i + 1);
        if (start < end)
            symbol_table_add(builder, (struct symbol_table_entry){
                                          name, strlen(name), start, end - start,
                                          .is_open_ended = true, .rank = SYMBOL_RANK_GLOBAL});
    }
}

// Runs a program of (change of value, distance) pairs, which gives a value for each address.
struct go_program_state {
    struct bytes program;
    uint32_t value;
    uint64_t from, to; // Where `value` holds, in bytes from the function's entry.
};

static struct go_program_state run_begin(const struct go_table *table, uint32_t offset)
{
    struct go_program_state run = {.program = bytes_from(table->programs, offset),
                                   .value = UINT32_MAX};
    run.program.size = offset ? MIN(run.program.size, PROGRAM_SIZE_MAX) : 0;
    return run;
}

static bool run_step(const struct go_table *table, struct go_program_state *run)
{
    uint32_t change = bytes_uleb128(&run->program);
    if (!change && run->to)
        return false;
    run->value += change & 1 ? ~(change >> 1) : change >> 1;
    run->from = run->to;
    run->to += (uint32_t)bytes_uleb128(&run->program) * (uint64_t)table->quantum;
    return !run->program.failed && run->to > run->from;
}

static bool value_at(const struct go_table *table, uint32_t offset, uint64_t target,
                     uint32_t *value)
{
    for (struct go_program_state run = run_begin(table, offset); run_step(table, &run);)
        if (target < run.to) {
            *value = run.value;
            return true;
        }
    return false;
}

static void add_range(struct go_range **ranges, struct go_range range)
{
    if (*ranges && arrlast(*ranges).end == range.start)
        arrlast(*ranges).end = range.end;
    else if (!*ranges || arrlast(*ranges).end < range.start)
        arrput(*ranges, range);
}

struct go_range go_table_find_function(const struct go_table *table, const char *name)
{
    struct go_function function;
    for (uint64_t i = 0; i < table->count && read_function(table, i, &function); i++)
        if (strcmp(string_at(table->names, function.name), name) == 0)
            return (struct go_range){entry_of(table, i), entry_of(table, i + 1)};
    return (struct go_range){};
}

struct go_range *go_table_list_frameless(const struct go_table *table)
{
    struct go_range *ranges = nullptr;
    struct go_function function;
    size_t steps = 0; // A crafted table can give every function the same long program.
    for (uint64_t i = 0; i < table->count && read_function(table, i, &function); i++) {
        elf_address entry = entry_of(table, i);
        for (struct go_program_state run = run_begin(table, function.stack_program);
             steps++ < STEPS_MAX && run_step(table, &run);)
            if (!run.value)
                add_range(&ranges, (struct go_range){entry + run.from, entry + run.to});
    }
    return ranges;
}

void go_table_source(const struct go_table *table, elf_address address,
                     struct lookup_source *source)
{
    uint64_t low = 0, high = table->count;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;
        if (entry_of(table, middle) <= address)
            low = middle;
        else
            high = middle;
    }
    uint64_t target = address - entry_of(table, low);
    struct go_function function;
    uint32_t file, line;
    source->depth = 0;
    if (!read_function(table, low, &function) ||
        !value_at(table, function.file_program, target, &file) ||
        !value_at(table, function.line_program, target, &line))
        return;
    struct bytes unit = bytes_from(table->units, ((uint64_t)function.unit + file) * 4);
    const char *path = string_at(table->files, bytes_u32(&unit));
    source->frames[source->depth++] =
        (struct lookup_frame){.file = *path && !unit.failed ? path : nullptr, .line = line};
}
