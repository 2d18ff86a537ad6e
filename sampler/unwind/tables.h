// One file's unwind tables, read into memory. They hold no descriptor, so later truncation of the
// file does not affect them.
#pragma once

#include "sampler/unwind/abi.h"
#include "sampler/unwind/eh_frame.h"
#include "symbols/elf/go.h"

#include <elfutils/libdw.h>

struct unwind_tables {
    struct elf_file file;       // Closed if it is unreadable or for another ABI.
    struct elf_file debug_file; // Open only if `debug_frame` is from there.
    bool has_searched_debug_file;
    Dwarf *dwarf;
    Dwarf_CFI *eh_frame, *debug_frame; // Either may be nullptr.
    struct eh_frame_section eh_frame_section, index_section;
    struct eh_frame_pages lazy;            // Holds `eh_frame_section`, if that is large.
    elf_address end;                       // Of the loaded image.
    elf_address start_main, create_thread; // glibc's __libc_start_main and pthread_create, or 0.
    bool is_go;
    struct go_range *go_frameless; // stb_ds array.
    struct go_range go_morestack;
    size_t bytes; // Of memory, besides the lazy pages.
};

// Never fails: corrupt or oversized sections are omitted.
void tables_init(struct unwind_tables *tables, struct object *object, const struct unwind_abi *abi);
void tables_deinit(struct unwind_tables *tables);

// Reads what is needed to look up an address. `object` is the one that the tables were made from.
void tables_prepare(struct unwind_tables *tables, struct object *object, elf_address address);

// The row for a prepared `address`, to free, or nullptr. Go code has none: its tables give neither
// the saved frame pointer nor the start of a goroutine.
Dwarf_Frame *tables_find_row(const struct unwind_tables *tables, elf_address address);

// Whether the address is in a Go function that has no frame, yet or at all.
bool tables_is_go_frameless(const struct unwind_tables *tables, elf_address address);
