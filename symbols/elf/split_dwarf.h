// Split DWARF: the entries of a unit, in a .dwo file or a .dwp package. libdw would open a .dwo by
// an unchecked path, and reads packages only from 0.191 on, so here it only decodes entries.
#pragma once

#include "symbols/elf/elf_file.h"

#include <elfutils/libdw.h>

struct object;
struct split_dwarf;
struct split_unit;

// `file` has the skeleton units, its sections are loaded, and it outlives the result. The files are
// opened with object_open_source.
struct split_dwarf *split_dwarf_create(struct object *object, struct elf_file *file);
void split_dwarf_destroy(struct split_dwarf *split); // Takes nullptr.

// The unit that `skeleton` refers to, and its `root` entry. nullptr if `skeleton` is a complete
// unit or its file is unusable. The unit's entries may be used until the next call.
struct split_unit *split_dwarf_select_unit(struct split_dwarf *split, Dwarf_Die *skeleton,
                                           Dwarf_Die *root);

// The name of the first file that was missing, damaged or from another build, or nullptr.
const char *split_dwarf_get_missing_file(const struct split_dwarf *split);
size_t split_dwarf_get_size(const struct split_dwarf *split);

struct split_range {
    elf_address start, end;
};

// The code of one of the unit's entries, as an stb_ds array.
[[nodiscard]] struct split_range *split_unit_list_ranges(const struct split_unit *unit,
                                                         Dwarf_Die *entry);
