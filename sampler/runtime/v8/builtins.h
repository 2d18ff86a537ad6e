// V8's embedded builtins: one block of code in its file, which each isolate may map or copy again
// next to its own code. Their names are needed only where the file's symbols do not apply.
#pragma once

#include "sampler/runtime/v8/functions.h"

// V8 allocates executable memory, and so a copy of the builtins, at multiples of this.
constexpr uint64_t V8_CHUNK_SIZE = 256 * KIB;

struct v8_builtins {
    struct runtime_range code; // In the file's own mapping. Empty if it was not found.
    uint8_t first_bytes[64];
    bool has_symbols;
    run_address descriptions, metadata; // The tables of offsets and names, or 0.
    struct v8_builtin {
        uint64_t offset;
        identity function; // V8_FUNCTION_UNKNOWN until it is named.
    } *entries;            // An stb_ds array by offset, loaded on first use.
};

void v8_builtins_init(struct v8_builtins *builtins, const struct v8_heap *heap);
void v8_builtins_clear(struct v8_builtins *builtins); // Frees `entries`.
size_t v8_builtins_get_size(const struct v8_builtins *builtins);

// The start of the copy that overlaps the chunk at `chunk_start`, or 0.
run_address v8_builtins_find_copy(const struct v8_builtins *builtins, struct runtime_target *target,
                                  run_address chunk_start);

// The name of the builtin at `address` in the block at `start`. It is V8_FUNCTION_UNKNOWN if the
// native frame has that name already, or if there is none.
identity v8_builtins_find_name(struct v8_builtins *builtins, struct v8_functions *functions,
                               run_address start, run_address address);
