#include "sampler/runtime/jvm/x86_code.h"

static constexpr size_t NMETHOD_LOOKAHEAD = 12;
static constexpr size_t STUB_LOOKAHEAD = 48; // In instructions.
static constexpr int64_t WORD_SIZE = 8;
static constexpr int64_t RETURN_OFFSET_MAX = (1 << 24) - 1;

#define STARTS_WITH(instruction, prefix)                                                           \
    (memcmp((instruction)->bytes, prefix, sizeof(prefix) - 1) == 0)

struct jvm_instruction jvm_read_instruction(struct jvm_code_reader code, run_address address)
{
    struct jvm_instruction instruction = {};
    struct bytes bytes =
        bytes_of(instruction.bytes,
                 jvm_read_bytes(code.memory, address, instruction.bytes, sizeof instruction.bytes));
    if (bytes.size)
        instruction.decoded = disassembler_next(code.disassembler, &bytes, address, nullptr);
    return instruction;
}

// HotSpot calls a 32-bit displacement, a register, or a register plus an 8- or 32-bit offset.
bool jvm_follows_call(struct jvm_reader *reader, run_address pc)
{
    uint8_t bytes[6];
    if (jvm_read_bytes(reader, pc - sizeof bytes, bytes, sizeof bytes) != sizeof bytes)
        return false;
    return bytes[1] == 0xe8 || (bytes[4] == 0xff && (bytes[5] & 0xf8) == 0xd0) ||
           (bytes[3] == 0xff && (bytes[4] & 0xf8) == 0x50) ||
           (bytes[0] == 0xff && (bytes[1] & 0xf8) == 0x90);
}

// What the instruction adds to rsp, for the forms that HotSpot uses.
static int64_t get_stack_adjustment(const struct jvm_instruction *instruction)
{
    const uint8_t *bytes = instruction->bytes;
    uint8_t opcode = bytes[bytes[0] == 0x41]; // The prefix selects r8 to r15.
    if ((opcode & 0xf8) == 0x50 || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
        (opcode == 0xff && (bytes[1 + (bytes[0] == 0x41)] & 0x38) == 0x30))
        return -WORD_SIZE;
    if ((opcode & 0xf8) == 0x58 || opcode == 0x8f || opcode == 0x9d)
        return WORD_SIZE;
    if (bytes[0] != 0x48 || (bytes[1] != 0x81 && bytes[1] != 0x83))
        return 0;
    struct bytes operand = bytes_of(bytes + 3, sizeof(int32_t));
    int64_t amount = bytes[1] == 0x83 ? (int8_t)bytes_u8(&operand) : (int32_t)bytes_u32(&operand);
    return bytes[2] == 0xc4 ? amount : bytes[2] == 0xec ? -amount : 0;
}

static bool is_saving_rbp(const struct jvm_instruction *instruction)
{
    return STARTS_WITH(instruction, "\x55") ||             // push %rbp
           STARTS_WITH(instruction, "\x48\x89\x2c\x24") || // mov %rbp,(%rsp)
           STARTS_WITH(instruction, "\x48\x89\x6c\x24") || // mov %rbp,disp8(%rsp)
           STARTS_WITH(instruction, "\x48\x89\xac\x24");   // mov %rbp,disp32(%rsp)
}

static bool is_setting_rbp(const struct jvm_instruction *instruction)
{
    return STARTS_WITH(instruction, "\x48\x8b\xec") || STARTS_WITH(instruction, "\x48\x89\xe5");
}

// A mov or lea into rsp, or its alignment.
static bool is_replacing_rsp(const struct jvm_instruction *instruction)
{
    const uint8_t *bytes = instruction->bytes;
    return (bytes[0] & 0xfc) == 0x48 &&
           (((bytes[1] == 0x8b || bytes[1] == 0x8d) && (bytes[2] & 0x38) == 0x20) ||
            (bytes[0] == 0x48 && (bytes[1] == 0x83 || bytes[1] == 0x81) && bytes[2] == 0xe4));
}

// An nmethod's indirect jumps are switches, and a stub's are tail calls.
static bool is_leaving_blob(const struct jvm_instruction *instruction, const struct jvm_blob *blob)
{
    if (jvm_is_direct(instruction, INSTRUCTION_FLOW_JUMP))
        return !runtime_range_contains(blob->code, instruction->decoded.target);
    return instruction->decoded.flow == INSTRUCTION_FLOW_RETURN ||
           (instruction->decoded.flow == INSTRUCTION_FLOW_JUMP && !blob->is_nmethod);
}

static struct jvm_frame_rule make_rule(int64_t return_offset, bool is_rbp_saved)
{
    if (return_offset < is_rbp_saved * WORD_SIZE || return_offset > RETURN_OFFSET_MAX)
        return (struct jvm_frame_rule){};
    return (struct jvm_frame_rule){return_offset,
                                   is_rbp_saved ? JVM_FRAME_POINTER_SAVED : JVM_FRAME_POINTER_LIVE};
}

// Follows the code to a point where the frame is known. The stack depth at an instruction is the
// same on every path, so conditional branches need not be taken.
struct jvm_frame_rule jvm_infer_frame_rule(struct jvm_code_reader code, const struct jvm_blob *blob,
                                           run_address pc)
{
    int64_t adjustment = 0;
    int64_t pushed_size = 0; // Of the temporaries that the code goes on to pop.
    bool saves_rbp = false, restores_rbp = false;
    for (size_t i = 0; i < (blob->is_nmethod ? NMETHOD_LOOKAHEAD : STUB_LOOKAHEAD); i++) {
        if (i && pc == blob->frame_complete && blob->frame_size)
            return make_rule(adjustment + blob->frame_size - WORD_SIZE, !saves_rbp);
        struct jvm_instruction instruction = jvm_read_instruction(code, pc);
        if (is_leaving_blob(&instruction, blob))
            return make_rule(adjustment, restores_rbp && !saves_rbp);
        if (!blob->is_nmethod && is_setting_rbp(&instruction))
            return make_rule(adjustment + WORD_SIZE, !saves_rbp);
        if (STARTS_WITH(&instruction, "\xc9") && !saves_rbp) // leave
            return (struct jvm_frame_rule){.state = JVM_FRAME_POINTER_VALID};
        // Some calls do not return. That of the entry barrier, in a prologue, does.
        if (!instruction.decoded.size ||
            (instruction.decoded.flow == INSTRUCTION_FLOW_CALL && pc >= blob->frame_complete) ||
            is_replacing_rsp(&instruction) || STARTS_WITH(&instruction, "\xf4")) // hlt
            break;
        int64_t change = get_stack_adjustment(&instruction);
        saves_rbp |= is_saving_rbp(&instruction);
        restores_rbp |= STARTS_WITH(&instruction, "\x5d"); // pop %rbp
        adjustment += change;
        if (change == WORD_SIZE && adjustment == pushed_size + change && !restores_rbp)
            pushed_size += change;
        pc = jvm_is_direct(&instruction, INSTRUCTION_FLOW_JUMP) ? instruction.decoded.target
                                                                : pc + instruction.decoded.size;
    }
    return blob->is_nmethod && pushed_size
               ? make_rule(pushed_size + blob->frame_size - WORD_SIZE, true)
               : (struct jvm_frame_rule){};
}
