#include "sampler/runtime/v8/frame_rule.h"

#ifdef __x86_64__

#include <Zydis/Zydis.h>

static constexpr int BUILTIN_STEP_COUNT_MAX = 256;
static constexpr int COMPILED_STEP_COUNT_MAX = 12;
static constexpr int ENTERED_STEP_COUNT_MAX = 40; // After a frame is created.
static constexpr int REGISTER_COUNT = 16;
static constexpr int SLOT_COUNT = 32;
static constexpr int32_t SLOT_SIZE = 8;
static constexpr int JUMP_TABLE_DISTANCE_MAX = 4; // In instructions, from the table's `lea`.

// A value is described by the rule that finds it at the starting pc. This one describes no value.
static constexpr struct v8_frame_rule UNKNOWN_VALUE = {.kind = V8_RULE_FRAME_POINTER};

// The symbolic state on one path.
struct path {
    run_address pc;
    struct v8_frame_rule registers[REGISTER_COUNT]; // By their number in machine code.
    struct v8_frame_rule slots[SLOT_COUNT];         // The top of the stack is at `slot_index`.
    int slot_index;
    // The top of the stack before it last moved by an unknown amount. Call builtins do that to make
    // room for arguments, and then copy the return address to the new top.
    struct v8_frame_rule relocated_value;
    int table_distance; // A countdown from the latest `lea` of a code address.
};

struct analysis {
    struct runtime_target *target;
    bool is_builtin, has_entered_frame;
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    struct path path;
    struct path alternatives[8]; // The targets of the latest conditional jumps, as a ring.
    size_t alternative_end, alternative_count;
    run_address jump_targets[32];
    size_t jump_count;
    run_address window_start;
    size_t window_size;
    uint8_t window[512];
    int remaining_step_count;
    struct v8_frame_rule result;
};

enum outcome : uint8_t { OUTCOME_CONTINUE, OUTCOME_DEAD_END, OUTCOME_DONE };

static ZydisDecoder create_decoder(void)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return decoder;
}

static bool decode_instruction(struct analysis *analysis)
{
    run_address pc = analysis->path.pc;
    size_t offset = pc - analysis->window_start;
    if (offset > analysis->window_size ||
        analysis->window_size - offset < ZYDIS_MAX_INSTRUCTION_LENGTH) {
        offset = 0;
        analysis->window_start = pc;
        analysis->window_size = runtime_target_read_some(analysis->target, pc, analysis->window,
                                                         sizeof analysis->window);
    }
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&analysis->decoder, analysis->window + offset,
                                               analysis->window_size - offset,
                                               &analysis->instruction, analysis->operands));
}

// The 64-bit register that contains a register operand, or ZYDIS_REGISTER_NONE.
static ZydisRegister get_register(const ZydisDecodedOperand *operand)
{
    ZydisRegister enclosing =
        operand->type == ZYDIS_OPERAND_TYPE_REGISTER
            ? ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value)
            : ZYDIS_REGISTER_NONE;
    return enclosing >= ZYDIS_REGISTER_RAX && enclosing <= ZYDIS_REGISTER_R15 ? enclosing
                                                                              : ZYDIS_REGISTER_NONE;
}

static struct v8_frame_rule get_slot(const struct path *path, int depth)
{
    int index = path->slot_index + depth;
    return index < SLOT_COUNT ? path->slots[index] : UNKNOWN_VALUE;
}

static void forget_stack(struct path *path)
{
    if (get_slot(path, 0).kind != UNKNOWN_VALUE.kind)
        path->relocated_value = get_slot(path, 0);
    path->slot_index = SLOT_COUNT / 2;
    memset(path->slots, 0, sizeof path->slots);
}

// A positive `slot_count` pops. New slots are unknown.
static void move_stack_pointer(struct path *path, int64_t slot_count)
{
    if (slot_count < -path->slot_index || slot_count >= SLOT_COUNT - path->slot_index) {
        forget_stack(path);
        return;
    }
    for (int64_t i = slot_count; i < 0; i++)
        path->slots[path->slot_index + i] = UNKNOWN_VALUE;
    path->slot_index += (int)slot_count;
}

// The tracked register or stack slot that `operand` refers to, or nullptr.
static struct v8_frame_rule *find_storage(struct path *path, const ZydisDecodedOperand *operand)
{
    unsigned number = get_register(operand) - ZYDIS_REGISTER_RAX;
    if (number < REGISTER_COUNT)
        return &path->registers[number];
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.base != ZYDIS_REGISTER_RSP ||
        operand->mem.index)
        return nullptr;
    uint64_t index = path->slot_index + operand->mem.disp.value / SLOT_SIZE;
    return index < SLOT_COUNT ? &path->slots[index] : nullptr;
}

static struct v8_frame_rule get_value(struct path *path, const ZydisDecodedOperand *operand)
{
    const struct v8_frame_rule *storage = find_storage(path, operand);
    return storage ? *storage : UNKNOWN_VALUE;
}

static void set_value(struct path *path, const ZydisDecodedOperand *operand,
                      struct v8_frame_rule value)
{
    struct v8_frame_rule *storage = find_storage(path, operand);
    if (storage)
        *storage = value;
}

// The return address is `depth` slots below the top of the stack, unless this path lost it.
static enum outcome take_return_address(struct analysis *analysis, int depth)
{
    struct v8_frame_rule value = get_slot(&analysis->path, depth);
    if (value.kind == UNKNOWN_VALUE.kind)
        value = analysis->path.relocated_value;
    if (value.kind == UNKNOWN_VALUE.kind)
        return OUTCOME_DEAD_END;
    analysis->result = value;
    return OUTCOME_DONE;
}

// A target that was reached before closes a loop.
static enum outcome follow_jump(struct analysis *analysis, run_address target)
{
    for (size_t i = 0; i < analysis->jump_count; i++)
        if (analysis->jump_targets[i] == target)
            return OUTCOME_DEAD_END;
    if (analysis->jump_count == countof(analysis->jump_targets))
        return OUTCOME_DEAD_END;
    analysis->path.pc = analysis->jump_targets[analysis->jump_count++] = target;
    return OUTCOME_CONTINUE;
}

static enum outcome execute_jump(struct analysis *analysis)
{
    struct path *path = &analysis->path;
    const ZydisDecodedOperand *operand = &analysis->operands[0];
    if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return !analysis->is_builtin || analysis->has_entered_frame ? OUTCOME_DONE
               : path->table_distance ? OUTCOME_DEAD_END
                                      : take_return_address(analysis, 0);
    run_address target = path->pc + operand->imm.value.u;
    if (analysis->instruction.mnemonic == ZYDIS_MNEMONIC_JMP)
        return follow_jump(analysis, target);
    struct path *alternative =
        &analysis->alternatives[analysis->alternative_end++ % countof(analysis->alternatives)];
    *alternative = *path;
    alternative->pc = target;
    analysis->alternative_count += analysis->alternative_count < countof(analysis->alternatives);
    return OUTCOME_CONTINUE;
}

// Sparkplug's prologue is a builtin that creates its caller's frame, and returns without leaving
// it. So a builtin is followed further.
static enum outcome enter_frame(struct analysis *analysis)
{
    if (analysis->has_entered_frame)
        return OUTCOME_DONE;
    if (take_return_address(analysis, 1) == OUTCOME_DEAD_END)
        return OUTCOME_DEAD_END;
    analysis->has_entered_frame = true;
    analysis->alternative_count = 0;
    analysis->remaining_step_count = ENTERED_STEP_COUNT_MAX;
    return analysis->is_builtin ? OUTCOME_CONTINUE : OUTCOME_DONE;
}

// For an instruction that neither transfers control nor pushes or pops.
static enum outcome execute_operation(struct analysis *analysis)
{
    struct path *path = &analysis->path;
    ZydisMnemonic mnemonic = analysis->instruction.mnemonic;
    const ZydisDecodedOperand *operands = analysis->operands;
    bool is_move = mnemonic == ZYDIS_MNEMONIC_MOV;
    ZydisRegister source = is_move ? get_register(&operands[1]) : ZYDIS_REGISTER_NONE;
    if (mnemonic == ZYDIS_MNEMONIC_LEA && operands[1].mem.base == ZYDIS_REGISTER_RIP)
        path->table_distance = JUMP_TABLE_DISTANCE_MAX + 1;
    for (size_t i = 0; i < analysis->instruction.operand_count; i++) {
        ZydisRegister written = get_register(&operands[i]);
        if (!(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        if (written == ZYDIS_REGISTER_RBP)
            return source == ZYDIS_REGISTER_RSP ? enter_frame(analysis) : OUTCOME_DONE;
        if (written != ZYDIS_REGISTER_RSP)
            set_value(path, &operands[i], is_move ? get_value(path, &operands[1]) : UNKNOWN_VALUE);
        else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
                 operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            move_stack_pointer(path, operands[1].imm.value.s /
                                         (mnemonic == ZYDIS_MNEMONIC_ADD ? SLOT_SIZE : -SLOT_SIZE));
        else
            forget_stack(path);
    }
    return OUTCOME_CONTINUE;
}

static enum outcome execute_instruction(struct analysis *analysis)
{
    struct path *path = &analysis->path;
    const ZydisDecodedOperand *operand = &analysis->operands[0];
    struct v8_frame_rule value;
    path->pc += analysis->instruction.length;
    path->table_distance -= path->table_distance > 0;
    switch (analysis->instruction.mnemonic) {
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
        return OUTCOME_DEAD_END;
    case ZYDIS_MNEMONIC_RET:
        return take_return_address(analysis, 0);
    case ZYDIS_MNEMONIC_CALL: // A frameless builtin can call the write barrier.
        return analysis->is_builtin ? OUTCOME_CONTINUE : OUTCOME_DONE;
    case ZYDIS_MNEMONIC_PUSH:
        value = get_value(path, operand);
        move_stack_pointer(path, -1);
        path->slots[path->slot_index] = value;
        return OUTCOME_CONTINUE;
    case ZYDIS_MNEMONIC_POP:
        if (get_register(operand) == ZYDIS_REGISTER_RBP)
            return OUTCOME_DONE;
        value = get_slot(path, 0);
        move_stack_pointer(path, 1);
        set_value(path, operand, value);
        return OUTCOME_CONTINUE;
    default:
        return analysis->instruction.meta.branch_type ? execute_jump(analysis)
                                                      : execute_operation(analysis);
    }
}

struct v8_frame_rule v8_frame_rule_infer(struct runtime_target *target, run_address pc,
                                         bool is_builtin)
{
    static const unwind_register DWARF_NUMBERS[REGISTER_COUNT] = {0, 2, 1,  3,  7,  6,  4,  5,
                                                                  8, 9, 10, 11, 12, 13, 14, 15};
    struct analysis analysis = {target, is_builtin, .decoder = create_decoder(), .path.pc = pc};
    struct path *path = &analysis.path;
    if (!decode_instruction(&analysis))
        return (struct v8_frame_rule){.kind = V8_RULE_UNREADABLE};
    forget_stack(path);
    for (int i = 0; i < REGISTER_COUNT; i++)
        path->registers[i] =
            (struct v8_frame_rule){V8_RULE_REGISTER, .return_register = DWARF_NUMBERS[i]};
    for (int i = 0; path->slot_index + i < SLOT_COUNT; i++)
        path->slots[path->slot_index + i] =
            (struct v8_frame_rule){V8_RULE_STACK, .stack_offset = i * SLOT_SIZE};

    analysis.remaining_step_count = is_builtin ? BUILTIN_STEP_COUNT_MAX : COMPILED_STEP_COUNT_MAX;
    while (analysis.remaining_step_count--) {
        enum outcome outcome =
            decode_instruction(&analysis) ? execute_instruction(&analysis) : OUTCOME_DEAD_END;
        while (outcome == OUTCOME_DEAD_END && analysis.alternative_count) {
            analysis.alternative_count--;
            *path =
                analysis.alternatives[--analysis.alternative_end % countof(analysis.alternatives)];
            outcome = follow_jump(&analysis, path->pc);
        }
        if (outcome != OUTCOME_CONTINUE)
            break;
    }
    return analysis.result;
}

uint16_t v8_frame_rule_find_prologue_end(struct bytes code, bool is_baseline)
{
    enum { PUSH_RBP = 0x55 };
    ZydisDecoder decoder = create_decoder();
    ZydisDecodedInstruction instruction;
    for (size_t offset = 0; offset < code.size; offset += instruction.length) {
        if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data + offset,
                                                      code.size - offset, &instruction)))
            break;
        if (is_baseline ? instruction.mnemonic == ZYDIS_MNEMONIC_CALL
                        : code.data[offset] == PUSH_RBP)
            return offset + instruction.length;
    }
    return 0;
}

#else // The runtime is not created on other machines.

struct v8_frame_rule v8_frame_rule_infer(struct runtime_target *, run_address, bool)
{
    return (struct v8_frame_rule){};
}

uint16_t v8_frame_rule_find_prologue_end(struct bytes, bool)
{
    return 0;
}

#endif
