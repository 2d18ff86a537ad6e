#include "symbols/elf/dwarf_sections.h"

#include "base/text_span.h"

#define DWARF_SIZE_MAX (2048 * MIB)

// "info" for ".debug_info", ".zdebug_info" and ".debug_info.dwo". Empty for other sections.
static struct text_span get_kind(const char *name)
{
    const char *prefix = strstr(name, "debug_");
    struct text_span kind = {.text = prefix ? prefix + strlen("debug_") : ""};
    kind.length = strlen(kind.text);
    if (text_span_ends_with(kind, ".dwo"))
        kind.length -= strlen(".dwo");
    return kind;
}

static bool is_needed(const char *name)
{
    static const char *const needed[] = {"info",     "abbrev",      "line",   "line_str", "str",
                                         "rnglists", "str_offsets", "ranges", "addr"};
    for (size_t i = 0; i < countof(needed); i++)
        if (text_span_equals(get_kind(name), needed[i]))
            return true;
    return false;
}

static bool is_gnu_compressed(const Elf_Data *data)
{
    return data && data->d_size >= strlen("ZLIB") &&
           memcmp(data->d_buf, "ZLIB", strlen("ZLIB")) == 0;
}

// The old GNU compression, which libdw would expand without a limit.
static Elf_Data *expand_gnu(struct elf_file *file, const struct elf_section *section,
                            const Elf_Data *data)
{
    struct bytes packed = bytes_from(bytes_of(data->d_buf, data->d_size), strlen("ZLIB"));
    uint64_t size = be64toh(bytes_u64(&packed));
    Elf_Data *plain = nullptr;
    if (elf_file_may_expand(packed.size, size) && elf_compress_gnu(section->handle, 0, 0) > 0)
        plain = elf_file_data(file, section);
    if (!plain || is_gnu_compressed(plain))
        file->fault = "has damaged DWARF";
    return plain;
}

// Returns the section's size in memory.
static size_t read_section(struct elf_file *file, const struct elf_section *section,
                           const char *name)
{
    Elf_Data *data = elf_file_data(file, section);
    if (strstr(name, "zdebug") && is_gnu_compressed(data))
        data = expand_gnu(file, section, data);
    if (!data || !data->d_size)
        return 0;
    // libdw trusts a section's last string to end, and a sound section ends in a zero anyway.
    if (text_span_ends_with(get_kind(name), "str") || strstr(name, "_info"))
        ((char *)data->d_buf)[data->d_size - 1] = 0;
    return data->d_size;
}

// libdw reads every section that it knows, and would open the path in .gnu_debugaltlink without
// our checks. So those that lines need are read here, within limits, and the others are hidden.
bool dwarf_sections_load(struct elf_file *file, size_t *size)
{
    for (struct elf_section section = {0}; elf_file_next(file, &section);) {
        const char *name = elf_file_section_name(file, &section);
        if (!*name)
            return false;
        if (is_needed(name)) {
            *size += read_section(file, &section, name);
            if (*size > DWARF_SIZE_MAX)
                file->fault = "has over 2 GB of DWARF";
            if (file->fault)
                return false;
        } else if (strstr(name, "debug")) {
            section.header.sh_type = SHT_NOBITS;
            section.header.sh_name = 0; // By this name libdw would take a package for a plain file.
            gelf_update_shdr(section.handle, &section.header);
        }
    }
    return true;
}
