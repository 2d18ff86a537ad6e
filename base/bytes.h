// The one bounds-checked reader for untrusted bytes, in the host's byte order.
// A read past the end gives zeros and sets `failed` permanently, so a parser checks once at its
// end.
#pragma once

#include "base/types.h"

#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t size; // What is left.
    bool failed;
};

static inline struct bytes bytes_of(const void *data, size_t size)
{
    return (struct bytes){.data = data, .size = size};
}

// The next `size` bytes, or nullptr.
static inline const uint8_t *bytes_take(struct bytes *bytes, uint64_t size)
{
    if (bytes->failed || size > bytes->size) {
        bytes->failed = true;
        bytes->size = 0;
        return nullptr;
    }
    const uint8_t *taken = bytes->data;
    if (size) {
        bytes->data += size;
        bytes->size -= size;
    }
    return taken;
}

static inline const uint8_t *bytes_take_array(struct bytes *bytes, uint64_t count, size_t each)
{
    uint64_t size;
    return bytes_take(bytes, __builtin_mul_overflow(count, each, &size) ? UINT64_MAX : size);
}

// A reader of the next `size` bytes.
static inline struct bytes bytes_split(struct bytes *bytes, uint64_t size)
{
    const uint8_t *data = bytes_take(bytes, size);
    return (struct bytes){data, bytes->failed ? 0 : size, bytes->failed};
}

// A reader of all that follows `offset`.
static inline struct bytes bytes_from(struct bytes bytes, uint64_t offset)
{
    bytes_take(&bytes, offset);
    return bytes;
}

static inline void bytes_copy(struct bytes *bytes, void *out, size_t size)
{
    const uint8_t *data = bytes_take(bytes, size);
    if (data)
        memcpy(out, data, size);
    else
        memset(out, 0, size);
}

#define BYTES_READER(name, type)                                                                   \
    static inline type name(struct bytes *bytes)                                                   \
    {                                                                                              \
        type value;                                                                                \
        bytes_copy(bytes, &value, sizeof value);                                                   \
        return value;                                                                              \
    }
BYTES_READER(bytes_u8, uint8_t)
BYTES_READER(bytes_u16, uint16_t)
BYTES_READER(bytes_u32, uint32_t)
BYTES_READER(bytes_u64, uint64_t)
#undef BYTES_READER

// A NUL-terminated string in place, or "".
static inline const char *bytes_string(struct bytes *bytes)
{
    const uint8_t *end = bytes->size ? memchr(bytes->data, 0, bytes->size) : nullptr;
    const uint8_t *text = bytes_take(bytes, end ? (uint64_t)(end - bytes->data) + 1 : UINT64_MAX);
    return text ? (const char *)text : "";
}

static inline uint64_t bytes_uleb128(struct bytes *bytes)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = bytes_u8(bytes);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return value;
    }
    bytes_take(bytes, UINT64_MAX);
    return 0;
}
