#include "sampler/unwind/tables.h"

#include "base/alloc.h"
#include "symbols/object.h"

#include <sys/stat.h>

static constexpr size_t TABLE_SIZE_MAX = 128 * MIB; // Of one section, uncompressed.
static constexpr size_t LAZY_SIZE_MIN = 128 * KIB;
static constexpr size_t BYTES_PER_SECTION = 320; // libelf's overhead.

static uint64_t get_uncompressed_size(const struct elf_section *section)
{
    GElf_Chdr compressed;
    if (section->header.sh_size > TABLE_SIZE_MAX || !(section->header.sh_flags & SHF_COMPRESSED))
        return section->header.sh_size;
    return gelf_getchdr(section->handle, &compressed) ? compressed.ch_size : UINT64_MAX;
}

static struct eh_frame_section read_section(struct unwind_tables *tables, struct elf_file *file,
                                            const struct elf_section *section)
{
    if (get_uncompressed_size(section) > TABLE_SIZE_MAX)
        return (struct eh_frame_section){0};
    struct bytes bytes = elf_file_bytes(file, section);
    tables->bytes += bytes.size;
    return (struct eh_frame_section){section->header.sh_addr, bytes};
}

// libelf reads only the first bytes of the section; its buffer is then replaced with lazy pages.
static struct eh_frame_section read_lazily(struct unwind_tables *tables, struct elf_section section)
{
    const GElf_Shdr original = section.header;
    section.header.sh_size = sizeof(uint32_t);
    gelf_update_shdr(section.handle, &section.header);
    Elf_Data *data = elf_rawdata(section.handle, nullptr);
    if (!data ||
        !eh_frame_init_pages(&tables->lazy, original.sh_offset, original.sh_addr, original.sh_size))
        return (struct eh_frame_section){0};
    data->d_buf = tables->lazy.data;
    data->d_size = original.sh_size;
    return (struct eh_frame_section){original.sh_addr, bytes_of(data->d_buf, data->d_size)};
}

// libdw ignores an index that comes after its table, as gold and mold place it.
static void put_index_first(struct elf_file *file)
{
    struct elf_section index, table;
    if (elf_file_find(file, ".eh_frame_hdr", &index) && elf_file_find(file, ".eh_frame", &table) &&
        elf_ndxscn(index.handle) > elf_ndxscn(table.handle)) {
        gelf_update_shdr(index.handle, &table.header);
        gelf_update_shdr(table.handle, &index.header);
    }
}

static void read_eh_frame(struct unwind_tables *tables)
{
    put_index_first(&tables->file);
    struct elf_section section;
    if (elf_file_find(&tables->file, ".eh_frame_hdr", &section))
        tables->index_section = read_section(tables, &tables->file, &section);
    if (!elf_file_find(&tables->file, ".eh_frame", &section))
        return;
    bool is_lazy = section.header.sh_size >= LAZY_SIZE_MIN &&
                   section.header.sh_size <= TABLE_SIZE_MAX &&
                   eh_frame_get_index_entries(&tables->index_section).size;
    tables->eh_frame_section =
        is_lazy ? read_lazily(tables, section) : read_section(tables, &tables->file, &section);
}

// libdw reads every section whose name it knows, so this clears all names except one for each table
// that was read within the size limit. Only libelf's copy of the headers changes.
static void hide_other_sections(const struct unwind_tables *tables, struct elf_file *file,
                                bool has_debug_frame)
{
    bool is_mapped = file == &tables->file;
    struct {
        const char *name;
        bool is_retained;
    } retained[] = {{".eh_frame", is_mapped && tables->eh_frame_section.bytes.size},
                    {".eh_frame_hdr", is_mapped && tables->index_section.bytes.size},
                    {".debug_frame", has_debug_frame}};
    for (struct elf_section section = {0}; elf_file_next(file, &section);) {
        const char *name = elf_file_section_name(file, &section);
        size_t i = 0;
        while (i < countof(retained) &&
               !(retained[i].is_retained && strcmp(name, retained[i].name) == 0))
            i++;
        if (i < countof(retained)) {
            retained[i].is_retained = false;
        } else {
            section.header.sh_name = 0;
            gelf_update_shdr(section.handle, &section.header);
        }
    }
}

static void read_debug_frame(struct unwind_tables *tables, struct elf_file *file)
{
    struct elf_section section;
    bool has_debug_frame = !tables->is_go && elf_file_find(file, ".debug_frame", &section) &&
                           read_section(tables, file, &section).bytes.size;
    hide_other_sections(tables, file, has_debug_frame);
    if (has_debug_frame) {
        tables->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, nullptr);
        tables->debug_frame = dwarf_getcfi(tables->dwarf);
    }
}

static void find_start_functions(struct unwind_tables *tables)
{
    struct elf_section symbols, names;
    if (!elf_file_find_type(&tables->file, SHT_DYNSYM, &symbols) ||
        !elf_file_section_at(&tables->file, symbols.header.sh_link, &names) ||
        get_uncompressed_size(&symbols) > MIB || get_uncompressed_size(&names) > MIB)
        return;
    struct bytes texts = read_section(tables, &tables->file, &names).bytes;
    Elf_Data *data = elf_file_data(&tables->file, &symbols);
    tables->bytes += symbols.header.sh_size;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        struct bytes text = bytes_from(texts, symbol.st_name);
        text.size = MIN(text.size, sizeof "__libc_start_main");
        const char *name = bytes_string(&text);
        if (strcmp(name, "__libc_start_main") == 0)
            tables->start_main = symbol.st_value;
        else if (strcmp(name, "pthread_create") == 0)
            tables->create_thread = symbol.st_value;
    }
}

static elf_address find_image_end(struct elf_file *file)
{
    elf_address end = 0;
    GElf_Phdr header;
    for (int i = 0; i < file->header.e_phnum; i++)
        if (gelf_getphdr(file->elf, i, &header) && header.p_type == PT_LOAD)
            end = MAX(end, header.p_vaddr + header.p_memsz);
    return end;
}

// With no sections, libdw reads from the start of the table to the end of the file.
static bool can_read_without_sections(struct unwind_tables *tables)
{
    struct stat status;
    if (elf_nextscn(tables->file.elf, nullptr) || fstat(tables->file.descriptor, &status) != 0 ||
        (uint64_t)status.st_size > TABLE_SIZE_MAX)
        return false;
    tables->bytes += status.st_size;
    return true;
}

// Go's pclntab is far larger than the part needed, so it is read through a temporary ELF handle.
static void read_go_table(struct unwind_tables *tables, struct object *object)
{
    AUTO_ELF struct elf_file file;
    struct go_table table;
    if (elf_file_init(&file, object_open(object)) && go_table_find(&table, &file)) {
        tables->go_frameless = go_table_list_frameless(&table);
        tables->go_morestack = go_table_find_function(&table, "runtime.morestack");
    }
    tables->bytes += arrlenu(tables->go_frameless) * sizeof(struct go_range);
}

void tables_init(struct unwind_tables *tables, struct object *object, const struct unwind_abi *abi)
{
    *tables = (struct unwind_tables){.bytes = sizeof *tables};
    struct elf_file *file = &tables->file;
    if (!elf_file_init(file, object_open(object)) || elf_file_machine(file) != abi->machine) {
        elf_file_deinit(file);
        return;
    }
    tables->bytes += file->header.e_shnum * BYTES_PER_SECTION;
    tables->end = find_image_end(file);
    tables->is_go = elf_file_has(file, ".go.buildinfo");
    if (tables->is_go)
        read_go_table(tables, object);
    if (strncmp(object_get_info(object)->name, "libc.so", strlen("libc.so")) == 0)
        find_start_functions(tables);
    read_eh_frame(tables);
    read_debug_frame(tables, file);
    if (tables->eh_frame_section.bytes.size || can_read_without_sections(tables))
        tables->eh_frame = dwarf_getcfi_elf(file->elf);
    elf_file_close_descriptor(file);
}

void tables_deinit(struct unwind_tables *tables)
{
    dwarf_cfi_end(tables->eh_frame);
    dwarf_end(tables->dwarf);
    arrfree(tables->go_frameless);
    elf_file_deinit(&tables->file);
    elf_file_deinit(&tables->debug_file);
    eh_frame_deinit_pages(&tables->lazy);
}

// Looks for a debug file once, when the mapped file first has no row for an address.
static void load_debug_file(struct unwind_tables *tables, struct object *object,
                            elf_address address)
{
    if (tables->has_searched_debug_file || !tables->file.elf || tables->dwarf || tables->is_go)
        return;
    AUTO_FREE Dwarf_Frame *row = tables_find_row(tables, address);
    tables->has_searched_debug_file = !row;
    if (row || !elf_file_init(&tables->debug_file, object_open_debug_frames(object)))
        return;
    tables->bytes += tables->debug_file.header.e_shnum * BYTES_PER_SECTION;
    read_debug_frame(tables, &tables->debug_file);
    elf_file_close_descriptor(&tables->debug_file);
}

void tables_prepare(struct unwind_tables *tables, struct object *object, elf_address address)
{
    if (tables->lazy.data)
        eh_frame_fetch_pages(&tables->lazy, object, &tables->index_section, address);
    load_debug_file(tables, object, address);
}

Dwarf_Frame *tables_find_row(const struct unwind_tables *tables, elf_address address)
{
    Dwarf_Frame *row;
    if (dwarf_cfi_addrframe(tables->eh_frame, address, &row) == 0 ||
        dwarf_cfi_addrframe(tables->debug_frame, address, &row) == 0)
        return row;
    return nullptr;
}

static int compare_with_range(const void *key, const void *element)
{
    elf_address address = *(const elf_address *)key;
    const struct go_range *range = element;
    return address < range->start ? -1 : address >= range->end;
}

bool tables_is_go_frameless(const struct unwind_tables *tables, elf_address address)
{
    return tables->go_frameless &&
           bsearch(&address, tables->go_frameless, arrlenu(tables->go_frameless),
                   sizeof(struct go_range), compare_with_range);
}
