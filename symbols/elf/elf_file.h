// An untrusted ELF file, read through libelf with pread and within limits. One thread at a time.
#pragma once

#include "base/bytes.h"

#include <gelf.h>

#define SECTION_SIZE_MAX (1024 * MIB)

// The zero value is closed.
struct elf_file {
    Elf *elf;
    int descriptor;
    GElf_Ehdr header;
    const char *fault; // Set once something could not be read: "is cut short".
    void **buffers;    // Of sections that we decompressed.
};

struct elf_section {
    Elf_Scn *handle; // nullptr before the first and after the last.
    GElf_Shdr header;
};

// Takes the descriptor, which may be negative, whether or not it succeeds.
bool elf_file_init(struct elf_file *file, int descriptor);
void elf_file_deinit(struct elf_file *file); // Leaves it closed.
#define AUTO_ELF __attribute__((cleanup(elf_file_deinit)))

// What has been read stays, and nothing more can be.
void elf_file_close_descriptor(struct elf_file *file);

// Steps through the sections that have content in the file. Start with {0}.
bool elf_file_next(struct elf_file *file, struct elf_section *section);
const char *elf_file_section_name(struct elf_file *file, const struct elf_section *section);
bool elf_file_find(struct elf_file *file, const char *name, struct elf_section *section);
bool elf_file_find_type(struct elf_file *file, GElf_Word type, struct elf_section *section);
bool elf_file_section_at(struct elf_file *file, size_t index, struct elf_section *section);
bool elf_file_has(struct elf_file *file, const char *name);

// A section's content, decompressed, until elf_file_deinit. nullptr or empty if it cannot be had.
Elf_Data *elf_file_data(struct elf_file *file, const struct elf_section *section);
struct bytes elf_file_bytes(struct elf_file *file, const struct elf_section *section);
struct bytes elf_file_bytes_of(struct elf_file *file, const char *name);

// False for a compression bomb.
bool elf_file_may_expand(uint64_t packed_size, uint64_t size);

// Like elf_file_bytes, for a range of the file.
struct bytes elf_file_range(struct elf_file *file, file_offset offset, uint64_t size);

struct build_id elf_file_build_id(struct elf_file *file);
enum machine elf_file_machine(const struct elf_file *file);

// A loaded part of the file. `.bss` is one too, with offsets past the end of any file.
struct elf_segment {
    file_offset offset;
    elf_address address;
    uint64_t size;
    bool is_executable;
};

struct elf_segment *elf_file_segments(struct elf_file *file); // An stb_ds array.
bool elf_segments_find_address(const struct elf_segment *segments, file_offset offset,
                               elf_address *address);
bool elf_segments_find_offset(const struct elf_segment *segments, elf_address address,
                              file_offset *offset);
