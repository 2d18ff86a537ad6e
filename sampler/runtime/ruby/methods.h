// Gives an id to each method, block and file that is sampled, and names it as Ruby 3.4 does.
#pragma once

#include "base/string_pool.h"
#include "sampler/runtime/ops.h"
#include "sampler/runtime/ruby/capture.h"

// The garbage collector frees and moves these objects, so no one of them identifies a method.
struct ruby_method_key {
    ruby_value iseq, label, path; // 0 for a method that is written in C.
    ruby_value owner;
    ruby_id called_id;
};

ID_TABLE(ruby_method_table, struct ruby_method_key)

struct ruby_method {
    run_address native_function; // Only for a method that is written in C. 0 if unknown.
    ruby_id id;                  // The name under which it was defined, or 0 outside any method.
    bool is_defined_method;      // It is, or is within, a block that define_method made a method.
    uint32_t frame_flags;        // Of the first frame that ran it.
    const char *name, *file;     // From its instruction sequence, or nullptr until that is read.
};

// The zero value is empty.
struct ruby_methods {
    struct ruby_method_table keys;
    struct ruby_method *by_id;      // An stb_ds array.
    struct identity_table name_ids; // Ruby never frees or reuses the ID of a method.
    const char **names;             // An stb_ds array, in the order of `name_ids`.
    struct string_pool strings;
};

void ruby_methods_deinit(struct ruby_methods *methods);
size_t ruby_methods_get_size(const struct ruby_methods *methods);

uint32_t ruby_methods_intern(struct ruby_methods *methods, const struct ruby_heap *heap,
                             const struct ruby_control_frame *frame);

// `pc` is 0 if it is unknown. False if `id` is out of range, or its objects fail validation.
[[nodiscard]] bool ruby_methods_symbolize(struct ruby_methods *methods, struct ruby_heap *heap,
                                          uint64_t id, run_address pc,
                                          struct runtime_symbol *symbol);
