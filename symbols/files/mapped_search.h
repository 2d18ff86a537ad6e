// Finds the file that backs a mapping, wherever it is now, and never one that replaced it.
#pragma once

#include "symbols/dotnet/pe_file.h"
#include "symbols/objects.h"

#include <sys/stat.h>

#define VDSO_PATH "[vdso]"

enum mapped_search_result : uint8_t {
    MAPPED_FOUND,
    MAPPED_MISSING,
    MAPPED_DIFFERENT, // Another file has its path.
    MAPPED_DENIED,
    MAPPED_NO_DESCRIPTORS,
    MAPPED_NOT_ELF,
};

// Identifies one version of one file.
struct file_stamp {
    uint64_t device, inode, size;
    nanos modify_time; // By the wall clock.
};

struct mapped_search_file {
    enum mapped_search_result result; // The other fields are valid only for MAPPED_FOUND.
    struct elf_file elf;
    struct pe_file assembly; // Instead of `elf`, if it has sections. It owns its descriptor.
    struct stat status;
    struct build_id build_id;
};

struct file_stamp file_stamp_from_status(const struct stat *status);
bool file_stamp_equals(struct file_stamp a, struct file_stamp b);

// Whether the file was modified after `time`, which is by clock_now. False if that is 0.
bool file_stamp_is_after(struct file_stamp stamp, nanos time);

// `mapping->path` is without " (deleted)". The caller deinitializes the result.
struct mapped_search_file mapped_search_find(const struct objects_mapping *mapping,
                                             const char *symfs);

int mapped_search_duplicate_descriptor(const struct mapped_search_file *found); // Or -1.
void mapped_search_deinit_file(struct mapped_search_file *found);

// The root of the process, or of its relative, for confined.h.
int mapped_search_open_root(const struct objects_mapping *mapping);

// The rest of a sentence that begins with the file's name.
const char *mapped_search_describe(enum mapped_search_result result, bool is_recorded);
