#include "symbols/elf/elf_file.h"

#include "base/alloc.h"
#include "symbols/build_id.h"

#include <zstd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

#define ZEROS_OFFSET ((file_offset)1 << 47)
#define NOTES_SIZE_MAX (16 * KIB)
#define SECTION_NAMES_SIZE_MAX (4 * MIB)

// The thread that drains samples reads the headers, so their cost is bounded.
enum { SECTIONS_MAX = 16384, SEGMENTS_MAX = 256, NOTE_SECTIONS_MAX = 16 };

[[gnu::constructor]] static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

// libelf allocates for every section at once, and a count of 0 lets the file claim billions.
static bool has_sane_header(int descriptor)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } header;
    if (pread(descriptor, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.wide.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    bool is_wide = header.wide.e_ident[EI_CLASS] == ELFCLASS64;
    size_t sections = is_wide ? header.wide.e_shnum : header.narrow.e_shnum;
    size_t segments = is_wide ? header.wide.e_phnum : header.narrow.e_phnum;
    uint64_t table = is_wide ? header.wide.e_shoff : header.narrow.e_shoff;
    return (sections || !table) && sections <= SECTIONS_MAX && segments <= SEGMENTS_MAX;
}

bool elf_file_init(struct elf_file *file, int descriptor)
{
    *file = (struct elf_file){.descriptor = descriptor};
    if (descriptor < 0)
        return false;
    // Not ELF_C_READ_MMAP: a file that shrinks under a mapping raises SIGBUS.
    file->elf = has_sane_header(descriptor) ? elf_begin(descriptor, ELF_C_READ, nullptr) : nullptr;
    if (!file->elf || !gelf_getehdr(file->elf, &file->header)) {
        elf_end(file->elf);
        close(descriptor);
        *file = (struct elf_file){0};
        return false;
    }
    size_t sections = 0;
    if (elf_getshdrnum(file->elf, &sections) != 0 || sections != file->header.e_shnum)
        file->fault = "is cut short";
    return true;
}

void elf_file_close_descriptor(struct elf_file *file)
{
    if (file->elf && file->descriptor >= 0) {
        elf_cntl(file->elf, ELF_C_FDDONE);
        close(file->descriptor);
        file->descriptor = -1;
    }
}

void elf_file_deinit(struct elf_file *file)
{
    elf_file_close_descriptor(file);
    elf_end(file->elf);
    for (size_t i = 0; i < arrlenu(file->buffers); i++)
        free(file->buffers[i]);
    arrfree(file->buffers);
    *file = (struct elf_file){0};
}

bool elf_file_next(struct elf_file *file, struct elf_section *section)
{
    while ((section->handle = elf_nextscn(file->elf, section->handle)))
        if (gelf_getshdr(section->handle, &section->header) &&
            section->header.sh_type != SHT_NOBITS)
            return true;
    return false;
}

bool elf_file_section_at(struct elf_file *file, size_t index, struct elf_section *section)
{
    section->handle = elf_getscn(file->elf, index);
    return section->handle && gelf_getshdr(section->handle, &section->header);
}

const char *elf_file_section_name(struct elf_file *file, const struct elf_section *section)
{
    struct elf_section names;
    const char *name = nullptr;
    if (elf_file_section_at(file, file->header.e_shstrndx, &names) &&
        names.header.sh_size <= SECTION_NAMES_SIZE_MAX && !(names.header.sh_flags & SHF_COMPRESSED))
        name = elf_strptr(file->elf, file->header.e_shstrndx, section->header.sh_name);
    if (!name)
        file->fault = "has damaged section headers";
    return name ? name : "";
}

bool elf_file_find(struct elf_file *file, const char *name, struct elf_section *section)
{
    for (*section = (struct elf_section){0}; elf_file_next(file, section);)
        if (strcmp(elf_file_section_name(file, section), name) == 0)
            return true;
    return false;
}

bool elf_file_find_type(struct elf_file *file, GElf_Word type, struct elf_section *section)
{
    for (*section = (struct elf_section){0}; elf_file_next(file, section);)
        if (section->header.sh_type == type)
            return true;
    return false;
}

bool elf_file_has(struct elf_file *file, const char *name)
{
    struct elf_section section;
    return elf_file_find(file, name, &section);
}

// libelf knows zstd only from 0.189 on. The result replaces the section's content.
static bool expand_zstd(struct elf_file *file, Elf_Scn *section, size_t size)
{
    Elf_Data *data = elf_getdata(section, nullptr);
    size_t skipped = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
    GElf_Shdr header;
    if (!data || data->d_size < skipped || !gelf_getshdr(section, &header))
        return false;
    void *plain = alloc_bytes(size);
    arrput(file->buffers, plain);
    if (ZSTD_decompress(plain, size, (char *)data->d_buf + skipped, data->d_size - skipped) != size)
        return false;
    data->d_buf = plain;
    data->d_size = size;
    data->d_type = ELF_T_BYTE;
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return gelf_update_shdr(section, &header);
}

bool elf_file_may_expand(uint64_t packed_size, uint64_t size)
{
    enum { RATIO_MAX = 50 };
    return size <= 16 * MIB || (size <= SECTION_SIZE_MAX && size / RATIO_MAX <= packed_size);
}

static bool expand(struct elf_file *file, Elf_Scn *section, uint64_t packed_size)
{
    GElf_Chdr compression;
    if (!gelf_getchdr(section, &compression) ||
        !elf_file_may_expand(packed_size, compression.ch_size))
        return false;
    return compression.ch_type == ELFCOMPRESS_ZSTD ? expand_zstd(file, section, compression.ch_size)
                                                   : elf_compress(section, 0, 0) >= 0;
}

// A sparse file costs nothing to make, and claims what it likes.
static bool is_within_limit(struct elf_file *file, file_offset offset, uint64_t size)
{
    bool is_sparse = size > 16 * MIB && offset < INT64_MAX &&
                     (uint64_t)lseek(file->descriptor, offset, SEEK_HOLE) < offset + size / 16;
    if (size > SECTION_SIZE_MAX || is_sparse)
        file->fault = is_sparse ? "has a huge, sparse section" : "has a section of over 1 GB";
    return size <= SECTION_SIZE_MAX && !is_sparse;
}

Elf_Data *elf_file_data(struct elf_file *file, const struct elf_section *section)
{
    GElf_Shdr header; // Afresh, since decompression changes it.
    if (!gelf_getshdr(section->handle, &header) ||
        !is_within_limit(file, header.sh_offset, header.sh_size))
        return nullptr;
    bool is_plain =
        !(header.sh_flags & SHF_COMPRESSED) || expand(file, section->handle, header.sh_size);
    Elf_Data *data = is_plain ? elf_getdata(section->handle, nullptr) : nullptr;
    if (!data)
        file->fault = "is damaged or cut short";
    return data && data->d_buf ? data : nullptr;
}

static struct bytes bytes_of_data(const Elf_Data *data)
{
    return data ? bytes_of(data->d_buf, data->d_size) : bytes_of(nullptr, 0);
}

struct bytes elf_file_bytes(struct elf_file *file, const struct elf_section *section)
{
    return bytes_of_data(elf_file_data(file, section));
}

struct bytes elf_file_bytes_of(struct elf_file *file, const char *name)
{
    struct elf_section section;
    return elf_file_find(file, name, &section) ? elf_file_bytes(file, &section)
                                               : bytes_of(nullptr, 0);
}

struct bytes elf_file_range(struct elf_file *file, file_offset offset, uint64_t size)
{
    if (offset > INT64_MAX || !is_within_limit(file, offset, size))
        return bytes_of(nullptr, 0);
    return bytes_of_data(elf_getdata_rawchunk(file->elf, offset, size, ELF_T_BYTE));
}

static struct build_id build_id_at(struct elf_file *file, file_offset offset, uint64_t size)
{
    return build_id_find_in_notes(elf_file_range(file, offset, MIN(size, NOTES_SIZE_MAX)));
}

// A debug file's segments may point anywhere, and a damaged file may have nothing else.
struct build_id elf_file_build_id(struct elf_file *file)
{
    struct build_id id = {0};
    struct elf_section section = {0};
    for (size_t tried = 0; !id.size && tried < NOTE_SECTIONS_MAX && elf_file_next(file, &section);)
        if (section.header.sh_type == SHT_NOTE) {
            id = build_id_at(file, section.header.sh_offset, section.header.sh_size);
            tried++;
        }
    GElf_Phdr header;
    for (int i = 0; !id.size && i < file->header.e_phnum; i++)
        if (gelf_getphdr(file->elf, i, &header) && header.p_type == PT_NOTE)
            id = build_id_at(file, header.p_offset, header.p_filesz);
    return id;
}

enum machine elf_file_machine(const struct elf_file *file)
{
    switch (file->header.e_machine) {
    case EM_X86_64:
        return MACHINE_X86_64;
    case EM_386:
        return MACHINE_I386;
    case EM_AARCH64:
        return MACHINE_AARCH64;
    default:
        return MACHINE_UNKNOWN;
    }
}

struct elf_segment *elf_file_segments(struct elf_file *file)
{
    struct elf_segment *segments = nullptr;
    GElf_Phdr header;
    for (int i = 0; i < file->header.e_phnum; i++) {
        if (!gelf_getphdr(file->elf, i, &header) || header.p_type != PT_LOAD)
            continue;
        arrput(segments, ((struct elf_segment){header.p_offset, header.p_vaddr, header.p_filesz,
                                               header.p_flags & PF_X}));
        elf_address zeros = header.p_vaddr + header.p_filesz;
        if (header.p_memsz > header.p_filesz)
            arrput(segments, ((struct elf_segment){ZEROS_OFFSET + zeros, zeros,
                                                   header.p_memsz - header.p_filesz, false}));
    }
    return segments;
}

bool elf_segments_find_address(const struct elf_segment *segments, file_offset offset,
                               elf_address *address)
{
    for (size_t i = 0; i < arrlenu(segments); i++)
        if (offset - segments[i].offset < segments[i].size) {
            *address = offset - segments[i].offset + segments[i].address;
            return true;
        }
    return false;
}

bool elf_segments_find_offset(const struct elf_segment *segments, elf_address address,
                              file_offset *offset)
{
    for (size_t i = 0; i < arrlenu(segments); i++)
        if (address - segments[i].address < segments[i].size) {
            *offset = address - segments[i].address + segments[i].offset;
            return true;
        }
    return false;
}
