// Decodes by instruction class, without a library, so that every build can unwind aarch64 code.
#include "symbols/disassembly/stack_effect.h"

static constexpr uint8_t SP = 31; // In most operands this number is the zero register instead.

static uint32_t get_bits(uint32_t word, int shift, int count)
{
    return word >> shift & ((1U << count) - 1);
}

static int32_t get_signed_bits(uint32_t word, int shift, int count)
{
    return (int32_t)(word << (32 - shift - count)) >> (32 - count);
}

static void clobber_register(struct stack_effect *effect, uint8_t number)
{
    effect->clobbered |= number == SP ? 0 : 1U << number;
}

static void decode_memory_access(uint32_t word, struct stack_effect *effect)
{
    bool is_pair = get_bits(word, 27, 3) == 5, is_single = get_bits(word, 27, 3) == 7;
    bool is_vector = get_bits(word, 26, 1), is_load = get_bits(word, 22, 1);
    bool is_64_bit = !is_vector && word >> 30 == (is_pair ? 2 : 3);
    uint8_t base = get_bits(word, 5, 5);
    uint8_t operands[] = {get_bits(word, 0, 5), is_pair ? get_bits(word, 10, 5) : SP};
    int32_t offset;
    unsigned mode = 0; // 1 is post-indexed, 3 is pre-indexed, and the others have no writeback.
    if (is_pair) {
        offset = get_signed_bits(word, 15, 7) * (4 << (word >> (is_vector ? 30 : 31)));
        mode = get_bits(word, 23, 2);
    } else if (is_single && get_bits(word, 24, 1)) {
        offset = (int32_t)get_bits(word, 10, 12) * 8;
    } else if (is_single && !get_bits(word, 21, 1)) {
        offset = get_signed_bits(word, 12, 9);
        mode = get_bits(word, 10, 2);
    } else { // Atomic, literal, register-indexed and structure accesses.
        if (!is_vector)
            clobber_register(effect, operands[0]);
        else if ((word & 0xbe800000) == 0x0c800000) // A post-indexed structure.
            effect->clobbered |= 1U << base;
        return;
    }

    bool is_extending_load = is_single && get_bits(word, 23, 1);
    for (int i = 0; i < 2 && !is_vector; i++) {
        if (is_64_bit && !is_extending_load && operands[i] != SP && operands[0] != base)
            stack_effect_add_transfer(
                effect,
                (struct stack_transfer){is_load ? STACK_TRANSFER_LOAD : STACK_TRANSFER_STORE,
                                        operands[i], base, (mode == 1 ? 0 : offset) + 8 * i});
        else if (is_load || is_extending_load)
            clobber_register(effect, operands[i]);
    }
    if (mode % 2 == 1)
        stack_effect_add_transfer(
            effect, (struct stack_transfer){STACK_TRANSFER_ADDRESS, base, base, offset});
}

static void decode_data_processing(uint32_t word, struct stack_effect *effect)
{
    uint8_t destination = get_bits(word, 0, 5);
    if ((word & 0xbf800000) == 0x91000000) { // add or sub, 64-bit immediate
        int32_t size = (int32_t)get_bits(word, 10, 12) << (get_bits(word, 22, 1) * 12);
        stack_effect_add_transfer(effect,
                                  (struct stack_transfer){STACK_TRANSFER_ADDRESS, destination,
                                                          get_bits(word, 5, 5),
                                                          get_bits(word, 30, 1) ? -size : size});
        return;
    }
    bool may_write_sp =
        (word & 0x3f000000) == 0x11000000 || // add or sub, immediate
        (word & 0x3fe00000) == 0x0b200000 || // add or sub, extended register
        (word & 0xffa0f800) == 0x04205000 || // addvl, addpl
        ((word & 0x1f800000) == 0x12000000 && get_bits(word, 29, 2) != 3); // logical
    // Vector instructions write vector registers, and conversions are not used for frames.
    if (may_write_sp)
        effect->clobbered = 1U << destination;
    else if (get_bits(word, 25, 3) != 7)
        clobber_register(effect, destination);
}

static void decode_control_flow(uint32_t word, uint32_t next_word, struct stack_effect *effect)
{
    enum : uint32_t { BR_X17 = 0xd61f0220, MOV_X8_SYS_EXIT = 0xd2800ba8, SVC = 0xd4000001 };
    if ((word & 0x7c000000) == 0x14000000) { // b, bl
        effect->flow = word >> 31 ? STACK_FLOW_CALL : STACK_FLOW_JUMP;
        effect->displacement = 4 * (int64_t)get_signed_bits(word, 0, 26);
    } else if (word >> 24 == 0x54 || (word & 0x7c000000) == 0x34000000) { // b.cond, cbz, tbz
        effect->flow = STACK_FLOW_BRANCH;
        effect->displacement =
            4 * (int64_t)get_signed_bits(word, 5, get_bits(word, 25, 1) ? 14 : 19);
    } else if (word == 0xd65f03c0 || (word & ~0x400U) == 0xd65f0bff) { // ret, retaa, retab
        effect->flow = STACK_FLOW_RETURN;
    } else if ((word & 0xfeff0000) == 0xd63f0000) { // blr
        effect->flow = STACK_FLOW_INDIRECT_CALL;
    } else if (word >> 25 == 0x6b) { // br. PLT stubs use x17.
        effect->flow = word == BR_X17 ? STACK_FLOW_TAIL_CALL : STACK_FLOW_INDIRECT_JUMP;
    } else if (word >> 21 == 0x6a1 || (word == MOV_X8_SYS_EXIT && next_word == SVC)) { // brk
        effect->flow = STACK_FLOW_TRAP;
    } else if (word == 0xd503201f) { // nop
        effect->flow = STACK_FLOW_PADDING;
    } else if (!(word >> 16)) { // udf
        effect->flow = STACK_FLOW_INVALID;
    }
}

struct stack_effect stack_effect_decode_aarch64(struct bytes code)
{
    uint32_t word = bytes_u32(&code);
    struct stack_effect effect = {.flow = STACK_FLOW_NEXT, .size = sizeof word};
    decode_control_flow(word, bytes_u32(&code), &effect);
    if (effect.flow == STACK_FLOW_NEXT && (word & 0x0a000000) == 0x08000000)
        decode_memory_access(word, &effect);
    else if (effect.flow == STACK_FLOW_NEXT)
        decode_data_processing(word, &effect);
    return effect;
}
