// A cache of decoded code objects. A freed code object's address is soon reused, so each is
// identified by its address and a fingerprint that was captured together with it.
#pragma once

#include "base/string_pool.h"
#include "sampler/runtime/python/line_table.h"
#include "sampler/runtime/python/qualified_name.h"

// From 3.12 the version suffices, and the other members are 0. Before that, `version` is the first
// line. The name's address is often reused together with the code's, but then its hash differs.
struct python_fingerprint {
    uint32_t version;
    run_address filename;
    uint64_t name_hash;
};

struct python_code {
    uint64_t serial; // Distinct for each cache entry, even after the cache is cleared.
    run_address address;
    const char *name, *filename;
    bool is_shim; // The interpreter inserts it between a class's caller and its __init__.
    uint32_t first_line;
    uint32_t line_range_count;
    const struct python_line_range *line_ranges;
    struct runtime_range bytecode;
    run_address *bytecode_copies; // An stb_ds array. Each thread has one in a free-threaded build.
};

// Set the first two members of `heap`, and leave the rest zero.
struct python_code_cache {
    struct python_heap heap;
    struct python_module_index modules;
    struct identity_table code_ids;
    struct python_code *codes; // An stb_ds array, by code id.
    uint64_t first_serial;
    struct string_pool filenames;
    struct arena storage;
    size_t content_bytes;
};

void python_code_cache_clear(struct python_code_cache *cache);
size_t python_code_cache_get_size(const struct python_code_cache *cache);

// Returns nullptr if `address` no longer holds that code object. `globals` may be 0. The result is
// valid until the next call.
struct python_code *python_code_cache_get(struct python_code_cache *cache, run_address address,
                                          struct python_fingerprint fingerprint,
                                          run_address globals);

// The same for the code object that is at `address` now.
struct python_code *python_code_cache_get_current(struct python_code_cache *cache,
                                                  run_address address, run_address globals);

// nullptr if the cache has been cleared since `serial` was assigned.
const struct python_code *python_code_cache_find_serial(const struct python_code_cache *cache,
                                                        uint64_t serial);

// The start of the thread's copy of the bytecode that contains `instruction`, or of the original.
run_address python_code_cache_find_bytecode(struct python_code_cache *cache,
                                            struct python_code *code, run_address instruction);

// `position` is a frame's f_lasti or instruction pointer. Returns 0 if the line is unknown.
uint32_t python_code_cache_find_line(struct python_code_cache *cache, struct python_code *code,
                                     uint64_t position);
