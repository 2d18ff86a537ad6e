// An untrusted PE file, in which .NET keeps precompiled code. Its addresses are relative virtual
// addresses (RVAs). One thread at a time.
#pragma once

#include "symbols/elf/elf_file.h"

struct pe_directory {
    uint32_t address, size;
};

struct pe_file {
    int descriptor; // Borrowed.
    enum machine machine;
    struct elf_segment *sections; // An stb_ds array.
    struct pe_directory cli_header;
    uint8_t **buffers;
};

// Reads only the headers. On failure, `file` needs no pe_file_deinit.
[[nodiscard]] bool pe_file_init(struct pe_file *file, int descriptor);
void pe_file_deinit(struct pe_file *file);

// The content of `range`, until pe_file_deinit. Empty if it is outside the file or too large.
struct bytes pe_file_read(struct pe_file *file, struct pe_directory range);

static inline struct pe_directory pe_directory_parse(struct bytes bytes)
{
    struct pe_directory directory;
    bytes_copy(&bytes, &directory, sizeof directory);
    return directory;
}
