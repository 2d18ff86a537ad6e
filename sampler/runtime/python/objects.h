// Reads and validates Python objects in the target's memory.
#pragma once

#include "base/id_table.h"
#include "sampler/runtime/python/layout.h"
#include "sampler/runtime/target.h"

enum python_kind : uint8_t {
    PYTHON_KIND_OTHER, // Also an object that is unreadable or has been freed.
    PYTHON_KIND_BYTES,
    PYTHON_KIND_STRING,
    PYTHON_KIND_TUPLE,
    PYTHON_KIND_DICT,
    PYTHON_KIND_TYPE,
    PYTHON_KIND_CODE,
    PYTHON_KIND_FUNCTION,
    PYTHON_KIND_PROPERTY,
    PYTHON_KIND_WRAPPER, // A cell, a staticmethod or a classmethod.
};

// Set the first two members, and leave the rest zero.
struct python_heap {
    struct runtime_target *target;
    const struct python_layout *layout;
    struct identity_table type_ids; // The keys are addresses.
    enum python_kind *type_kinds;   // An stb_ds array, by type id.
};

void python_heap_clear(struct python_heap *heap);
size_t python_heap_get_size(const struct python_heap *heap);

// A copy of the first bytes of an object. Those that are unreadable are zero.
struct python_object {
    run_address address;
    enum python_kind kind;
    uint8_t data[256];
};

static_assert(sizeof((struct python_object){}).data >= PYTHON_CODE_SIZE_MAX);

struct python_object python_heap_read_object(struct python_heap *heap, run_address address);

static inline uint64_t python_object_get_u64(const struct python_object *object, size_t offset)
{
    uint64_t value;
    memcpy(&value, object->data + offset, sizeof value);
    return value;
}

static inline uint32_t python_object_get_u32(const struct python_object *object, size_t offset)
{
    return (uint32_t)python_object_get_u64(object, offset);
}

// `offset` is relative to the end of the header.
static inline uint64_t python_heap_get_field(const struct python_heap *heap,
                                             const struct python_object *object, int offset)
{
    return python_object_get_u64(object, python_layout_get_header_size(heap->layout) + offset);
}

// Returns a `str` as UTF-8, to free, or nullptr if it fails validation.
[[nodiscard]] char *python_heap_read_string(struct python_heap *heap, run_address address);

// Returns the contents of a `bytes`, to free, or nullptr if it fails validation.
[[nodiscard]] uint8_t *python_heap_read_bytes(struct python_heap *heap, run_address address,
                                              size_t *size);
