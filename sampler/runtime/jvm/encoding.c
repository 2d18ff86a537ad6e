#include "sampler/runtime/jvm/encoding.h"

static constexpr uint32_t FIRST_VERSION_WITHOUT_ZERO_BYTES = 20;
static constexpr uint8_t FIRST_CONTINUATION_BYTE = 192;
static constexpr uint8_t LINE_ESCAPE = 0xff;

// UNSIGNED5: the sum of up to five bytes, weighted by powers of 64.
uint32_t jvm_decode_integer(struct bytes *bytes, uint32_t version)
{
    uint32_t bias = version >= FIRST_VERSION_WITHOUT_ZERO_BYTES, value = 0;
    for (size_t i = 0; i < JVM_INTEGER_SIZE_MAX; i++) {
        uint8_t byte = bytes_u8(bytes);
        value += (byte - bias) << 6 * i;
        if (byte < FIRST_CONTINUATION_BYTE)
            break;
    }
    return value;
}

// The lowest bit is the sign. The result is in two's complement.
static uint32_t decode_delta(struct bytes *bytes, uint32_t version)
{
    uint32_t value = jvm_decode_integer(bytes, version);
    return value >> 1 ^ -(value & 1);
}

// Each entry is the difference from the previous one, and the entries are not sorted.
uint32_t jvm_find_line(struct bytes table, uint32_t version, uint32_t bytecode_index)
{
    uint32_t index = 0, line = 0, best_index = 0, best_line = 0;
    for (uint8_t byte; (byte = bytes_u8(&table));) {
        index += byte == LINE_ESCAPE ? decode_delta(&table, version) : byte >> 3;
        line += byte == LINE_ESCAPE ? decode_delta(&table, version) : byte & 7;
        if (index == bytecode_index && !table.failed)
            return line;
        if (index < bytecode_index && index >= best_index) {
            best_index = index;
            best_line = line;
        }
    }
    return table.failed ? 0 : best_line;
}
