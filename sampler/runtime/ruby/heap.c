#include "sampler/runtime/ruby/heap.h"

#include "base/alloc.h"
#include "base/bytes.h"

static constexpr uint64_t STRING_EXTERNAL_FLAG = 1 << 13;
static constexpr uint64_t ARRAY_EMBEDDED_FLAG = 1 << 13;
static constexpr size_t SYMBOL_TABLE_DISTANCE_MAX = 512 * 1024;
static constexpr unsigned SYMBOL_TABLE_SEARCHES_MAX = 8;

struct ruby_string {
    uint64_t flags, class, length;
    run_address characters;
};

struct ruby_array {
    uint64_t flags, class, length, capacity;
    run_address elements;
};

struct ruby_symbol_table {
    uint64_t id_count;
    uint64_t symbols_by_name;
    ruby_value blocks; // An array of arrays, each with a name and a symbol for 512 IDs.
};

// A copy of the start of an object. It often includes the contents, which saves a second read.
struct object_copy {
    ruby_value address;
    size_t size;
    union {
        uint64_t flags;
        struct ruby_string string;
        struct ruby_array array;
        uint8_t bytes[160];
    };
};

static bool copy_object(const struct ruby_heap *heap, ruby_value value, enum ruby_type type,
                        struct object_copy *copy)
{
    copy->address = value;
    copy->size = ruby_is_object(value) ? runtime_target_read_some(heap->target, value, copy->bytes,
                                                                  sizeof copy->bytes)
                                       : 0;
    return copy->size >= sizeof copy->array && (copy->flags & RUBY_TYPE_MASK) == type;
}

static bool read_contents(const struct ruby_heap *heap, const struct object_copy *copy,
                          run_address address, void *out, size_t size)
{
    struct bytes bytes = bytes_from(bytes_of(copy->bytes, copy->size), address - copy->address);
    bytes_copy(&bytes, out, size);
    return !bytes.failed || runtime_target_read(heap->target, address, out, size);
}

bool ruby_heap_read_string(const struct ruby_heap *heap, ruby_value string, char *out, size_t size)
{
    struct object_copy copy;
    if (!copy_object(heap, string, RUBY_TYPE_STRING, &copy))
        return false;
    struct ruby_string header = copy.string;
    bool is_embedded = !(header.flags & STRING_EXTERNAL_FLAG);
    if (is_embedded && heap->layout->has_small_object_slots) {
        header.length = header.flags >> 14 & 0x1f;
        header.characters = string + offsetof(struct ruby_string, length);
    } else if (is_embedded) {
        header.characters = string + offsetof(struct ruby_string, characters);
    }
    size_t length = MIN(header.length, size - 1);
    out[length] = '\0';
    return length && read_contents(heap, &copy, header.characters, out, length);
}

ruby_value ruby_heap_read_element(const struct ruby_heap *heap, ruby_value array, uint64_t index)
{
    struct object_copy copy;
    if (!copy_object(heap, array, RUBY_TYPE_ARRAY, &copy))
        return 0;
    struct ruby_array header = copy.array;
    if (header.flags & ARRAY_EMBEDDED_FLAG) {
        header.length = header.flags >> 15 & (heap->layout->has_small_object_slots ? 0x3 : 0x7f);
        header.elements = array + offsetof(struct ruby_array, length);
    }
    ruby_value element;
    return index < header.length &&
                   read_contents(heap, &copy, header.elements + index * sizeof element, &element,
                                 sizeof element)
               ? element
               : 0;
}

static bool read_name(const struct ruby_heap *heap, ruby_value blocks, ruby_id id,
                      char out[RUBY_NAME_SIZE])
{
    constexpr uint64_t BLOCK_LENGTH = 512;
    constexpr ruby_id OPERATOR_ID_MAX = 255; // Other IDs have four low bits for their scope.
    uint64_t serial = id <= OPERATOR_ID_MAX ? id : id >> 4;
    ruby_value block = ruby_heap_read_element(heap, blocks, serial / BLOCK_LENGTH);
    return ruby_heap_read_string(
        heap, ruby_heap_read_element(heap, block, serial % BLOCK_LENGTH * 2), out, RUBY_NAME_SIZE);
}

// The ID of a one-character operator is that character.
static bool is_symbol_table(const struct ruby_heap *heap, const uint64_t *words)
{
    struct ruby_symbol_table table;
    memcpy(&table, words, sizeof table);
    char name[RUBY_NAME_SIZE];
    return table.id_count > UINT8_MAX && table.id_count <= UINT32_MAX &&
           table.symbols_by_name > UINT16_MAX && table.blocks > UINT16_MAX &&
           read_name(heap, table.blocks, '+', name) && strcmp(name, "+") == 0;
}

// No version exports ruby_global_symbols. It is in .data, which precedes rb_cObject in .bss.
static run_address find_symbol_table(const struct ruby_heap *heap)
{
    constexpr size_t BLOCK_SIZE = 4096;
    uint64_t words[(BLOCK_SIZE + sizeof(struct ruby_symbol_table)) / sizeof(uint64_t)];
    run_address end = runtime_target_find_symbol(heap->target, "rb_cObject").start & -BLOCK_SIZE;
    for (size_t distance = 0; distance < MIN(end, SYMBOL_TABLE_DISTANCE_MAX);
         distance += BLOCK_SIZE) {
        size_t size = runtime_target_read_some(heap->target, end - distance, words, sizeof words);
        for (size_t at = 0; at + sizeof(struct ruby_symbol_table) <= size; at += sizeof *words)
            if (is_symbol_table(heap, &words[at / sizeof *words]))
                return end - distance + at;
    }
    return 0;
}

bool ruby_heap_read_id_name(struct ruby_heap *heap, ruby_id id, char out[RUBY_NAME_SIZE])
{
    // A search can fail while the table grows.
    if (!heap->symbol_table && heap->symbol_table_search_count < SYMBOL_TABLE_SEARCHES_MAX) {
        heap->symbol_table = find_symbol_table(heap);
        heap->symbol_table_search_count++;
    }
    run_address field = heap->symbol_table + offsetof(struct ruby_symbol_table, blocks);
    return heap->symbol_table &&
           read_name(heap, runtime_target_read_u64(heap->target, field), id, out);
}
