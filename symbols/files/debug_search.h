// Finds the separate files that hold an object's symbols and DWARF. Each is checked against the
// build id or checksum that the object gives for it.
#pragma once

#include "symbols/files/file_object.h"

typedef bool debug_search_filter(struct elf_file *candidate);

// `file` is the content of `object`. Sets `path` to the path of `found`, to free even on failure.
bool debug_search_find(struct object *object, struct elf_file *file,
                       debug_search_filter *has_content, struct elf_file *found, char **path);

// The file that dwz made for `file`, which is at `path`. True if it is found or none is needed.
bool debug_search_find_shared(struct object *object, struct elf_file *file, const char *path,
                              struct elf_file *found);
