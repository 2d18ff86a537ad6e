// Source lines and inlined calls, from DWARF. One thread at a time.
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/lookup.h"

struct dwarf_lines;

bool dwarf_lines_are_in(struct elf_file *file);

// The file that dwz moved shared entries to: its build id, and its path, which is in `file`.
bool dwarf_lines_shared_file(struct elf_file *file, struct build_id *id, const char **path);

// Both files outlive the result, and `shared` may be closed. nullptr if the DWARF cannot be read.
// `object` locates the files of split DWARF, which is ignored if that is nullptr.
struct dwarf_lines *dwarf_lines_create(struct elf_file *file, struct elf_file *shared,
                                       struct object *object);
void dwarf_lines_destroy(struct dwarf_lines *lines); // Takes nullptr.

// The strings last until the next call.
void dwarf_lines_find(struct dwarf_lines *lines, elf_address address, struct lookup_source *source);

// The first .dwo file that a lookup needed and could not use, or nullptr.
const char *dwarf_lines_get_missing_file(const struct dwarf_lines *lines);

size_t dwarf_lines_bytes(const struct dwarf_lines *lines); // An estimate.
