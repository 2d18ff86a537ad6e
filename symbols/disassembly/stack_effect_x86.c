#include "symbols/disassembly/stack_effect.h"

#ifdef __x86_64__

#include <Zydis/Zydis.h>

static constexpr uint8_t UNTRACKED = UINT8_MAX;

struct x86_instruction {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint8_t word_size;
};

// The DWARF number of the general-purpose register that contains `name`, or UNTRACKED.
static uint8_t get_enclosing_register(const struct x86_instruction *instruction, ZydisRegister name)
{
    static const uint8_t NUMBERS_64[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    name = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15)
        return UNTRACKED;
    uint8_t index = name - ZYDIS_REGISTER_RAX;
    return instruction->word_size == 8 ? NUMBERS_64[index] : index;
}

static uint8_t get_word_register(const struct x86_instruction *instruction, ZydisRegister name)
{
    ZydisRegisterClass expected =
        instruction->word_size == 8 ? ZYDIS_REGCLASS_GPR64 : ZYDIS_REGCLASS_GPR32;
    return ZydisRegisterGetClass(name) == expected ? get_enclosing_register(instruction, name)
                                                   : UNTRACKED;
}

static uint8_t get_register_operand(const struct x86_instruction *instruction, size_t index)
{
    const ZydisDecodedOperand *operand = &instruction->operands[index];
    return index < instruction->decoded.operand_count_visible &&
                   operand->type == ZYDIS_OPERAND_TYPE_REGISTER
               ? get_word_register(instruction, operand->reg.value)
               : UNTRACKED;
}

// Adds a transfer between `transfer.operand` and operand `index`, if that is base + displacement.
static bool add_memory_transfer(const struct x86_instruction *instruction, size_t index,
                                struct stack_transfer transfer, struct stack_effect *effect)
{
    const ZydisDecodedOperand *operand = &instruction->operands[index];
    if (transfer.operand == UNTRACKED || operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
        operand->mem.index != ZYDIS_REGISTER_NONE || operand->mem.segment == ZYDIS_REGISTER_FS ||
        operand->mem.segment == ZYDIS_REGISTER_GS)
        return false;
    transfer.base = get_word_register(instruction, operand->mem.base);
    transfer.offset = (int32_t)operand->mem.disp.value;
    if (transfer.base != UNTRACKED)
        stack_effect_add_transfer(effect, transfer);
    return transfer.base != UNTRACKED;
}

static bool add_transfer(struct stack_effect *effect, struct stack_transfer transfer)
{
    bool is_tracked = transfer.operand != UNTRACKED && transfer.base != UNTRACKED;
    if (is_tracked)
        stack_effect_add_transfer(effect, transfer);
    return is_tracked;
}

// Returns false if transfers do not describe the instruction.
static bool add_transfers(const struct x86_instruction *instruction, struct stack_effect *effect)
{
    typedef struct stack_transfer transfer;
    uint8_t sp = get_enclosing_register(instruction, ZYDIS_REGISTER_RSP);
    uint8_t fp = get_enclosing_register(instruction, ZYDIS_REGISTER_RBP);
    uint8_t first = get_register_operand(instruction, 0);
    uint8_t second = get_register_operand(instruction, 1);
    int32_t width = instruction->decoded.operand_width / 8;
    switch (instruction->decoded.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFD:
    case ZYDIS_MNEMONIC_PUSHFQ:
        add_transfer(effect, (transfer){STACK_TRANSFER_STORE, first, sp, -width});
        return add_transfer(effect, (transfer){STACK_TRANSFER_ADDRESS, sp, sp, -width});
    case ZYDIS_MNEMONIC_LEAVE:
        add_transfer(effect, (transfer){STACK_TRANSFER_ADDRESS, sp, fp, 0});
        first = fp;
        [[fallthrough]];
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFD:
    case ZYDIS_MNEMONIC_POPFQ:
        add_transfer(effect, (transfer){STACK_TRANSFER_ADDRESS, sp, sp, width});
        add_transfer(effect, (transfer){STACK_TRANSFER_LOAD, first, sp, -width});
        return true;
    case ZYDIS_MNEMONIC_MOV:
        return add_transfer(effect, (transfer){STACK_TRANSFER_ADDRESS, first, second, 0}) ||
               add_memory_transfer(instruction, 1,
                                   (transfer){STACK_TRANSFER_LOAD, .operand = first}, effect) ||
               add_memory_transfer(instruction, 0,
                                   (transfer){STACK_TRANSFER_STORE, .operand = second}, effect);
    case ZYDIS_MNEMONIC_LEA:
        return add_memory_transfer(instruction, 1,
                                   (transfer){STACK_TRANSFER_ADDRESS, .operand = first}, effect);
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB: {
        uint64_t addend = instruction->operands[1].imm.value.u;
        addend = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_SUB ? -addend : addend;
        return instruction->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
               add_transfer(effect,
                            (transfer){STACK_TRANSFER_ADDRESS, first, first, (int32_t)addend});
    }
    case ZYDIS_MNEMONIC_CMP: // A stack probe loop ends when the stack pointer equals r11.
        return first == sp && second == get_word_register(instruction, ZYDIS_REGISTER_R11) &&
               add_transfer(effect, (transfer){STACK_TRANSFER_ADDRESS, sp, second, 0});
    default:
        return false;
    }
}

static enum stack_flow get_flow(const struct x86_instruction *instruction)
{
    const ZydisDecodedOperand *target = &instruction->operands[0];
    bool is_direct = instruction->decoded.raw.imm[0].is_relative;
    switch (instruction->decoded.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return STACK_FLOW_PADDING;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return STACK_FLOW_TRAP;
    case ZYDIS_MNEMONIC_RET:
        return STACK_FLOW_RETURN;
    case ZYDIS_MNEMONIC_CALL:
        return is_direct ? STACK_FLOW_CALL : STACK_FLOW_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_JMP:
        if (is_direct)
            return STACK_FLOW_JUMP;
        return target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RIP
                   ? STACK_FLOW_TAIL_CALL
                   : STACK_FLOW_INDIRECT_JUMP;
    default:
        return is_direct ? STACK_FLOW_BRANCH : STACK_FLOW_NEXT;
    }
}

struct stack_effect stack_effect_decode_x86(struct bytes code, uint8_t word_size)
{
    ZydisDecoder decoder;
    if (word_size == 8)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32);
    __attribute__((uninitialized)) struct x86_instruction instruction;
    instruction.word_size = word_size;
    // Two zero bytes are a valid instruction, but occur only as data or filler.
    if (code.size < 1 || (code.size > 1 && !code.data[0] && !code.data[1]) ||
        ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &instruction.decoded,
                                           instruction.operands)))
        return (struct stack_effect){.flow = STACK_FLOW_INVALID, .size = 1};

    const ZydisDecodedInstruction *decoded = &instruction.decoded;
    struct stack_effect effect = {.flow = get_flow(&instruction), .size = decoded->length};
    if (decoded->raw.imm[0].is_relative)
        effect.displacement = decoded->raw.imm[0].value.s + decoded->length;
    if (effect.flow != STACK_FLOW_NEXT || add_transfers(&instruction, &effect))
        return effect;
    for (size_t i = 0; i < decoded->operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction.operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        uint8_t number = get_enclosing_register(&instruction, operand->reg.value);
        effect.clobbered |= number == UNTRACKED ? 0 : 1U << number;
    }
    return effect;
}

#else

struct stack_effect stack_effect_decode_x86(struct bytes, uint8_t)
{
    return (struct stack_effect){.flow = STACK_FLOW_INVALID, .size = 1};
}

#endif
