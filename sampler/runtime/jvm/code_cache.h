// Finds the blob of generated code at an address, and detects when its memory is reused.
#pragma once

#include "sampler/runtime/jvm/reader.h"

constexpr size_t JVM_CODE_HEAPS_MAX = 8;
constexpr size_t JVM_BLOB_NAME_SIZE = 128;

struct jvm_code_heap {
    run_address address; // Of the CodeHeap.
    struct runtime_range memory;
    run_address segment_map;
    uint8_t segment_shift;
    identity allocator_hash;
    uint32_t generation; // Changes when a blob is allocated or freed.
};

struct jvm_code_cache {
    struct jvm_code_heap heaps[JVM_CODE_HEAPS_MAX];
    size_t heap_count;
    struct runtime_range interpreter;
    run_address nmethod_name; // The string that most blobs have as their name, once it is known.
    run_address call_stub_return; // Where Java code returns to the JVM's C++.
};

struct jvm_blob {
    run_address address;
    struct runtime_range code;
    uint32_t frame_size;           // In bytes, with the return address. 0 if it is not constant.
    run_address frame_complete;    // The end of the prologue, or 0.
    bool is_nmethod;               // A compiled method, or the wrapper of a native one.
    char name[JVM_BLOB_NAME_SIZE]; // May be empty for an nmethod.
};

// The interpreter is known only after the first refresh.
[[nodiscard]] bool jvm_code_cache_init(struct jvm_code_cache *cache, struct jvm_reader *reader);
// Starts a generation in each heap that has changed, and in all if `compile_count` has.
void jvm_code_cache_refresh(struct jvm_code_cache *cache, struct jvm_reader *reader,
                            uint64_t compile_count);

// nullptr for an address outside the code cache.
const struct jvm_code_heap *jvm_code_cache_find_heap(const struct jvm_code_cache *cache,
                                                     run_address address);

[[nodiscard]] bool jvm_code_cache_find_blob(struct jvm_code_cache *cache, struct jvm_reader *reader,
                                            run_address pc, struct jvm_blob *blob);

// Differs for any two nmethods, and after the blob is freed. 0 if the blob cannot be read.
uint32_t jvm_read_blob_fingerprint(struct jvm_reader *reader, run_address blob, bool is_nmethod);

// Some blobs hold many stubs. Finds the one at `pc`, if libjvm.so has a symbol table.
bool jvm_find_stub(struct jvm_reader *reader, run_address pc, struct runtime_range *code,
                   char name[static JVM_BLOB_NAME_SIZE]);
