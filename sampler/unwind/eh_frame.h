// Reads a large .eh_frame on demand, a page at a time. Samples touch little of it, and several
// complete sections would evict one another at every new address.
#pragma once

#include "base/bytes.h"

struct object;

struct eh_frame_section {
    elf_address address;
    struct bytes bytes;
};

// An entry of the search table in .eh_frame_hdr. Both fields are relative to that section.
struct eh_frame_index_entry {
    int32_t function, entry;
};

// The search table. The result has `failed` set unless the encoding is the one that linkers write.
struct bytes eh_frame_get_index_entries(const struct eh_frame_section *index);

// The last entry that starts at or before the address.
struct eh_frame_index_entry eh_frame_find_index_entry(const struct eh_frame_section *index,
                                                      elf_address address);

// The zero value is not in use.
struct eh_frame_pages {
    uint8_t *data; // Zeros where nothing has been read.
    size_t size;
    file_offset offset;
    elf_address address;
    bool *has_page;
    size_t bytes_read;
    bool has_failed; // The file was truncated or deleted.
};

bool eh_frame_init_pages(struct eh_frame_pages *pages, file_offset offset, elf_address address,
                         size_t size);
void eh_frame_deinit_pages(struct eh_frame_pages *pages);

// Reads the FDE that `index` gives for `address`, and its CIE.
void eh_frame_fetch_pages(struct eh_frame_pages *pages, struct object *object,
                          const struct eh_frame_section *index, elf_address address);
