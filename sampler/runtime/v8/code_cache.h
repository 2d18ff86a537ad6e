// A cache of V8's machine code and bytecode, by address. Unlike closures, code seldom moves, and
// optimized code refers to its own function and to those inlined in it.
#pragma once

#include "sampler/runtime/v8/code.h"

// Set `functions`, and leave the rest zero.
struct v8_code_cache {
    struct v8_functions *functions;
    struct v8_code_entry {
        run_address start;
        struct v8_code *code;
    } *entries; // An stb_ds array, by address. The ranges do not overlap.
    size_t code_size;
};

void v8_code_cache_clear(struct v8_code_cache *cache);
size_t v8_code_cache_get_size(const struct v8_code_cache *cache);

// The following results are valid until the next call. `closure` is the frame's JSFunction, or 0.

// The cached code that contains `address`, or nullptr if there is none or it has been replaced.
struct v8_code *v8_code_cache_find(struct v8_code_cache *cache, run_address address,
                                   v8_value closure, nanos time);

// Searches backwards from `address` for the header of the machine code that contains it.
struct v8_code *v8_code_cache_load_machine_code(struct v8_code_cache *cache, run_address address,
                                                nanos time);

// nullptr if `bytecode` is not a BytecodeArray.
struct v8_code *v8_code_cache_load_bytecode(struct v8_code_cache *cache, v8_value bytecode,
                                            nanos time);

// Calls v8_code_resolve, unless the function is known.
void v8_code_cache_resolve(struct v8_code_cache *cache, struct v8_code *code, v8_value closure);
