// Classifies a program counter in a V8 process, and caches how to unwind from it.
#pragma once

#include "sampler/runtime/v8/builtins.h"
#include "sampler/runtime/v8/code_cache.h"
#include "sampler/runtime/v8/frame_rule.h"

// An aligned range of executable memory, in which no cached code was found.
struct v8_chunk {
    run_address start;
    run_address builtins_start;         // Of the copy that it is a part of, or 0.
    nanos search_time, search_interval; // A failed search is repeated with exponential backoff.
    bool has_wasm;
    bool has_perf_names; // A perf map or a jitdump names that WebAssembly code.
};

// Of the JavaScript frames that were seen at a pc in a builtin.
enum v8_frame_owner : uint8_t {
    V8_FRAME_OWNER_UNKNOWN,
    V8_FRAME_OWNER_BUILTIN,
    V8_FRAME_OWNER_FUNCTION
};

struct v8_site {
    struct v8_frame_rule rule;
    enum v8_frame_owner frame_owner;
};

struct v8_locator {
    struct v8_heap heap;
    struct v8_functions functions;
    struct v8_code_cache codes;
    struct v8_builtins builtins;
    struct v8_chunk chunks[61];
    struct identity_table site_ids;
    struct v8_site *sites; // An stb_ds array, by site id.
};

// All members are zero for code in V8's file outside its builtins. Pointers are valid until the
// next call.
struct v8_location {
    struct v8_code *code;       // On V8's heap.
    run_address builtins_start; // Of the block of builtins that contains the address.
    struct v8_chunk *chunk;     // For other code outside the file.
};

void v8_locator_init(struct v8_locator *locator, struct runtime_target *target,
                     const struct v8_layout *layout);
void v8_locator_deinit(struct v8_locator *locator);
size_t v8_locator_get_size(const struct v8_locator *locator);

// Clears the caches that are over their limits.
void v8_locator_trim(struct v8_locator *locator);

// `closure` is the JSFunction in the frame at the frame pointer, or 0.
struct v8_location v8_locator_locate(struct v8_locator *locator, run_address address,
                                     v8_value closure, nanos time);

struct v8_site *v8_locator_get_site(struct v8_locator *locator, struct v8_location location,
                                    run_address pc, nanos time);
