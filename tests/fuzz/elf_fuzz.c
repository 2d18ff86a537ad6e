// Any bytes are read as an ELF file for names and lines, and as each table in one that we parse.
#include "base/alloc.h"
#include "symbols/build_id.h"
#include "symbols/dotnet/ready_to_run.h"
#include "symbols/elf/dwarf_lines.h"
#include "symbols/elf/eh_frame.h"
#include "symbols/elf/go.h"
#include "symbols/elf/stubs.h"
#include "symbols/elf/symtab.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_go(const struct go_table *go, struct symbol_table_builder *builder)
{
    struct lookup_source source;
    go_table_add(go, builder);
    go_table_source(go, go->text + 16, &source);
    struct go_range *frameless = go_table_list_frameless(go);
    arrfree(frameless);
}

static void read_lines(struct elf_file *file)
{
    struct elf_file none = {0};
    struct lookup_source source;
    struct dwarf_lines *lines = dwarf_lines_create(file, &none, nullptr);
    for (uint64_t step = 0; lines && step < 256; step += 4)
        dwarf_lines_find(lines, file->header.e_entry + step, &source);
    dwarf_lines_destroy(lines);
}

static void read_file(struct elf_file *file, struct symbol_table_builder *builder)
{
    struct go_table go;
    elf_file_build_id(file);
    symtab_add(builder, file, SHT_DYNSYM, nullptr);
    symtab_add(builder, file, SHT_SYMTAB, nullptr);
    symtab_add_mini_debug_info(builder, file);
    AUTO_ARRAY uint64_t *requested = nullptr;
    for (uint64_t step = 0; step < 256; step += 64)
        arrput(requested, (uint32_t)file->header.e_entry + step);
    builder->requested = requested;
    builder->complete_size_max = 1;
    symtab_add(builder, file, SHT_SYMTAB, nullptr);
    eh_frame_add(builder, file);
    if (go_table_find(&go, file))
        read_go(&go, builder);
    struct symbol_table tables[3] = {symbol_table_finish(builder)};
    tables[1] = stubs_read_plt(file, &tables[0]);
    tables[2] = stubs_read_vdso(file, &tables[0]);
    for (size_t i = 0; i < countof(tables); i++)
        symbol_table_deinit(&tables[i]);
    read_lines(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes bytes = bytes_of(data, size);
    struct symbol_table_builder builder = {0};
    struct go_table go;
    build_id_find_in_notes(bytes);
    eh_frame_parse(&builder, bytes, 0x1000, size % 2);
    if (go_table_parse(&go, bytes, 0x1000))
        read_go(&go, &builder);

    int descriptor = memfd_create("input", 0);
    if (write(descriptor, data, size) != (ssize_t)size)
        abort();
    struct pe_file assembly;
    if (pe_file_init(&assembly, descriptor)) {
        ready_to_run_add(&builder, &assembly);
        pe_file_deinit(&assembly);
    }
    AUTO_ELF struct elf_file file;
    if (elf_file_init(&file, descriptor))
        read_file(&file, &builder);
    struct symbol_table table = symbol_table_finish(&builder);
    symbol_table_deinit(&table);
    return 0;
}
