// Reads typed objects and strings from V8's heap. The garbage collector moves and frees objects
// between reads, so each read checks the object's type.
#pragma once

#include "base/bytes.h"
#include "sampler/runtime/target.h"
#include "sampler/runtime/v8/layout.h"

#include <uchar.h>

typedef uint64_t v8_value; // A tagged pointer, or a small integer (Smi) in the high half.

static inline bool v8_value_is_pointer(v8_value value)
{
    return (value & 0xffff000000000007) == 1 && value > UINT16_MAX;
}

static inline bool v8_value_is_smi(v8_value value)
{
    return !(uint32_t)value;
}

static inline int32_t v8_value_get_smi(v8_value value)
{
    return (int32_t)(value >> 32);
}

enum v8_type : uint8_t {
    V8_TYPE_INVALID, // Unreadable, or not the start of an object.
    V8_TYPE_OTHER,
    V8_TYPE_STRING,
    V8_TYPE_MAP,
    V8_TYPE_BYTE_ARRAY,
    V8_TYPE_ARRAY, // Of tagged values.
    V8_TYPE_CODE,
    V8_TYPE_INSTRUCTION_STREAM,
    V8_TYPE_BYTECODE,
    V8_TYPE_INTERPRETER_DATA,
    V8_TYPE_FUNCTION, // A SharedFunctionInfo.
    V8_TYPE_FUNCTION_WRAPPER,
    V8_TYPE_SCOPE,
    V8_TYPE_SCRIPT,
    V8_TYPE_DEBUG_INFO,
    V8_TYPE_REGEXP,
    V8_TYPE_REGEXP_DATA,
};

constexpr size_t V8_WORD_SIZE = 8;
// The field that leads from an InstructionStream to its Code, from a SharedFunctionInfo to its
// bytecode or Sparkplug code, and from a wrapper to what it wraps.
constexpr size_t V8_FIRST_FIELD = 8;
constexpr size_t V8_ARRAY_LENGTH = 8;
constexpr size_t V8_ARRAY_DATA = 16;

// A copy of the first bytes at an object's address. They may extend beyond the object.
struct v8_object {
    v8_value pointer;
    enum v8_type type;
    uint16_t instance_type;
    uint16_t size;
    uint8_t data[256];
};

static inline struct bytes v8_object_get_bytes(const struct v8_object *object, size_t offset)
{
    return bytes_from(bytes_of(object->data, object->size), offset);
}

// These give 0 beyond the copy.
static inline v8_value v8_object_get_word(const struct v8_object *object, size_t offset)
{
    struct bytes field = v8_object_get_bytes(object, offset);
    return bytes_u64(&field);
}

static inline uint32_t v8_object_get_u32(const struct v8_object *object, size_t offset)
{
    struct bytes field = v8_object_get_bytes(object, offset);
    return bytes_u32(&field);
}

// Of an array or a BytecodeArray. A negative length becomes too large for any limit.
static inline uint32_t v8_object_get_length(const struct v8_object *object)
{
    return v8_value_get_smi(v8_object_get_word(object, V8_ARRAY_LENGTH));
}

struct v8_heap {
    struct runtime_target *target;
    const struct v8_layout *layout;
    uint16_t instance_types[24];     // For each entry of the table in heap.c, or 0 if V8 lacks it.
    uint8_t bytecode_sizes[3 * 256]; // V8's table of each opcode's size at each operand scale.
    size_t bytecode_sizes_length;
    struct v8_cached_map {
        v8_value map;
        uint16_t instance_type;
        enum v8_type type;
    } maps[128];
};

void v8_heap_init(struct v8_heap *heap, struct runtime_target *target,
                  const struct v8_layout *layout);

// The 32-bit constant in the symbol `name`, or 0.
uint32_t v8_read_constant(struct runtime_target *target, const char *name);

// The type of the objects whose first word is `map`.
enum v8_type v8_heap_get_map_type(struct v8_heap *heap, v8_value map);

enum v8_type v8_heap_read_object(struct v8_heap *heap, v8_value pointer, struct v8_object *object);

// As v8_heap_read_object, for the pointer at `offset` in `parent`, which may be `object`.
static inline enum v8_type v8_heap_read_child(struct v8_heap *heap, const struct v8_object *parent,
                                              size_t offset, struct v8_object *object)
{
    return v8_heap_read_object(heap, v8_object_get_word(parent, offset), object);
}

// Reads from any `offset` in the object. False if it is unreadable or has moved.
[[nodiscard]] bool v8_heap_read_body(struct v8_heap *heap, const struct v8_object *object,
                                     size_t offset, void *out, size_t size);

// A word at any `offset`, or 0.
v8_value v8_heap_read_field(struct v8_heap *heap, const struct v8_object *object, size_t offset);

// 0 if `array` has no such element. A weak pointer is converted to a strong one.
v8_value v8_heap_read_element(struct v8_heap *heap, const struct v8_object *array, uint32_t index);

// An stb_ds array of the content of a byte array or a BytecodeArray. nullptr if `pointer` is
// neither, or the content is empty or too large.
[[nodiscard]] uint8_t *v8_heap_read_bytes(struct v8_heap *heap, v8_value pointer);

static inline uint32_t v8_string_get_length(const struct v8_object *string)
{
    return string->type == V8_TYPE_STRING ? v8_object_get_u32(string, 12) : 0;
}

[[nodiscard]] bool v8_heap_read_characters(struct v8_heap *heap, const struct v8_object *string,
                                           uint32_t start, uint32_t count, char16_t *out);

// Writes as much of a string as fits in `size` bytes, in UTF-8 with a NUL. The text is empty if
// `value` is of another type, such as `undefined`. False if `value` points to no readable object.
bool v8_heap_read_text(struct v8_heap *heap, v8_value value, char *out, size_t size);
