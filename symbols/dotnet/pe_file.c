#include "symbols/dotnet/pe_file.h"

#include "base/alloc.h"

static constexpr size_t RANGE_SIZE_MAX = 256 * MIB;
static constexpr uint32_t PE_SIGNATURE = 0x4550;
static constexpr uint32_t SECTION_EXECUTABLE = 0x20000000;

enum {
    DOS_SIGNATURE = 0x5a4d,
    DOS_HEADER_LINK = 0x3c,
    OPTIONAL_MAGIC_64 = 0x20b,
    DIRECTORIES_OFFSET_32 = 96,
    DIRECTORIES_OFFSET_64 = 112,
    CLI_HEADER_DIRECTORY = 14,
    LINUX_MACHINE_MASK = 0x7b79, // .NET XORs the machine with a constant for each system.
    PE_MACHINE_AMD64 = 0x8664,
    PE_MACHINE_ARM64 = 0xaa64,
};

struct coff_header {
    uint32_t signature;
    uint16_t machine, section_count;
    uint32_t time, symbols_offset, symbol_count;
    uint16_t optional_size, flags;
};

struct section_header {
    char name[8];
    uint32_t memory_size, address, file_size, offset;
    uint32_t relocations_and_lines[3];
    uint32_t flags;
};

static enum machine convert_machine(uint16_t machine)
{
    switch (machine ^ LINUX_MACHINE_MASK) {
    case PE_MACHINE_AMD64:
        return MACHINE_X86_64;
    case PE_MACHINE_ARM64:
        return MACHINE_AARCH64;
    default:
        return MACHINE_UNKNOWN;
    }
}

bool pe_file_init(struct pe_file *file, int descriptor)
{
    __attribute__((uninitialized)) uint8_t buffer[4 * KIB];
    ssize_t size = pread(descriptor, buffer, sizeof buffer, 0);
    struct bytes all = bytes_of(buffer, MAX(size, 0)), dos = all;
    struct bytes link = bytes_from(all, DOS_HEADER_LINK);
    struct bytes headers = bytes_from(all, bytes_u32(&link));
    struct coff_header coff;
    bytes_copy(&headers, &coff, sizeof coff);
    *file = (struct pe_file){descriptor, .machine = convert_machine(coff.machine)};
    if (bytes_u16(&dos) != DOS_SIGNATURE || coff.signature != PE_SIGNATURE)
        return false;
    struct bytes optional = bytes_split(&headers, coff.optional_size), magic = optional;
    size_t directories =
        bytes_u16(&magic) == OPTIONAL_MAGIC_64 ? DIRECTORIES_OFFSET_64 : DIRECTORIES_OFFSET_32;
    file->cli_header = pe_directory_parse(
        bytes_from(optional, directories + CLI_HEADER_DIRECTORY * sizeof(struct pe_directory)));
    struct section_header section;
    for (size_t i = 0; i < coff.section_count && headers.size >= sizeof section; i++) {
        bytes_copy(&headers, &section, sizeof section);
        arrput(file->sections,
               ((struct elf_segment){section.offset, section.address, section.file_size,
                                     section.flags & SECTION_EXECUTABLE}));
    }
    return file->sections;
}

void pe_file_deinit(struct pe_file *file)
{
    for (size_t i = 0; i < arrlenu(file->buffers); i++)
        free(file->buffers[i]);
    arrfree(file->buffers);
    arrfree(file->sections);
}

struct bytes pe_file_read(struct pe_file *file, struct pe_directory range)
{
    file_offset offset;
    if (!range.size || range.size > RANGE_SIZE_MAX ||
        !elf_segments_find_offset(file->sections, range.address, &offset))
        return bytes_of(nullptr, 0);
    uint8_t *buffer = alloc_bytes(range.size);
    arrput(file->buffers, buffer);
    bool is_complete = pread(file->descriptor, buffer, range.size, (off_t)offset) == range.size;
    return bytes_of(buffer, is_complete ? range.size : 0);
}
