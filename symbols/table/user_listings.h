// The listings given with --syms. Thread-safe.
#pragma once

#include "symbols/objects.h"
#include "symbols/table/symbol_table.h"

// Fills `objects->listings`, which user_listings_free frees even after a failure.
bool user_listings_load(struct objects *objects, struct error *error);
void user_listings_free(struct objects *objects);

// The functions listed for the object at `path`, or nullptr. `target_entry` is the entry point if
// that is the target's executable, and else 0.
const struct symbol_table *user_listings_find(struct objects *objects, const char *path,
                                              elf_address target_entry);

// Posts a notice for each listing that has matched no object yet.
void user_listings_report_unused(struct objects *objects);
