#include "symbols/disassembly/state.h"

#ifdef __aarch64__

#include "base/alloc.h"
#include "base/text.h"

#include <inttypes.h>

enum { INSTRUCTION_SIZE = 4, REGISTER_COUNT = 32 };

struct disassembler *disassembler_create(enum machine machine,
                                         enum disassembler_syntax syntax __attribute__((unused)),
                                         struct error *error)
{
    if (machine != MACHINE_AARCH64) {
        error_fail(error, "it is not aarch64 code; annotate it on a machine of its own kind");
        return nullptr;
    }
    csh handle;
    cs_err status = cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle);
    if (status != CS_ERR_OK) {
        error_fail(error, "Capstone does not start: %s", cs_strerror(status));
        return nullptr;
    }
    cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    struct disassembler *disassembler = ALLOC(struct disassembler);
    disassembler->handle = handle;
    disassembler->decoded = cs_malloc(handle);
    return disassembler;
}

void disassembler_destroy(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    cs_free(disassembler->decoded, 1);
    cs_close(&disassembler->handle);
    free(disassembler);
}

static enum instruction_flow flow_of(const cs_insn *decoded)
{
    switch (decoded->id) {
    case ARM64_INS_B:
        return decoded->detail->arm64.cc == ARM64_CC_INVALID ? INSTRUCTION_FLOW_JUMP
                                                             : INSTRUCTION_FLOW_BRANCH;
    case ARM64_INS_BR:
        return INSTRUCTION_FLOW_JUMP;
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        return INSTRUCTION_FLOW_BRANCH;
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
        return INSTRUCTION_FLOW_CALL;
    case ARM64_INS_RET:
        return INSTRUCTION_FLOW_RETURN;
    default:
        return INSTRUCTION_FLOW_NEXT;
    }
}

static void note_target(const cs_arm64_op *last, struct instruction *instruction,
                        struct instruction_text *text)
{
    char *target = strrchr(text->operands, '#');
    if (last->type != ARM64_OP_IMM || !target)
        return;
    *target = 0;
    instruction->reference = INSTRUCTION_REFERENCE_CODE;
    instruction->target = last->imm;
}

// The address that an instruction completes or holds, or 0.
static elf_address data_address(const struct disassembler *disassembler, const cs_arm64_op *last,
                                uint32_t word)
{
    unsigned id = disassembler->decoded->id;
    elf_address page = disassembler->pages[word >> 5 & (REGISTER_COUNT - 1)];
    if (last->type == ARM64_OP_MEM)
        return page && last->mem.index == ARM64_REG_INVALID ? page + last->mem.disp : 0;
    if (last->type != ARM64_OP_IMM)
        return 0;
    if (id == ARM64_INS_ADD)
        return page && !last->shift.value ? page + last->imm : 0;
    bool is_literal = id == ARM64_INS_LDR && disassembler->decoded->detail->arm64.op_count == 2;
    return id == ARM64_INS_ADR || is_literal ? (elf_address)last->imm : 0;
}

static void note_operands(struct disassembler *disassembler, uint32_t word,
                          struct instruction *instruction, struct instruction_text *text)
{
    const cs_arm64 *detail = &disassembler->decoded->detail->arm64;
    const cs_arm64_op *last = &detail->operands[MAX(detail->op_count, 1) - 1];
    if (instruction->flow != INSTRUCTION_FLOW_NEXT) {
        note_target(last, instruction, text);
        memset(disassembler->pages, 0, sizeof disassembler->pages);
        return;
    }
    instruction->target = data_address(disassembler, last, word);
    instruction->reference =
        instruction->target ? INSTRUCTION_REFERENCE_DATA : INSTRUCTION_REFERENCE_NONE;
    // A pair's load writes the register in bits 10 to 14 too.
    if (disassembler->decoded->id == ARM64_INS_LDP)
        disassembler->pages[word >> 10 & (REGISTER_COUNT - 1)] = 0;
    disassembler->pages[word & (REGISTER_COUNT - 1)] =
        disassembler->decoded->id == ARM64_INS_ADRP ? last->imm : 0;
}

// Capstone 4 spells these as numbered hints, and hardened code has them in every function.
static void name_hint(uint32_t word, struct instruction_text *text)
{
    static const struct {
        uint32_t word;
        struct instruction_text text;
    } hints[] = {
        {0xd50320ff, {"xpaclri", ""}}, {0xd503233f, {"paciasp", ""}}, {0xd503237f, {"pacibsp", ""}},
        {0xd50323bf, {"autiasp", ""}}, {0xd50323ff, {"autibsp", ""}}, {0xd503245f, {"bti", "c"}},
        {0xd503249f, {"bti", "j"}},    {0xd50324df, {"bti", "jc"}},
    };
    for (size_t i = 0; i < countof(hints); i++)
        if (hints[i].word == word)
            *text = hints[i].text;
}

struct instruction disassembler_next(struct disassembler *disassembler, struct bytes *code,
                                     elf_address address, struct instruction_text *text)
{
    struct instruction_text unused_text;
    text = text ?: &unused_text;
    struct instruction instruction = {.address = address,
                                      .size = MIN(code->size, INSTRUCTION_SIZE)};
    struct bytes own = bytes_split(code, instruction.size);
    uint32_t word = bytes_u32(&(struct bytes){own.data, own.size, false});
    if (!cs_disasm_iter(disassembler->handle, &own.data, &own.size, &address,
                        disassembler->decoded)) {
        *text = (struct instruction_text){.mnemonic = ".inst"};
        snprintf(text->operands, sizeof text->operands, "0x%08" PRIx32, word);
        memset(disassembler->pages, 0, sizeof disassembler->pages);
        return instruction;
    }
    TEXT_COPY(text->mnemonic, disassembler->decoded->mnemonic);
    TEXT_COPY(text->operands, disassembler->decoded->op_str);
    name_hint(word, text);
    instruction.flow = flow_of(disassembler->decoded);
    note_operands(disassembler, word, &instruction, text);
    return instruction;
}

#endif
