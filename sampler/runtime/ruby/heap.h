// Reads strings, arrays and the names of IDs from a Ruby process.
#pragma once

#include "sampler/runtime/ruby/layout.h"
#include "sampler/runtime/target.h"

typedef uint64_t ruby_value; // A VALUE: an object's address, or an immediate.
typedef uint64_t ruby_id;    // An ID: an interned name.

constexpr size_t RUBY_NAME_SIZE = 256;

// In the flags, which are an object's first word.
constexpr uint16_t RUBY_TYPE_MASK = 0x1f;
constexpr uint16_t RUBY_INTERNAL_TYPE_MASK = 0xf01f;

enum ruby_type : uint16_t {
    RUBY_TYPE_CLASS = 0x02,
    RUBY_TYPE_MODULE = 0x03,
    RUBY_TYPE_STRING = 0x05,
    RUBY_TYPE_ARRAY = 0x07,
    // Under RUBY_INTERNAL_TYPE_MASK.
    RUBY_TYPE_SPECIAL_VARIABLES = 0x201a,
    RUBY_TYPE_METHOD_ENTRY = 0x601a,
    RUBY_TYPE_ISEQ = 0x701a,
};

// False for nil, false and the other immediates.
static inline bool ruby_is_object(ruby_value value)
{
    return value > UINT8_MAX && value % sizeof value == 0;
}

// Set the first two members, and leave the rest zero.
struct ruby_heap {
    struct runtime_target *target;
    const struct ruby_layout *layout;
    run_address vm;           // The rb_vm_t, or 0 until a capture has shown it.
    run_address symbol_table; // ruby_global_symbols, or 0.
    unsigned symbol_table_search_count;
    ruby_id class_path_id, attached_object_id; // Of hidden instance variables, or 0 until found.
};

// These fail if the object has another type or cannot be read. Text is truncated to fit `size`.
[[nodiscard]] bool ruby_heap_read_string(const struct ruby_heap *heap, ruby_value string, char *out,
                                         size_t size);
[[nodiscard]] bool ruby_heap_read_id_name(struct ruby_heap *heap, ruby_id id,
                                          char out[RUBY_NAME_SIZE]);

// Returns 0 if `array` is not an array, or has no element `index`.
ruby_value ruby_heap_read_element(const struct ruby_heap *heap, ruby_value array, uint64_t index);
