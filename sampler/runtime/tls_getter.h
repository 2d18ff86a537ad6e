// Finds a thread-local pointer that has no symbol, from the x86-64 code of a function that reads
// it.
#pragma once

#include "sampler/capture/descriptor.h"
#include "sampler/runtime/target.h"

enum tls_getter_result : uint8_t {
    TLS_GETTER_FOUND,
    TLS_GETTER_UNRELOCATED, // The dynamic linker has yet to fill in the GOT.
    TLS_GETTER_UNRECOGNIZED,
};

// Sets the root of `descriptor` to the first thread-local variable that `function` loads.
[[nodiscard]] enum tls_getter_result tls_getter_find_root(struct runtime_target *target,
                                                          struct runtime_range function,
                                                          struct capture_descriptor *descriptor);
