// A descriptor together with what depends on one process's C library and dynamic linker. This
// header is also compiled for BPF.
#pragma once

#include "sampler/capture/descriptor.h"

// How a thread's interpreter state is found.
enum capture_lookup : uint32_t {
    CAPTURE_LOOKUP_ADDRESS,
    CAPTURE_LOOKUP_GLIBC_KEY,
    CAPTURE_LOOKUP_MUSL_KEY,    // The thread's array of values is at `vector_offset`.
    CAPTURE_LOOKUP_STATIC_TLS,  // The variable is `tls_offset` from the thread pointer.
    CAPTURE_LOOKUP_DYNAMIC_TLS, // It is `tls_offset` into the block that the DTV lists.
};

// Has no implicit padding.
struct capture_binding {
    struct capture_descriptor descriptor;
    int64_t tls_offset;
    int32_t vector_offset;  // From the thread pointer to the pointer to that array, or to the DTV.
    uint32_t module_offset; // Of the file's entry in the DTV, in bytes.
    enum capture_lookup lookup;
    uint32_t hash; // Of all other members.
};

// What the kernel knows of a thread. An unknown address is 0.
struct capture_thread {
    uint64_t thread_pointer;
    uint64_t robust_list; // glibc registers one for each thread, inside its struct pthread.
    bool is_main;
};
