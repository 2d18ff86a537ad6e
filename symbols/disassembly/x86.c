#include "symbols/disassembly/state.h"

#ifdef __x86_64__

#include "base/alloc.h"
#include "symbols/disassembly/x86_text.h"

struct disassembler *disassembler_create(enum machine machine, enum disassembler_syntax syntax,
                                         struct error *error)
{
    if (machine != MACHINE_X86_64 && machine != MACHINE_I386) {
        error_fail(error, "it is not x86 code; annotate it on a machine of its own kind");
        return nullptr;
    }
    struct disassembler *disassembler = ALLOC(struct disassembler);
    disassembler->syntax = syntax;
    if (machine == MACHINE_X86_64)
        ZydisDecoderInit(&disassembler->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else
        ZydisDecoderInit(&disassembler->decoder, ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
                         ZYDIS_STACK_WIDTH_32);
    return disassembler;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    free(disassembler);
}

static enum instruction_flow flow_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_UNCOND_BR:
        return decoded->mnemonic == ZYDIS_MNEMONIC_XABORT ? INSTRUCTION_FLOW_NEXT
                                                          : INSTRUCTION_FLOW_JUMP;
    case ZYDIS_CATEGORY_COND_BR:
        return decoded->mnemonic == ZYDIS_MNEMONIC_XEND ? INSTRUCTION_FLOW_NEXT
                                                        : INSTRUCTION_FLOW_BRANCH;
    case ZYDIS_CATEGORY_CALL:
        return INSTRUCTION_FLOW_CALL;
    case ZYDIS_CATEGORY_RET:
        return INSTRUCTION_FLOW_RETURN;
    default:
        return INSTRUCTION_FLOW_NEXT;
    }
}

static enum instruction_flag_setter setter_of(const ZydisDecodedInstruction *decoded)
{
    static const uint8_t setters[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
        [ZYDIS_MNEMONIC_TEST] = INSTRUCTION_SETTER_TEST,
        [ZYDIS_MNEMONIC_CMP] = INSTRUCTION_SETTER_CMP,
        [ZYDIS_MNEMONIC_ADD] = INSTRUCTION_SETTER_ADD_SUB,
        [ZYDIS_MNEMONIC_SUB] = INSTRUCTION_SETTER_ADD_SUB,
        [ZYDIS_MNEMONIC_INC] = INSTRUCTION_SETTER_INC_DEC,
        [ZYDIS_MNEMONIC_DEC] = INSTRUCTION_SETTER_INC_DEC,
        [ZYDIS_MNEMONIC_OR] = INSTRUCTION_SETTER_OR_XOR,
        [ZYDIS_MNEMONIC_XOR] = INSTRUCTION_SETTER_OR_XOR,
        [ZYDIS_MNEMONIC_AND] = INSTRUCTION_SETTER_AND,
    };
    return decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK ? INSTRUCTION_SETTER_NONE
                                                       : setters[decoded->mnemonic];
}

// Jcc is 0x70 or 0x0f 0x80, plus a condition whose lowest bit negates it.
static enum instruction_condition condition_of(const ZydisDecodedInstruction *decoded)
{
    static const enum instruction_condition conditions[] = {
        INSTRUCTION_CONDITION_OTHER,    INSTRUCTION_CONDITION_UNSIGNED, INSTRUCTION_CONDITION_EQUAL,
        INSTRUCTION_CONDITION_UNSIGNED, INSTRUCTION_CONDITION_OTHER,    INSTRUCTION_CONDITION_OTHER,
        INSTRUCTION_CONDITION_SIGNED,   INSTRUCTION_CONDITION_SIGNED,
    };
    unsigned row = decoded->opcode & 0xf0;
    if (decoded->meta.category != ZYDIS_CATEGORY_COND_BR || (row != 0x70 && row != 0x80))
        return INSTRUCTION_CONDITION_NONE;
    return conditions[(decoded->opcode & 0xf) >> 1];
}

static bool is_thread_local(const ZydisDecodedOperand *operand)
{
    return operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS;
}

static void note_operand(const struct x86_decoded *decoded, const ZydisDecodedOperand *operand,
                         struct instruction *instruction)
{
    bool is_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
    if (is_memory) {
        bool is_relative =
            operand->mem.base == ZYDIS_REGISTER_RIP || operand->mem.base == ZYDIS_REGISTER_EIP;
        instruction->memory =
            is_relative ? INSTRUCTION_MEMORY_RIP_RELATIVE : INSTRUCTION_MEMORY_PLAIN;
        if (!is_relative && is_thread_local(operand))
            return;
    }
    ZyanU64 target;
    if (ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&decoded->instruction, operand, instruction->address,
                                              &target))) {
        instruction->reference =
            is_memory ? INSTRUCTION_REFERENCE_DATA : INSTRUCTION_REFERENCE_CODE;
        instruction->target = target;
    }
}

// Assemblers take fwait and the x87 instruction after it as one: fstcw is fwait, then fnstcw.
static bool decode(const struct disassembler *disassembler, struct bytes code,
                   struct x86_decoded *decoded)
{
    enum { FWAIT = 0x9b, X87_MASK = 0xf8, X87_FIRST = 0xd8 };
    decoded->waits =
        code.size > 1 && code.data[0] == FWAIT && (code.data[1] & X87_MASK) == X87_FIRST;
    bytes_take(&code, decoded->waits);
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&disassembler->decoder, code.data, code.size,
                                           &decoded->instruction, decoded->operands)))
        return false;
    decoded->instruction.length += decoded->waits;
    return true;
}

struct instruction disassembler_next(struct disassembler *disassembler, struct bytes *code,
                                     elf_address address, struct instruction_text *text)
{
    struct x86_decoded decoded;
    if (!decode(disassembler, *code, &decoded)) {
        if (text)
            *text = (struct instruction_text){.mnemonic = "(bad)"};
        bytes_take(code, 1);
        return (struct instruction){.address = address, .size = 1};
    }
    struct instruction instruction = {
        .address = address,
        .size = decoded.instruction.length,
        .flow = flow_of(&decoded.instruction),
        .setter = setter_of(&decoded.instruction),
        .condition = condition_of(&decoded.instruction),
    };
    for (size_t i = 0; i < decoded.instruction.operand_count_visible; i++)
        note_operand(&decoded, &decoded.operands[i], &instruction);
    if (text)
        x86_format_instruction(&decoded, disassembler->syntax, text);
    bytes_take(code, instruction.size);
    return instruction;
}

#endif
