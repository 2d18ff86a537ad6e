// Loads a file's symbols from its best source. The caller holds the object's lock.
#pragma once

#include "symbols/files/file_object.h"

enum lookup_state file_names_find(struct object *object, elf_address address,
                                  struct lookup_symbol *symbol, struct arena *strings);
// Whether the loaded names have several overloads of the mangled `name`.
bool file_names_is_overloaded(const struct file_names *names, const char *name);
void file_names_request(struct object *object);

// Neither may be called while the names are loading.
void file_names_shrink(struct file_names *names); // Makes the tables partial.
void file_names_evict(struct file_names *names);
