#include "symbols/build_id.h"

#include "base/alloc.h"

#include <elf.h>

struct build_id build_id_from_bytes(const void *bytes, size_t size)
{
    struct build_id id = {.size = MIN(size, BUILD_ID_MAX)};
    if (size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

struct build_id build_id_find_in_notes(struct bytes notes)
{
    while (notes.size) {
        uint64_t name_size = bytes_u32(&notes);
        uint64_t size = bytes_u32(&notes);
        uint32_t type = bytes_u32(&notes);
        const uint8_t *name = bytes_take(&notes, roundup(name_size, 4));
        const uint8_t *content = bytes_take(&notes, size);
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            memcmp(name, ELF_NOTE_GNU, name_size) == 0)
            return build_id_from_bytes(content, size);
        bytes_take(&notes, -size % 4);
    }
    return (struct build_id){0};
}

struct build_id_text build_id_text(const struct build_id *id)
{
    struct build_id_text text = {""};
    for (size_t i = 0; i < MIN(id->size, BUILD_ID_MAX); i++)
        snprintf(text.hex + 2 * i, sizeof "ff", "%02x", id->bytes[i]);
    return text;
}

bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
    struct build_id first = build_id_from_bytes(a->bytes, a->size),
                    second = build_id_from_bytes(b->bytes, b->size);
    return a->size && b->size && memcmp(first.bytes, second.bytes, BUILD_ID_MAX) == 0;
}
