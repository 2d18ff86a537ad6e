// Derives qualified names in CPython 3.8 to 3.10, whose code objects lack them, from the functions
// that are reachable from a module's globals.
#pragma once

#include "sampler/runtime/python/objects.h"

// The zero value is empty.
struct python_module_index {
    struct identity_table module_ids; // The keys are the addresses of globals.
    struct python_module *modules;    // An stb_ds array, by module id.
    size_t definition_bytes;
};

void python_module_index_clear(struct python_module_index *index);
size_t python_module_index_get_size(const struct python_module_index *index);

// Returns the qualified name, to free, of the code object at `code`, which runs with the dict at
// `globals`. Returns nullptr if it cannot be derived.
[[nodiscard]] char *python_module_index_find_name(struct python_module_index *index,
                                                  struct python_heap *heap, run_address globals,
                                                  run_address code);
