// YJIT's entry code pushes three registers, and a frame record before them with --yjit-perf. Calls
// between Ruby methods are jumps, and calls of C functions push some more registers. So every word
// below the return address is live, and none of them is another return address of that kind.
// ZJIT calls between methods, and keeps a frame pointer.
#include "sampler/runtime/ruby/jit.h"

#include "sampler/collector/maps/maps.h"

static constexpr size_t FRAME_WORDS_MAX = 24;

void ruby_jit_deinit(struct ruby_jit *jit)
{
    identity_table_deinit(&jit->addresses);
    arrfree(jit->is_return_address);
}

size_t ruby_jit_get_size(const struct ruby_jit *jit)
{
    return identity_table_bytes(&jit->addresses) + arrcap(jit->is_return_address);
}

// Whether `address` is in the interpreter, after `call *%reg` or `call *disp8(%reg)`.
static bool follows_indirect_call(struct ruby_jit *jit, struct runtime_target *target,
                                  run_address address)
{
    if (!runtime_range_contains(target->code, address))
        return false;
    uint32_t id = identity_table_intern(&jit->addresses, address);
    if (id == arrlenu(jit->is_return_address)) {
        uint8_t code[3];
        arrput(jit->is_return_address,
               runtime_target_read(target, address - sizeof code, code, sizeof code) &&
                   ((code[1] == 0xff && (code[2] & 0xf8) == 0xd0) ||
                    (code[0] == 0xff && (code[1] & 0xf8) == 0x50)));
    }
    return jit->is_return_address[id];
}

static bool is_generated_code(const struct unwind_input *input, run_address address)
{
    const struct mapping *mapping = input->maps ? maps_find(input->maps, address) : nullptr;
    return !input->maps || (mapping && mapping->is_jit);
}

// Moves `cursor` to the caller that the frame record at its frame pointer names.
static bool step_by_record(struct unwind_cursor *cursor)
{
    const struct unwind_abi *abi = cursor->abi;
    run_address address = cursor->registers[abi->fp];
    struct unwind_frame_record record;
    if (address < cursor->registers[abi->sp] || !cursor_read_record(cursor, address, &record))
        return false;
    cursor_set_register(cursor, abi->fp, record.caller_fp);
    cursor_set_register(cursor, abi->sp, address + sizeof record);
    cursor_set_register(cursor, abi->pc, record.return_address);
    return true;
}

// Moves `cursor` past all the frame records of generated code.
static bool follow_records(struct ruby_jit *jit, struct runtime_target *target,
                           const struct unwind_input *input, struct unwind_cursor *cursor)
{
    while (step_by_record(cursor)) {
        run_address pc = cursor->registers[cursor->abi->pc];
        if (runtime_range_contains(target->code, pc) || !is_generated_code(input, pc))
            return follows_indirect_call(jit, target, pc);
    }
    return false;
}

bool ruby_jit_step(struct ruby_jit *jit, struct runtime_target *target,
                   const struct unwind_input *input, struct unwind_cursor *cursor)
{
    const struct unwind_abi *abi = cursor->abi;
    if (!is_generated_code(input, cursor->registers[abi->pc]))
        return false;
    if (!cursor_has_register(cursor, abi->sp)) {
        cursor->known = 0;
        return true;
    }
    cursor->known &= UNWIND_REGISTER_BIT(abi->fp) | UNWIND_REGISTER_BIT(abi->sp);
    run_address slot = cursor->registers[abi->sp], word;
    for (size_t i = 0; i < FRAME_WORDS_MAX && cursor_read_word(cursor, slot, &word);
         i++, slot += sizeof word) {
        if (cursor_has_register(cursor, abi->fp) && slot == cursor->registers[abi->fp])
            return follow_records(jit, target, input, cursor);
        if (follows_indirect_call(jit, target, word)) {
            cursor_set_register(cursor, abi->sp, slot + sizeof word);
            cursor_set_register(cursor, abi->pc, word);
            return true;
        }
    }
    return false;
}
