#include "symbols/elf/eh_frame.h"

#include <dwarf.h>

enum { FORMAT_MASK = 0x0f, BASE_MASK = 0x70 };

struct frame_table {
    struct bytes bytes;
    elf_address address;
    bool is_64_bit;
};

static uint64_t read_number(const struct frame_table *table, struct bytes *bytes, uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
        return table->is_64_bit ? bytes_u64(bytes) : bytes_u32(bytes);
    case DW_EH_PE_uleb128:
        return bytes_uleb128(bytes);
    case DW_EH_PE_udata2:
        return bytes_u16(bytes);
    case DW_EH_PE_sdata2:
        return (int16_t)bytes_u16(bytes);
    case DW_EH_PE_udata4:
        return bytes_u32(bytes);
    case DW_EH_PE_sdata4:
        return (int32_t)bytes_u32(bytes);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return bytes_u64(bytes);
    default:
        bytes->failed = true;
        return 0;
    }
}

static elf_address read_pointer(const struct frame_table *table, struct bytes *bytes,
                                uint8_t encoding)
{
    elf_address here = table->address + (bytes->data - table->bytes.data);
    uint64_t value = read_number(table, bytes, encoding);
    if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
        value += here;
    else if (encoding & BASE_MASK)
        bytes->failed = true;
    return table->is_64_bit ? value : (uint32_t)value;
}

static struct bytes take_entry(struct bytes *rest)
{
    uint64_t length = bytes_u32(rest);
    return bytes_split(rest, length == UINT32_MAX ? bytes_u64(rest) : length);
}

// The address encoding of the entries that share the CIE at `offset`.
static uint8_t address_encoding(const struct frame_table *table, uint64_t offset)
{
    struct bytes rest = bytes_from(table->bytes, offset);
    struct bytes cie = take_entry(&rest);
    cie.size = MIN(cie.size, 128); // All that we need, however long a damaged string is.
    bytes_u32(&cie);
    uint8_t version = bytes_u8(&cie);
    const char *augmentation = bytes_string(&cie);
    bytes_take(&cie, version >= 4 ? 2 : 0); // The sizes of an address and a segment.
    bytes_uleb128(&cie);                    // The alignments of code and data.
    bytes_uleb128(&cie);
    (void)(version == 1 ? bytes_u8(&cie) : bytes_uleb128(&cie)); // The return address's register.
    for (const char *letter = augmentation; *letter && !cie.failed; letter++) {
        if (*letter == 'R')
            return bytes_u8(&cie);
        if (*letter == 'z')
            bytes_uleb128(&cie);
        else if (*letter == 'L')
            bytes_u8(&cie);
        else if (*letter == 'P')
            read_number(table, &cie, bytes_u8(&cie));
    }
    return cie.failed ? DW_EH_PE_omit : DW_EH_PE_absptr;
}

void eh_frame_parse(struct symbol_table_builder *builder, struct bytes bytes, elf_address address,
                    bool is_64_bit)
{
    const struct frame_table table = {bytes, address, is_64_bit};
    uint64_t latest_cie = UINT64_MAX;
    uint8_t encoding = DW_EH_PE_omit;
    for (struct bytes entry; bytes.size && (entry = take_entry(&bytes)).size;) {
        uint64_t offset = entry.data - table.bytes.data;
        uint32_t to_cie = bytes_u32(&entry);
        if (!to_cie)
            continue;
        if (offset - to_cie != latest_cie) {
            latest_cie = offset - to_cie;
            encoding = address_encoding(&table, latest_cie);
        }
        struct symbol_table_entry function = {.start = read_pointer(&table, &entry, encoding)};
        function.size = read_number(&table, &entry, encoding);
        if (!entry.failed)
            symbol_table_add(builder, function);
    }
}

// Without section headers, the table is found through its index, and ends within its segment.
static struct frame_table find_by_segment(struct elf_file *file, bool is_64_bit)
{
    GElf_Phdr header = {0};
    for (int i = 0; header.p_type != PT_GNU_EH_FRAME; i++)
        if (!gelf_getphdr(file->elf, i, &header))
            return (struct frame_table){0};
    struct frame_table index = {elf_file_range(file, header.p_offset, MIN(header.p_filesz, 12)),
                                header.p_vaddr, is_64_bit};
    struct bytes fields = index.bytes;
    uint8_t encoding = bytes_u32(&fields) >> 8;
    elf_address address = fields.failed ? 0 : read_pointer(&index, &fields, encoding);
    AUTO_ARRAY struct elf_segment *segments = elf_file_segments(file);
    for (size_t i = 0; i < arrlenu(segments) && !fields.failed; i++) {
        uint64_t offset = address - segments[i].address;
        if (offset < segments[i].size)
            return (struct frame_table){
                elf_file_range(file, segments[i].offset + offset, segments[i].size - offset),
                address, is_64_bit};
    }
    return (struct frame_table){0};
}

void eh_frame_add(struct symbol_table_builder *builder, struct elf_file *file)
{
    bool is_64_bit = gelf_getclass(file->elf) == ELFCLASS64;
    struct elf_section section;
    struct frame_table table = elf_file_find(file, ".eh_frame", &section)
                                   ? (struct frame_table){elf_file_bytes(file, &section),
                                                          section.header.sh_addr, is_64_bit}
                                   : find_by_segment(file, is_64_bit);
    eh_frame_parse(builder, table.bytes, table.address, is_64_bit);
}
