// A site is an address in generated code, with its functions and the way to its caller. Sites are
// cached for as long as their blob exists, so a repeated stack needs no read.
#pragma once

#include "sampler/runtime/jvm/functions.h"
#include "sampler/runtime/jvm/x86_code.h"

enum jvm_site_kind : uint8_t {
    JVM_SITE_INVALID, // No blob, or no call precedes the return address.
    JVM_SITE_INTERPRETER,
    JVM_SITE_NMETHOD,
    JVM_SITE_SAFEPOINT,   // A call in an nmethod, at which the frame has exactly its size.
    JVM_SITE_DEOPTIMIZED, // The frame holds the original return address.
    JVM_SITE_STUB,
    JVM_SITE_ADAPTER,        // Moves arguments between interpreted and compiled code.
    JVM_SITE_CALL_STUB,      // Native code enters Java through it.
    JVM_SITE_RETURN_BARRIER, // The callers are a virtual thread's frozen frames, on the heap.
};

// A function and the chain of those that it was inlined into.
struct jvm_scope {
    uint32_t caller; // A scope id, or ID_NONE.
    jvm_function_id function;
    uint32_t bytecode_index;
};

struct jvm_site {
    union {
        uint32_t scope;              // ID_NONE if the functions are unknown.
        uint32_t original_pc_offset; // For JVM_SITE_DEOPTIMIZED.
    };
    struct jvm_frame_rule rule;
    uint32_t frame_size : 24; // As in struct jvm_blob.
    enum jvm_site_kind kind : 8;
};

ID_TABLE(jvm_scope_table, struct jvm_scope)

struct jvm_counter {
    run_address address; // Or 0.
    uint64_t value;
};

struct jvm_sites {
    struct disassembler *disassembler;
    struct jvm_code_cache code_cache;
    struct jvm_functions functions;
    struct jvm_counter compilations, unloaded_classes;
    nanos expiry_time; // When all entries are checked again, whatever the counters are.
    struct jvm_scope_table scopes;
    struct jvm_address_table site_keys, blob_addresses;
    struct jvm_cached_site *cached_sites; // These are stb_ds arrays, by id.
    struct jvm_cached_blob *cached_blobs;
    struct jvm_cached_stub *cached_stubs;
};

// `sites` must be zero. False if the JVM is not ready; it can be called again then.
[[nodiscard]] bool jvm_sites_init(struct jvm_sites *sites, struct jvm_reader *reader);
void jvm_sites_deinit(struct jvm_sites *sites);
size_t jvm_sites_get_size(const struct jvm_sites *sites);

// Checks whether code or classes were unloaded. It invalidates scope ids.
void jvm_sites_refresh(struct jvm_sites *sites, struct jvm_reader *reader, nanos time);

// `pc` is a return address unless `is_interrupted`.
struct jvm_site jvm_sites_find(struct jvm_sites *sites, struct jvm_reader *reader, run_address pc,
                               bool is_interrupted);
