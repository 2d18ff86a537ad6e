#include "sampler/runtime/v8/translation.h"

enum : uint8_t {
    OPCODE_LAST_INTERPRETED_FRAME = 1,
    OPCODE_LAST_JS_FRAME = 3,
    OPCODE_BEGIN = 14,
    OPCODE_BEGIN_WITH_FEEDBACK = 15,
    // Repeats instructions of an earlier translation. Each higher value has the count built in.
    OPCODE_MATCH = 44,
};

static constexpr size_t OPERAND_COUNT_MAX = 6;
static constexpr int INSTRUCTION_COUNT_MAX = 8192;

static const uint8_t OPERAND_COUNTS[OPCODE_MATCH + 1] = {
    6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1};

struct translation_instruction {
    uint8_t opcode;
    uint32_t operands[OPERAND_COUNT_MAX];
};

static struct translation_instruction read_instruction(struct bytes *stream)
{
    struct translation_instruction instruction = {.opcode = bytes_u8(stream)};
    if (instruction.opcode > OPCODE_MATCH)
        return (struct translation_instruction){OPCODE_MATCH,
                                                {instruction.opcode - (OPCODE_MATCH + 1)}};
    for (size_t i = 0; i < OPERAND_COUNTS[instruction.opcode]; i++)
        instruction.operands[i] = bytes_uleb128(stream);
    return instruction;
}

// The sign is in the low bit.
static int32_t decode_signed(uint32_t operand)
{
    return operand & 1 ? -(int32_t)(operand >> 1) : (int32_t)(operand >> 1);
}

size_t
v8_translation_decode(struct bytes translations, uint32_t index,
                      struct v8_translated_frame frames[static V8_TRANSLATED_FRAME_COUNT_MAX])
{
    struct bytes stream = bytes_from(translations, index);
    struct translation_instruction begin = read_instruction(&stream);
    if (begin.opcode != OPCODE_BEGIN && begin.opcode != OPCODE_BEGIN_WITH_FEEDBACK)
        return 0;
    // The basis advances by one instruction for each of this translation's.
    struct bytes basis = bytes_from(translations, index - begin.operands[0]);
    read_instruction(&basis);
    size_t frame_count = 0;
    uint32_t match_count = 0;
    int32_t remaining_count = decode_signed(begin.operands[2]);
    for (int i = 0; remaining_count > 0; i++) {
        struct translation_instruction instruction = read_instruction(&basis);
        if (!match_count) {
            struct translation_instruction own = read_instruction(&stream);
            if (own.opcode == OPCODE_MATCH)
                match_count = own.operands[0];
            else
                instruction = own;
        }
        if (stream.failed || (match_count && basis.failed) || i == INSTRUCTION_COUNT_MAX ||
            frame_count == V8_TRANSLATED_FRAME_COUNT_MAX)
            return 0;
        match_count -= match_count > 0;
        remaining_count -= instruction.opcode <= OPCODE_LAST_JS_FRAME;
        if (instruction.opcode <= OPCODE_LAST_INTERPRETED_FRAME)
            frames[frame_count++] = (struct v8_translated_frame){
                decode_signed(instruction.operands[0]), decode_signed(instruction.operands[1]),
                decode_signed(instruction.operands[2])};
    }
    return frame_count;
}
