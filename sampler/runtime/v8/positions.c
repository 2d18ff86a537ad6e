#include "sampler/runtime/v8/positions.h"

#include "base/alloc.h"
#include "base/sort.h"

// An entry is, from the high bits down: the code offset plus one, the inlining id and the script
// offset.
static constexpr int SCRIPT_OFFSET_BITS = 30;
static constexpr int INLINING_ID_BITS = 12;
static_assert(V8_INLINING_ID_MAX == (1 << INLINING_ID_BITS) - 1);
static constexpr int POSITION_BITS = SCRIPT_OFFSET_BITS + INLINING_ID_BITS;
static constexpr uint64_t POSITION_MASK = (UINT64_C(1) << POSITION_BITS) - 1;
static constexpr uint32_t SCRIPT_OFFSET_MASK = (1 << SCRIPT_OFFSET_BITS) - 1;
static constexpr uint64_t KEY_LIMIT = UINT64_C(1) << (64 - POSITION_BITS);

static constexpr size_t OPERAND_SCALE_COUNT = 3;
static constexpr uint8_t PREFIX_OPCODE_COUNT = 2; // Wide and ExtraWide.

struct v8_position v8_position_decode(uint64_t bits)
{
    bool is_external = bits & 1; // In the source of a builtin.
    return (struct v8_position){is_external ? 0 : bits >> 1 & SCRIPT_OFFSET_MASK,
                                bits >> (1 + SCRIPT_OFFSET_BITS) & UINT16_MAX};
}

bool v8_position_table_append(struct v8_position_table *table, int64_t code_offset,
                              struct v8_position position)
{
    uint64_t key = code_offset + 1;
    uint64_t bits = (uint64_t)position.inlining_id << SCRIPT_OFFSET_BITS | position.script_offset;
    if (arrlenu(table->entries) && arrlast(table->entries) >> POSITION_BITS == key)
        arrsetlen(table->entries, arrlenu(table->entries) - 1);
    if (!arrlenu(table->entries) || (arrlast(table->entries) & POSITION_MASK) != bits)
        arrput(table->entries, key << POSITION_BITS | bits);
    return key < KEY_LIMIT && position.inlining_id <= V8_INLINING_ID_MAX;
}

static uint64_t decode_zigzag(uint64_t value)
{
    return value >> 1 ^ -(value & 1);
}

void v8_position_table_init(struct v8_position_table *table, struct bytes encoded,
                            enum v8_position_encoding encoding, uint32_t end_offset)
{
    *table = (struct v8_position_table){};
    bool is_valid = true;
    int64_t code_offset = -1;
    for (uint64_t bits = 0; is_valid && encoded.size;) {
        // After zigzag encoding, a flag in the sign is the low bit.
        uint32_t delta = bytes_uleb128(&encoded);
        code_offset += delta >> (encoding == V8_POSITION_BIT_FLAGS ? 2 : 1);
        bits += decode_zigzag(bytes_uleb128(&encoded));
        if (code_offset >= end_offset)
            break;
        is_valid = v8_position_table_append(table, code_offset, v8_position_decode(bits));
    }
    if (!is_valid || encoded.failed ||
        !v8_position_table_append(table, end_offset, (struct v8_position){}))
        v8_position_table_deinit(table);
}

void v8_position_table_read(struct v8_position_table *table, struct v8_heap *heap, v8_value pointer,
                            uint32_t end_offset)
{
    AUTO_ARRAY uint8_t *encoded = v8_heap_read_bytes(heap, pointer);
    v8_position_table_init(table, bytes_of(encoded, arrlenu(encoded)),
                           heap->layout->position_encoding, end_offset);
}

void v8_position_table_read_bytecode(struct v8_position_table *table, struct v8_heap *heap,
                                     const struct v8_object *bytecode)
{
    v8_position_table_read(table, heap,
                           v8_object_get_word(bytecode, heap->layout->bytecode.positions),
                           v8_object_get_length(bytecode));
}

void v8_position_table_deinit(struct v8_position_table *table)
{
    arrfree(table->entries);
}

size_t v8_position_table_get_size(const struct v8_position_table *table)
{
    return arrcap(table->entries) * sizeof *table->entries;
}

struct v8_position v8_position_table_find(const struct v8_position_table *table,
                                          int32_t code_offset)
{
    uint64_t key = (uint32_t)code_offset + 1;
    size_t count = SORT_UPPER_BOUND(table->entries, key << POSITION_BITS | POSITION_MASK);
    uint64_t bits = count && key < KEY_LIMIT ? table->entries[count - 1] & POSITION_MASK : 0;
    return (struct v8_position){bits & SCRIPT_OFFSET_MASK, bits >> SCRIPT_OFFSET_BITS};
}

// Consumes one bytecode with its prefix. False if it is malformed.
static bool skip_bytecode(struct bytes *bytecode, struct bytes bytecode_sizes)
{
    size_t opcode_count = bytecode_sizes.size / OPERAND_SCALE_COUNT, scale_index = 0;
    uint8_t opcode = bytes_u8(bytecode);
    if (opcode < PREFIX_OPCODE_COUNT) {
        scale_index = opcode + 1;
        opcode = bytes_u8(bytecode);
    }
    return opcode < opcode_count &&
           bytes_take(bytecode, bytecode_sizes.data[scale_index * opcode_count + opcode] - 1);
}

void v8_position_table_convert_to_baseline(struct v8_position_table *table, struct bytes bytecode,
                                           struct bytes code_sizes, struct bytes bytecode_sizes)
{
    struct v8_position_table converted = {};
    size_t bytecode_length = bytecode.size;
    int64_t code_offset = (uint32_t)bytes_uleb128(&code_sizes);
    bool is_valid = v8_position_table_append(&converted, 0, v8_position_table_find(table, -1));
    while (is_valid && bytecode.size) {
        struct v8_position position =
            v8_position_table_find(table, (int32_t)(bytecode_length - bytecode.size));
        is_valid = v8_position_table_append(&converted, code_offset, position) &&
                   skip_bytecode(&bytecode, bytecode_sizes);
        code_offset += (uint32_t)bytes_uleb128(&code_sizes);
    }
    if (!is_valid || code_sizes.failed || code_sizes.size)
        v8_position_table_deinit(&converted);
    v8_position_table_deinit(table);
    *table = converted;
}
