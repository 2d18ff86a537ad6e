// Names JavaScript functions and finds their lines. A function is identified by a hash of its
// script and position, which stays valid when the heap moves and when this cache is cleared.
#pragma once

#include "base/string_pool.h"
#include "sampler/runtime/ops.h"
#include "sampler/runtime/v8/heap.h"

constexpr identity V8_FUNCTION_UNKNOWN = 0;

// Set `heap`, and leave the rest zero.
struct v8_functions {
    struct v8_heap *heap;
    struct identity_table script_ids, function_ids;
    struct v8_script *scripts;     // An stb_ds array, by script id.
    struct v8_function *functions; // An stb_ds array, by function id.
    struct string_pool names;
    size_t index_size; // Of all scripts.
    // The latest script, because a function and those inlined in it usually share one.
    identity last_script_header;
    uint32_t last_script_id;
};

void v8_functions_clear(struct v8_functions *functions);
size_t v8_functions_get_size(const struct v8_functions *functions);

// Reads the SharedFunctionInfo of `closure`. False if there is none.
bool v8_closure_read_function(struct v8_heap *heap, v8_value closure, struct v8_object *function);

// Reads the BytecodeArray of a SharedFunctionInfo. False if it has none, as a builtin does.
bool v8_function_read_bytecode(struct v8_heap *heap, const struct v8_object *function,
                               struct v8_object *bytecode);

// V8_FUNCTION_UNKNOWN unless `function` is the SharedFunctionInfo of a compiled function.
identity v8_functions_add(struct v8_functions *functions, const struct v8_object *function);

// The same for an element of `array`, which may be in a wrapper.
identity v8_functions_add_element(struct v8_functions *functions, const struct v8_object *array,
                                  uint32_t index);

// For code without a script.
identity v8_functions_add_stub(struct v8_functions *functions, const char *name);

// Whether `function` is from eval or `new Function`.
bool v8_functions_is_evaluated(const struct v8_functions *functions, identity function);

// `frame.position` is a v8_position's `script_offset`.
bool v8_functions_symbolize(const struct v8_functions *functions, struct runtime_frame frame,
                            struct runtime_symbol *symbol);
