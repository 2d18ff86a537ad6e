#include "sampler/runtime/python/objects.h"

static constexpr size_t STRING_LENGTH_MAX = 4096;
static constexpr size_t BYTES_SIZE_MAX = MIB;

void python_heap_clear(struct python_heap *heap)
{
    identity_table_deinit(&heap->type_ids);
    arrfree(heap->type_kinds);
}

size_t python_heap_get_size(const struct python_heap *heap)
{
    return identity_table_bytes(&heap->type_ids) + arrcap(heap->type_kinds);
}

// Types are not compared with the library's symbols, since a program that embeds the interpreter
// can have its own copies of them, through copy relocations.
static enum python_kind read_type_kind(const struct python_heap *heap, run_address type)
{
    constexpr unsigned HEAP_TYPE_BIT = 9;
    static const struct {
        unsigned subclass_bit;
        enum python_kind kind;
    } FLAGGED_KINDS[] = {{26, PYTHON_KIND_TUPLE},
                         {27, PYTHON_KIND_BYTES},
                         {28, PYTHON_KIND_STRING},
                         {29, PYTHON_KIND_DICT},
                         {31, PYTHON_KIND_TYPE}};
    static const struct {
        const char *name;
        enum python_kind kind;
    } NAMED_KINDS[] = {{"code", PYTHON_KIND_CODE},
                       {"function", PYTHON_KIND_FUNCTION},
                       {"property", PYTHON_KIND_PROPERTY},
                       {"cell", PYTHON_KIND_WRAPPER},
                       {"staticmethod", PYTHON_KIND_WRAPPER},
                       {"classmethod", PYTHON_KIND_WRAPPER}};
    run_address fields = type + python_layout_get_header_size(heap->layout);
    uint64_t flags = runtime_target_read_u64(heap->target, fields + PYTHON_TYPE_FLAGS);
    for (size_t i = 0; i < countof(FLAGGED_KINDS); i++)
        if (flags >> FLAGGED_KINDS[i].subclass_bit & 1)
            return FLAGGED_KINDS[i].kind;
    if (flags >> HEAP_TYPE_BIT & 1)
        return PYTHON_KIND_OTHER;
    char name[16] = {};
    runtime_target_read_some(heap->target,
                             runtime_target_read_u64(heap->target, fields + PYTHON_TYPE_NAME), name,
                             sizeof name - 1);
    for (size_t i = 0; i < countof(NAMED_KINDS); i++)
        if (strcmp(name, NAMED_KINDS[i].name) == 0)
            return NAMED_KINDS[i].kind;
    return PYTHON_KIND_OTHER;
}

// The first word of a freed object is a reference count of 0, or the allocator's free-list pointer.
// That is told from a count by bits 32 to 47, which no version uses in a live object.
static bool is_alive(const struct python_layout *layout, const struct python_object *object)
{
    constexpr size_t LOCAL_COUNT = 12;
    constexpr size_t SHARED_COUNT = 16;
    constexpr size_t SHARED_FLAG_BITS = 2;
    if (layout->is_free_threaded)
        return python_object_get_u32(object, LOCAL_COUNT) ||
               python_object_get_u64(object, SHARED_COUNT) >> SHARED_FLAG_BITS;
    uint64_t count = python_object_get_u64(object, 0);
    return (uint32_t)count && !(uint16_t)(count >> 32);
}

struct python_object python_heap_read_object(struct python_heap *heap, run_address address)
{
    struct python_object object = {.address = address};
    if (!address || address % sizeof(run_address))
        return object;
    runtime_target_read_some(heap->target, address, object.data, sizeof object.data);
    run_address type = python_heap_get_field(heap, &object, PYTHON_OBJECT_TYPE);
    if (!type || !is_alive(heap->layout, &object))
        return object;
    uint32_t type_id = identity_table_intern(&heap->type_ids, type);
    if (type_id == arrlenu(heap->type_kinds))
        arrput(heap->type_kinds, read_type_kind(heap, type));
    object.kind = heap->type_kinds[type_id]; // NOLINT(clang-analyzer-core.NullDereference)
    return object;
}

// Returns `size` bytes at `offset` in `object`, to free, or nullptr if they are unreadable.
static uint8_t *read_contents(const struct python_heap *heap, const struct python_object *object,
                              size_t offset, size_t size)
{
    if (offset + size <= sizeof object->data)
        return alloc_copy(object->data + offset, size, size + 1);
    uint8_t *contents = ALLOC_BUFFER(uint8_t, size);
    if (runtime_target_read(heap->target, object->address + offset, contents, size))
        return contents;
    free(contents);
    return nullptr;
}

// Returns the end of the encoding. U+DC80 to U+DCFF stand for the undecodable bytes of a path.
static char *encode_utf8(char *out, uint32_t code_point)
{
    if (code_point < 0x80 || (code_point >= 0xdc80 && code_point <= 0xdcff)) {
        *out++ = (char)code_point;
        return out;
    }
    unsigned continuation_count = 1 + (code_point >= 0x800) + (code_point >= 0x10000);
    *out++ = (char)(0xff80 >> continuation_count | code_point >> 6 * continuation_count);
    while (continuation_count--)
        *out++ = (char)(0x80 | (code_point >> 6 * continuation_count & 0x3f));
    return out;
}

char *python_heap_read_string(struct python_heap *heap, run_address address)
{
    const struct python_layout *layout = heap->layout;
    struct python_object string = python_heap_read_object(heap, address);
    uint64_t length = python_heap_get_field(heap, &string, PYTHON_OBJECT_LENGTH);
    uint64_t state =
        python_heap_get_field(heap, &string, PYTHON_STRING_STATE) >> layout->string.kind_shift;
    size_t character_size = state & 7;
    bool is_compact = state & 8, is_ascii = state & 16;
    if (string.kind != PYTHON_KIND_STRING || !is_compact || length > STRING_LENGTH_MAX ||
        __builtin_popcountll(character_size) != 1)
        return nullptr;
    AUTO_FREE uint8_t *characters = read_contents(
        heap, &string, is_ascii ? layout->string.ascii_size : layout->string.compact_size,
        length * character_size);
    if (!characters)
        return nullptr;
    AUTO_FREE char *text = ALLOC_ARRAY(char, 4 * length + 1);
    char *end = text;
    for (size_t i = 0; i < length; i++) {
        uint32_t code_point = 0;
        memcpy(&code_point, characters + i * character_size, character_size);
        if (!code_point || code_point > (is_ascii ? 0x7f : 0x10ffff))
            return nullptr;
        end = encode_utf8(end, code_point);
    }
    return alloc_string(text);
}

uint8_t *python_heap_read_bytes(struct python_heap *heap, run_address address, size_t *size)
{
    struct python_object bytes = python_heap_read_object(heap, address);
    *size = python_heap_get_field(heap, &bytes, PYTHON_OBJECT_LENGTH);
    if (bytes.kind != PYTHON_KIND_BYTES || *size > BYTES_SIZE_MAX)
        return nullptr;
    return read_contents(heap, &bytes,
                         python_layout_get_header_size(heap->layout) + PYTHON_BYTES_DATA, *size);
}
