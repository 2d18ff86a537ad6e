#include "symbols/disassembly/disassembler.h"

#ifdef __x86_64__

#include "symbols/disassembly/x86_text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

struct x86_formatter {
    const ZydisDecodedInstruction *instruction;
    bool is_att;
    struct instruction_text *text;
    // The operands that are written out, in Intel's order.
    size_t operand_count;
    const ZydisDecodedOperand *operands[ZYDIS_MAX_OPERAND_COUNT];
};

// Appends to a string in a buffer of `size`, and drops what does not fit.
PRINTF_LIKE(3, 4) static void append_text(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, size - used, format, arguments);
    va_end(arguments);
}

#define APPEND(array, ...) append_text(array, sizeof(array), __VA_ARGS__)
#define APPEND_MNEMONIC(formatter, ...) APPEND((formatter)->text->mnemonic, __VA_ARGS__)
#define APPEND_OPERAND(formatter, ...) APPEND((formatter)->text->operands, __VA_ARGS__)

// Whether it is movs, stos or one of their kind, whose operands are all implied.
static bool is_string_operation(const ZydisDecodedInstruction *instruction)
{
    return instruction->meta.category == ZYDIS_CATEGORY_STRINGOP;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *get_integer_suffix(unsigned bits)
{
    return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : bits == 64 ? "q" : "";
}

static void append_prefixes(const struct x86_formatter *formatter)
{
    static const struct {
        ZydisInstructionAttributes attribute;
        const char *name;
    } prefixes[] = {
        {ZYDIS_ATTRIB_HAS_XACQUIRE, "xacquire"}, {ZYDIS_ATTRIB_HAS_XRELEASE, "xrelease"},
        {ZYDIS_ATTRIB_HAS_LOCK, "lock"},         {ZYDIS_ATTRIB_HAS_REP, "rep"},
        {ZYDIS_ATTRIB_HAS_REPE, "repz"},         {ZYDIS_ATTRIB_HAS_REPNE, "repnz"},
        {ZYDIS_ATTRIB_HAS_BND, "bnd"},           {ZYDIS_ATTRIB_HAS_NOTRACK, "notrack"},
    };
    for (size_t i = 0; i < countof(prefixes); i++)
        if (formatter->instruction->attributes & prefixes[i].attribute)
            APPEND_MNEMONIC(formatter, "%s ", prefixes[i].name);
}

// jcc, setcc and cmovcc have their condition in the opcode's low bits.
static bool append_conditional(const struct x86_formatter *formatter)
{
    const ZydisDecodedInstruction *instruction = formatter->instruction;
    static const char *const conditions[] = {"o", "no", "b", "ae", "e", "ne", "be", "a",
                                             "s", "ns", "p", "np", "l", "ge", "le", "g"};
    static const char *const stems[2][16] = {
        [ZYDIS_OPCODE_MAP_DEFAULT] = {[7] = "j"},
        [ZYDIS_OPCODE_MAP_0F] = {[4] = "cmov", [8] = "j", [9] = "set"},
    };
    if (instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
        instruction->opcode_map >= countof(stems))
        return false;
    const char *stem = stems[instruction->opcode_map][instruction->opcode >> 4];
    if (stem)
        APPEND_MNEMONIC(formatter, "%s%s", stem, conditions[instruction->opcode & 0xf]);
    return stem;
}

// "vcmpps $1,..." is "vcmpltps ...", and "vpcmpub $4,..." is "vpcmpnequb ...".
static bool append_comparison(struct x86_formatter *formatter, const char *name)
{
    static const char *const predicates[] = {
        "eq",    "lt",     "le",     "unord",    "neq",    "nlt",    "nle",    "ord",
        "eq_uq", "nge",    "ngt",    "false",    "neq_oq", "ge",     "gt",     "true",
        "eq_os", "lt_oq",  "le_oq",  "unord_s",  "neq_us", "nlt_uq", "nle_uq", "ord_s",
        "eq_us", "nge_uq", "ngt_uq", "false_os", "neq_os", "ge_oq",  "gt_oq",  "true_us",
    };
    const char *stem = strstr(name, "cmp");
    if (!stem || formatter->operand_count < 3 || strstr(name, "str"))
        return false;
    const ZydisDecodedOperand *last = formatter->operands[formatter->operand_count - 1];
    if (last->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return false;
    uint64_t predicate = last->imm.value.u;
    if (predicate >= (starts_with(name, "vcmp") ? countof(predicates) : 8) ||
        (starts_with(name, "vpcmp") && predicate % 4 == 3))
        return false;
    const char *type = stem + strlen("cmp");
    APPEND_MNEMONIC(formatter, "%.*s%s%s", (int)(type - name), name, predicates[predicate], type);
    formatter->operand_count--;
    return true;
}

static const char *get_att_name(ZydisMnemonic mnemonic)
{
    static const struct {
        ZydisMnemonic mnemonic;
        const char *name;
    } names[] = {
        {ZYDIS_MNEMONIC_CBW, "cbtw"},     {ZYDIS_MNEMONIC_CWDE, "cwtl"},
        {ZYDIS_MNEMONIC_CDQE, "cltq"},    {ZYDIS_MNEMONIC_CWD, "cwtd"},
        {ZYDIS_MNEMONIC_CDQ, "cltd"},     {ZYDIS_MNEMONIC_CQO, "cqto"},
        {ZYDIS_MNEMONIC_PUSHFQ, "pushf"}, {ZYDIS_MNEMONIC_POPFQ, "popf"},
        {ZYDIS_MNEMONIC_PUSHFD, "pushf"}, {ZYDIS_MNEMONIC_POPFD, "popf"},
    };
    for (size_t i = 0; i < countof(names); i++)
        if (names[i].mnemonic == mnemonic)
            return names[i].name;
    return ZydisMnemonicGetString(mnemonic);
}

static const char *get_x87_suffix(const char *name, unsigned bits)
{
    if (starts_with(name, "fi"))
        return bits == 16 ? "s" : bits == 32 ? "l" : "ll";
    if (starts_with(name, "fb"))
        return "";
    return bits == 32 ? "s" : bits == 64 ? "l" : bits == 80 ? "t" : "";
}

static bool has_implicit_size(const ZydisDecodedInstruction *instruction)
{
    static const bool has_variable_size[ZYDIS_CATEGORY_MAX_VALUE + 1] = {
        [ZYDIS_CATEGORY_BINARY] = true,   [ZYDIS_CATEGORY_BITBYTE] = true,
        [ZYDIS_CATEGORY_DATAXFER] = true, [ZYDIS_CATEGORY_LOGICAL] = true,
        [ZYDIS_CATEGORY_ROTATE] = true,   [ZYDIS_CATEGORY_SHIFT] = true,
        [ZYDIS_CATEGORY_WIDENOP] = true,
    };
    return !has_variable_size[instruction->meta.category];
}

// AT&T names the size of a memory operand where no register implies it.
static const char *get_att_suffix(const struct x86_formatter *formatter, const char *name)
{
    const ZydisDecodedInstruction *instruction = formatter->instruction;
    const ZydisDecodedOperand *memory = nullptr;
    bool has_register = false;
    for (size_t i = 0; i < formatter->operand_count; i++) {
        const ZydisDecodedOperand *operand = formatter->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            memory = operand;
        else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
            has_register |= operand->reg.value != ZYDIS_REGISTER_CL ||
                            operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT;
    }
    if (!memory)
        return "";
    if (instruction->meta.category == ZYDIS_CATEGORY_X87_ALU)
        return get_x87_suffix(name, memory->size);
    if (strstr(name, "cvtsi2") || strstr(name, "cvtusi2") || starts_with(name, "crc32"))
        return get_integer_suffix(memory->size);
    if (is_string_operation(instruction))
        return has_register ? "" : get_integer_suffix(memory->size);
    return has_register || has_implicit_size(instruction) ? "" : get_integer_suffix(memory->size);
}

// The first AT&T assembler swapped fsub with fsubr and fdiv with fdivr where the result goes to
// st(i), and every one since has kept that.
static bool append_swapped_x87(const struct x86_formatter *formatter, const char *name)
{
    const ZydisDecodedInstruction *instruction = formatter->instruction;
    if (!(starts_with(name, "fsub") || starts_with(name, "fdiv")) ||
        instruction->raw.modrm.mod != 3 || instruction->opcode == 0xd8)
        return false;
    const char *rest = name + strlen("fsub");
    APPEND_MNEMONIC(formatter, "%.4s%s%s", name, *rest == 'r' ? "" : "r", rest + (*rest == 'r'));
    return true;
}

static bool append_att_extension(const struct x86_formatter *formatter)
{
    const ZydisDecodedInstruction *instruction = formatter->instruction;
    bool is_zeroing = instruction->mnemonic == ZYDIS_MNEMONIC_MOVZX;
    bool is_signed = instruction->mnemonic == ZYDIS_MNEMONIC_MOVSX ||
                     instruction->mnemonic == ZYDIS_MNEMONIC_MOVSXD;
    if ((!is_zeroing && !is_signed) || formatter->operand_count != 2)
        return false;
    APPEND_MNEMONIC(formatter, "mov%c%s%s", is_zeroing ? 'z' : 's',
                    get_integer_suffix(formatter->operands[1]->size),
                    get_integer_suffix(formatter->operands[0]->size));
    return true;
}

static void format_mnemonic(struct x86_formatter *formatter)
{
    const ZydisDecodedInstruction *instruction = formatter->instruction;
    bool is_att = formatter->is_att;
    const char *name = is_att ? get_att_name(instruction->mnemonic)
                              : ZydisMnemonicGetString(instruction->mnemonic);
    append_prefixes(formatter);
    if (append_conditional(formatter) || append_comparison(formatter, name))
        return;
    if (is_att && (append_att_extension(formatter) || append_swapped_x87(formatter, name)))
        return;
    if (is_att && instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        APPEND_MNEMONIC(formatter, "l");
    if (instruction->raw.imm[0].size == 64 || instruction->raw.disp.size == 64)
        APPEND_MNEMONIC(formatter, "movabs");
    else
        APPEND_MNEMONIC(formatter, "%.*s", (int)strlen(name) - is_string_operation(instruction),
                        name);
    if (is_att)
        APPEND_MNEMONIC(formatter, "%s", get_att_suffix(formatter, name));
}

static uint64_t get_low_bits(uint64_t value, unsigned width)
{
    return width < 64 ? value & ((UINT64_C(1) << width) - 1) : value;
}

static void append_register(const struct x86_formatter *formatter, ZydisRegister name)
{
    APPEND_OPERAND(formatter, "%s%s", formatter->is_att ? "%" : "", ZydisRegisterGetString(name));
}

static void append_register_operand(const struct x86_formatter *formatter,
                                    const ZydisDecodedOperand *operand)
{
    ZydisRegister name = operand->reg.value;
    if (ZydisRegisterGetClass(name) != ZYDIS_REGCLASS_X87) {
        append_register(formatter, name);
        return;
    }
    APPEND_OPERAND(formatter, formatter->is_att ? "%%st" : "st");
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT)
        APPEND_OPERAND(formatter, "(%d)", ZydisRegisterGetId(name));
}

static void append_immediate(const struct x86_formatter *formatter,
                             const ZydisDecodedOperand *operand)
{
    const ZydisDecodedInstruction *instruction = formatter->instruction;
    unsigned width = instruction->mnemonic == ZYDIS_MNEMONIC_PUSH ? instruction->stack_width
                                                                  : instruction->operand_width;
    APPEND_OPERAND(formatter, "%s0x%" PRIx64, formatter->is_att ? "$" : "",
                   get_low_bits(operand->imm.value.u, width));
}

static void append_displacement(const struct x86_formatter *formatter, int64_t value,
                                const char *plus)
{
    APPEND_OPERAND(formatter, "%s0x%" PRIx64, value < 0 ? "-" : plus,
                   value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static void append_att_address(const struct x86_formatter *formatter,
                               const ZydisDecodedOperandMem *memory)
{
    if (memory->disp.has_displacement)
        append_displacement(formatter, memory->disp.value, "");
    APPEND_OPERAND(formatter, "(");
    if (memory->base)
        append_register(formatter, memory->base);
    if (memory->index)
        APPEND_OPERAND(formatter, ",%%%s,%u", ZydisRegisterGetString(memory->index), memory->scale);
    APPEND_OPERAND(formatter, ")");
}

static void append_intel_address(const struct x86_formatter *formatter,
                                 const ZydisDecodedOperandMem *memory)
{
    APPEND_OPERAND(formatter, "[");
    if (memory->base)
        append_register(formatter, memory->base);
    if (memory->index)
        APPEND_OPERAND(formatter, "%s%s*%u", memory->base ? "+" : "",
                       ZydisRegisterGetString(memory->index), memory->scale);
    if (memory->disp.has_displacement)
        append_displacement(formatter, memory->disp.value, "+");
    APPEND_OPERAND(formatter, "]");
}

static void append_intel_size(const struct x86_formatter *formatter, unsigned bits)
{
    static const struct {
        unsigned bits;
        const char *name;
    } sizes[] = {{8, "BYTE"},   {16, "WORD"},     {32, "DWORD"},    {48, "FWORD"},   {64, "QWORD"},
                 {80, "TBYTE"}, {128, "XMMWORD"}, {256, "YMMWORD"}, {512, "ZMMWORD"}};
    for (size_t i = 0; i < countof(sizes); i++)
        if (sizes[i].bits == bits)
            APPEND_OPERAND(formatter, "%s PTR ", sizes[i].name);
}

static void append_memory(const struct x86_formatter *formatter, const ZydisDecodedOperand *operand)
{
    const ZydisDecodedInstruction *instruction = formatter->instruction;
    const ZydisDecodedOperandMem *memory = &operand->mem;
    bool is_absolute = !memory->base && !memory->index;
    if (!formatter->is_att && memory->type != ZYDIS_MEMOP_TYPE_AGEN)
        append_intel_size(formatter, operand->size);
    if (instruction->attributes & ZYDIS_ATTRIB_HAS_SEGMENT || is_string_operation(instruction) ||
        (is_absolute && !formatter->is_att)) {
        append_register(formatter, memory->segment ? memory->segment : ZYDIS_REGISTER_DS);
        APPEND_OPERAND(formatter, ":");
    }
    if (is_absolute)
        APPEND_OPERAND(formatter, "0x%" PRIx64,
                       get_low_bits(memory->disp.value, instruction->address_width));
    else if (formatter->is_att)
        append_att_address(formatter, memory);
    else
        append_intel_address(formatter, memory);
    if (instruction->avx.broadcast.mode && !instruction->avx.broadcast.is_static)
        APPEND_OPERAND(formatter, "{1to%u}", 1U << instruction->avx.broadcast.mode);
}

static bool is_implied_one(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
           operand->encoding == ZYDIS_OPERAND_ENCODING_NONE;
}

static void append_operand(const struct x86_formatter *formatter,
                           const ZydisDecodedOperand *operand)
{
    ZydisInstructionCategory category = formatter->instruction->meta.category;
    bool is_branch = category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_UNCOND_BR;
    if (is_implied_one(operand)) {
        APPEND_OPERAND(formatter, "1");
    } else if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        append_immediate(formatter, operand);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_POINTER) {
        APPEND_OPERAND(formatter, formatter->is_att ? "$0x%x,$0x%x" : "0x%x:0x%x",
                       operand->ptr.segment, operand->ptr.offset);
    } else {
        if (is_branch && formatter->is_att)
            APPEND_OPERAND(formatter, "*");
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            append_memory(formatter, operand);
        else
            append_register_operand(formatter, operand);
    }
}

static void append_mask(const struct x86_formatter *formatter)
{
    const ZydisDecodedInstructionAvx *avx = &formatter->instruction->avx;
    if (avx->mask.mode <= ZYDIS_MASK_MODE_DISABLED || avx->mask.reg == ZYDIS_REGISTER_K0)
        return;
    APPEND_OPERAND(formatter, "{");
    append_register(formatter, avx->mask.reg);
    APPEND_OPERAND(formatter, formatter->instruction->raw.evex.z ? "}{z}" : "}");
}

static const char *get_rounding(const ZydisDecodedInstruction *instruction)
{
    static const char *const modes[] = {"{sae}", "{rn-sae}", "{rd-sae}", "{ru-sae}", "{rz-sae}"};
    return instruction->avx.has_sae ? modes[instruction->avx.rounding.mode] : nullptr;
}

static bool is_shown(const struct x86_formatter *formatter, const ZydisDecodedOperand *operand)
{
    const ZydisDecodedInstruction *instruction = formatter->instruction;
    if (is_string_operation(instruction))
        return operand->id < 2;
    // Zydis gives a long nop the register of its ModRM byte too.
    if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP && operand->id > 0)
        return false;
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return !operand->imm.is_relative && !(formatter->is_att && is_implied_one(operand));
    return operand->id < instruction->operand_count_visible &&
           operand->encoding != ZYDIS_OPERAND_ENCODING_MASK;
}

void x86_format_instruction(const struct x86_decoded *decoded, enum disassembler_syntax syntax,
                            struct instruction_text *text)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    struct x86_formatter formatter = {instruction, syntax == DISASSEMBLER_ATT, .text = text};
    for (size_t i = 0; i < instruction->operand_count; i++)
        if (is_shown(&formatter, &decoded->operands[i]))
            formatter.operands[formatter.operand_count++] = &decoded->operands[i];
    text->mnemonic[0] = text->operands[0] = 0;
    format_mnemonic(&formatter);
    if (decoded->waits && strncmp(text->mnemonic, "fn", 2) == 0)
        memmove(text->mnemonic + 1, text->mnemonic + 2, strlen(text->mnemonic + 1));

    const char *rounding = get_rounding(instruction);
    size_t rounded = formatter.operand_count - 1; // The last operand that is no immediate.
    if (rounding && formatter.operands[rounded]->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        rounded--;
    for (size_t i = 0; i < formatter.operand_count; i++) {
        size_t index = formatter.is_att ? formatter.operand_count - 1 - i : i;
        if (text->operands[0])
            APPEND_OPERAND(&formatter, ",");
        if (rounding && index == rounded && formatter.is_att)
            APPEND_OPERAND(&formatter, "%s,", rounding);
        append_operand(&formatter, formatter.operands[index]);
        if (rounding && index == rounded && !formatter.is_att)
            APPEND_OPERAND(&formatter, "%s", rounding);
        if (index == 0)
            append_mask(&formatter);
    }
}

#endif
