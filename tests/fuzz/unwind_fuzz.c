// The input is a choice of machine, four functions' tables, damage to their file, registers, the
// kernel's chain, and a stack.
#include "base/alloc.h"
#include "sampler/unwind/unwind.h"
#include "tests/support/maps_fixture.h"
#include "tests/support/synthetic_program.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { FUNCTIONS = 4, WORDS = 128, REGISTERS = 33, CHAIN = 4, DAMAGE_MAX = 8 };

#define PROGRAM 0x5500000000
#define JIT 0x7e0000000000
#define STACK 0x7ffd00000000

// Most words are made to point at something, which random bytes would never do.
static uint64_t read_word(struct bytes *input)
{
    uint8_t kind = bytes_u8(input), index = bytes_u8(input);
    switch (kind % 4) {
    case 0:
        return STACK + index * 4;
    case 1:
        return PROGRAM + PROGRAM_TEXT + kind / 4 % (FUNCTIONS + 1) * PROGRAM_FUNCTION_SIZE + index;
    case 2:
        return JIT + index;
    default:
        return bytes_u64(input);
    }
}

static void make_program(struct synthetic_program *program, enum machine machine,
                         struct bytes *input)
{
    struct synthetic_function functions[FUNCTIONS + 1] = {0};
    for (size_t i = 0; i < FUNCTIONS; i++) {
        functions[i].table = bytes_split(input, bytes_u8(input) % 32);
        functions[i].code = bytes_split(input, bytes_u8(input) % 16);
    }
    synthetic_program_init(program, machine, functions, countof(functions));
    for (int count = bytes_u8(input) % DAMAGE_MAX; count > 0; count--) {
        uint8_t byte = bytes_u8(input);
        if (pwrite(program->descriptor, &byte, 1, bytes_u16(input) % PROGRAM_SIZE) != 1)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_of(data, size);
    uint8_t flags = bytes_u8(&input);
    enum machine machine = flags & 1 ? MACHINE_AARCH64 : MACHINE_X86_64;
    struct synthetic_program program;
    make_program(&program, machine, &input);
    struct maps_fixture *maps_fixture = maps_fixture_create(0);
    maps_fixture_add_file(maps_fixture, program.path, PROGRAM, PROGRAM_SIZE);
    maps_fixture_add_jit(maps_fixture, JIT, PROGRAM_SIZE);

    uint64_t words[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        words[i] = read_word(&input);
    struct unwind_input sample = {
        .maps = maps_fixture->maps,
        .machine = machine,
        .register_mask = (1ULL << REGISTERS) - 1,
        .registers = flags & 2 ? nullptr : words,
        .chain = words + REGISTERS,
        .chain_depth = CHAIN,
        .trust_chain = flags & 4,
        .stack = bytes_of(words + REGISTERS + CHAIN, 8 * (WORDS - REGISTERS - CHAIN)),
    };
    struct unwinder *unwinder = unwinder_create(1);
    struct unwound_frame frames[32];
    if (unwind_stack(unwinder, &sample, frames, countof(frames)).depth > countof(frames))
        abort();
    unwinder_destroy(unwinder);
    maps_fixture_destroy(maps_fixture);
    synthetic_program_deinit(&program);
    return 0;
}
