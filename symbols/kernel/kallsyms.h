// The kernel's functions, from /proc/kallsyms or a copy of it.
#pragma once

#include "symbols/table/symbol_table.h"

struct kallsyms_part {
    char *module; // "" for the kernel itself.
    struct symbol_table table;
};

struct kallsyms_range {
    run_address start, end;
};

// The zero value is empty.
struct kallsyms {
    struct kallsyms_part *parts;       // An stb_ds array, empty if the addresses are hidden.
    run_address text;                  // Of `_text`, or 0.
    struct kallsyms_range *interrupts; // The entries to interrupts and softirqs, sorted.
    struct kallsyms_range scheduler;
};

bool kallsyms_read(struct kallsyms *kallsyms, const char *path, struct error *error);
void kallsyms_deinit(struct kallsyms *kallsyms);

// Appends the modules that only `older` has, since old samples still refer to their addresses.
// Returns whether `kallsyms` has a part that `older` lacks.
bool kallsyms_merge_older(struct kallsyms *kallsyms, struct kallsyms *older);

void kallsyms_rename_module(struct kallsyms *kallsyms, const char *module, const char *new_name);

// Looks only in `module`, or everywhere if that is nullptr.
bool kallsyms_find(const struct kallsyms *kallsyms, const char *module, run_address address,
                   struct lookup_symbol *symbol, struct arena *strings);
bool kallsyms_is_interrupt(const struct kallsyms *kallsyms, run_address address);
