// The methods and stubs of one JVM, by dense id. An id keeps its meaning when the method's class is
// unloaded and its address is reused.
#pragma once

#include "base/string_pool.h"
#include "sampler/runtime/jvm/cache_entry.h"
#include "sampler/runtime/jvm/reader.h"

typedef uint32_t jvm_function_id; // ID_NONE for a function that failed validation.

constexpr uint32_t JVM_BYTECODE_INDEX_UNKNOWN = UINT32_MAX;

struct jvm_function {
    const char *name, *file; // `file` may be nullptr.
    run_address bytecode;    // 0 for a stub.
    uint32_t bytecode_size;
    uint32_t has_line_table; // A boolean that leaves no padding.
};

ID_TABLE(jvm_function_table, struct jvm_function)
ID_TABLE(jvm_address_table, run_address)

struct jvm_functions {
    struct jvm_function_table table;
    struct string_pool names;
    struct jvm_address_table method_addresses;
    struct jvm_cache_entry *methods; // An stb_ds array by address id. The values are function ids.
    uint32_t generation; // Its owner changes it when methods may have been freed. Not 0.
};

void jvm_functions_deinit(struct jvm_functions *functions);
size_t jvm_functions_get_size(const struct jvm_functions *functions);

// `method` is a Method* that is in use now.
jvm_function_id jvm_functions_find_method(struct jvm_functions *functions,
                                          struct jvm_reader *reader, run_address method);
// `method` is from a sample. It is rejected if its address has just been reused, or if `bytecode`
// is neither 0 nor within it.
jvm_function_id jvm_functions_find_sampled_method(struct jvm_functions *functions,
                                                  struct jvm_reader *reader, run_address method,
                                                  run_address bytecode);
jvm_function_id jvm_functions_intern_stub(struct jvm_functions *functions, const char *name);

// nullptr for an invalid `id`. The result is valid until a function is added.
static inline const struct jvm_function *jvm_functions_get(const struct jvm_functions *functions,
                                                           uint64_t id)
{
    return id < functions->table.index.count ? &functions->table.keys[id] : nullptr;
}

static inline bool jvm_function_contains(const struct jvm_function *function, run_address bytecode)
{
    return function && bytecode - function->bytecode <= function->bytecode_size;
}

uint32_t jvm_function_read_line(const struct jvm_function *function, struct runtime_target *target,
                                uint32_t version, uint32_t bytecode_index);
