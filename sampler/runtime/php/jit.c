#include "sampler/runtime/php/jit.h"

#include "sampler/collector/maps/maps.h"
#include "sampler/unwind/code.h"
#include "symbols/disassembly/disassembler.h"

run_address php_jit_find_dispatch(struct runtime_target *target, struct runtime_range execute_ex)
{
    uint8_t copy[256];
    struct bytes code = bytes_of(copy, runtime_target_read_some(target, execute_ex.start, copy,
                                                                MIN(execute_ex.size, sizeof copy)));
    struct error ignored;
    struct disassembler *disassembler =
        target->machine == MACHINE_X86_64
            ? disassembler_create(target->machine, DISASSEMBLER_ATT, &ignored)
            : nullptr;
    run_address address = execute_ex.start, dispatch = 0;
    while (disassembler && code.size && !dispatch) {
        struct instruction instruction = disassembler_next(disassembler, &code, address, nullptr);
        address += instruction.size;
        if (instruction.flow == INSTRUCTION_FLOW_JUMP &&
            instruction.reference == INSTRUCTION_REFERENCE_NONE)
            dispatch = address;
    }
    disassembler_destroy(disassembler);
    return dispatch;
}

static bool follows_indirect_call(const struct unwind_input *input, const struct unwind_abi *abi,
                                  run_address address)
{
    const struct mapping *mapping = maps_find(input->maps, address - 1);
    if (!mapping || mapping->is_jit)
        return false;
    struct unwind_call call =
        code_read_call(maps_get_frame(input->maps, address - 1, input->time), abi);
    return call.is_call && !call.is_direct;
}

// PCRE's code pushes five registers, %rbx first and %rbp last, and then keeps in %rbp the address
// of its arguments. Those are among the first words of its caller's frame.
static bool step_from_pcre(const struct unwind_input *input, struct unwind_cursor *cursor)
{
    constexpr uint64_t PUSHED_BYTES = 40;
    constexpr uint64_t ARGUMENTS_OFFSET_MAX = 48;
    const struct unwind_abi *abi = cursor->abi;
    run_address arguments = cursor->registers[abi->fp];
    for (uint64_t offset = ARGUMENTS_OFFSET_MAX; offset && cursor_has_register(cursor, abi->fp);
         offset -= 8) {
        run_address slot = arguments - offset, address, base, frame_pointer;
        if (!cursor_read_word(cursor, slot, &address) ||
            !follows_indirect_call(input, abi, address) ||
            !cursor_read_word(cursor, slot - 8, &base) ||
            !cursor_read_word(cursor, slot - PUSHED_BYTES, &frame_pointer))
            continue;
        cursor->known = 0;
        cursor_set_register(cursor, abi->extra, base);
        cursor_set_register(cursor, abi->fp, frame_pointer);
        cursor_set_register(cursor, abi->sp, slot + 8);
        cursor_set_register(cursor, abi->pc, address);
        return true;
    }
    return false;
}

// opcache's code is in shared memory. execute_ex jumps to it, and it uses that function's frame.
enum runtime_step php_jit_step(run_address dispatch, const struct unwind_input *input,
                               struct unwind_cursor *cursor)
{
    const struct unwind_abi *abi = cursor->abi;
    const struct mapping *code =
        input->maps ? maps_find(input->maps, cursor->registers[abi->pc]) : nullptr;
    if (!code || !code->is_jit || abi->machine != MACHINE_X86_64)
        return RUNTIME_STEP_UNRECOGNIZED;
    if (!code->is_shared)
        return step_from_pcre(input, cursor) ? RUNTIME_STEP_REPLACED : RUNTIME_STEP_UNRECOGNIZED;
    if (!dispatch)
        return RUNTIME_STEP_UNRECOGNIZED;
    cursor->registers[abi->pc] = dispatch;
    return RUNTIME_STEP_REPLACED;
}
