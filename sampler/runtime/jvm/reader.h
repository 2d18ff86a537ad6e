// Reads a JVM's fields through a few cached pages. The pages go stale, so a reader is used for one
// frame only.
#pragma once

#include "sampler/runtime/jvm/layout.h"

constexpr size_t JVM_PAGE_SIZE = 4096;
constexpr size_t JVM_READER_PAGE_COUNT = 12;

struct jvm_reader {
    struct runtime_target *target;
    const struct jvm_layout *layout;
    size_t load_count;
    run_address page_addresses[JVM_READER_PAGE_COUNT];
    uint16_t page_sizes[JVM_READER_PAGE_COUNT];
    uint8_t pages[JVM_READER_PAGE_COUNT][JVM_PAGE_SIZE];
};

void jvm_reader_init(struct jvm_reader *reader, struct runtime_target *target,
                     const struct jvm_layout *layout);

// Returns the number of bytes read, which is less than `size` at an unmapped page.
size_t jvm_read_bytes(struct jvm_reader *reader, run_address address, void *out, size_t size);

// An unsigned integer of `size` bytes, at most 8. These give 0 if the memory cannot be read.
uint64_t jvm_read_integer(struct jvm_reader *reader, run_address address, size_t size);
run_address jvm_read_pointer(struct jvm_reader *reader, run_address address);
// `object` is 0 for a static field. A field that this version lacks is 0.
uint64_t jvm_read_field(struct jvm_reader *reader, run_address object, enum jvm_field field);

// For a field that is a pointer in some versions, and an offset from `base` in others.
run_address jvm_read_address_field(struct jvm_reader *reader, run_address object,
                                   enum jvm_field field, run_address base);

// False if the NUL-terminated string cannot be read, is empty, or does not fit in `size` bytes.
bool jvm_read_string(struct jvm_reader *reader, run_address address, char *out, size_t size);
