// Synthetic programs and stacks, for both architectures on either host.
#include "base/alloc.h"
#include "sampler/unwind/abi.h"
#include "sampler/unwind/unwind.h"
#include "tests/support/maps_fixture.h"
#include "tests/support/synthetic_program.h"
#include "tests/support/unit.h"

#include <dwarf.h>

// Stacks are written with each function's letter, "j" for JIT code and "!" if they are incomplete.
enum function {
    LEAF,
    PLAIN,
    FRAMED,
    NO_TABLE,
    EXPRESSION,
    SIGNAL,
    LOOPING,
    BASED,
    SAVED_COPY,
    ROOT,
    ENTRY,
    FUNCTIONS
};
static const char letters[] = "LPFBOSZXTRE";

enum { STACK_WORDS = 80, BODY = 0x20, X86_BX = 3, ARM_LR = 30 };
#define STACK 0x7ffd00000000
#define JIT 0x7e0000000000

static const struct synthetic_function x86_functions[FUNCTIONS] = {
    [LEAF] = {.table = BYTES(DW_CFA_nop)},
    [PLAIN] = {.table =
                   BYTES(DW_CFA_def_cfa_offset, 24, DW_CFA_offset | 6, 16, DW_CFA_offset | 3, 24),
               .code = BYTES([BODY - 5] = 0xe8, 0xe0, 0x01, 0, 0)}, // It calls NO_TABLE.
    [FRAMED] = {.table = BYTES(DW_CFA_def_cfa, 6, 16, DW_CFA_offset | 6, 16),
                // It reserves 8 bytes, and calls PLAIN.
                .code = BYTES(0x55, 0x48, 0x89, 0xe5, 0x48, 0x83, 0xec, 8, [BODY - 5] = 0xe8, 0xe0,
                              0xfe, 0xff, 0xff)},
    // A PLT stub's rule: one more word from the eleventh byte on.
    [EXPRESSION] = {.table = BYTES(DW_CFA_def_cfa_expression, 11, DW_OP_breg7, 8, DW_OP_breg16, 0,
                                   DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge, DW_OP_lit3,
                                   DW_OP_shl, DW_OP_plus)},
    [LOOPING] = {.table = BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff)},
    [BASED] = {.table = BYTES(DW_CFA_def_cfa, X86_BX, 8)},
    [SAVED_COPY] = {.table = BYTES(DW_CFA_def_cfa_expression, 5, DW_OP_breg7, 0x78, DW_OP_deref,
                                   DW_OP_plus_uconst, 8)},
    [ROOT] = {.table = BYTES(DW_CFA_undefined, 16)},
};

// Offsets in NO_TABLE from BODY, on aarch64.
enum { PLT_STUB = 0x10, FRAME_CODE = 0x20, DYNAMIC_FRAME_CODE = 0x50, NORETURN_CODE = 0x60 };

#define A64(word) (word) & 0xff, (word) >> 8 & 0xff, (word) >> 16 & 0xff, (word) >> 24
#define A64_BLR A64(0xd63f0000)
#define A64_RET A64(0xd65f03c0)

static const struct synthetic_function arm_functions[FUNCTIONS] = {
    [LEAF] = {.table = BYTES(DW_CFA_nop)},
    [PLAIN] = {.table = BYTES(DW_CFA_def_cfa_offset, 16, DW_CFA_offset | ARM_LR, 16),
               .code = BYTES([BODY - 4] = A64_BLR)},
    [NO_TABLE] = {.code =
                      BYTES([BODY + PLT_STUB] = A64(0x90000010),   // adrp x16, 0
                            A64(0xf9400211),                       // ldr x17, [x16]
                            A64(0x91000210),                       // add x16, x16, #0
                            A64(0xd61f0220),                       // br x17
                            [BODY + FRAME_CODE] = A64(0xa9bf7bfd), // stp x29, x30, [sp, #-16]!
                            A64(0x910003fd),                       // mov x29, sp
                            A64(0xd10043ff),                       // sub sp, sp, #16
                            A64_BLR,                               // blr x0
                            A64(0xb4000040), // cbz x0, past the next instruction
                            A64(0x17fffffe), // b to the blr
                            A64(0x910043ff), // add sp, sp, #16
                            A64(0xa8c17bfd), // ldp x29, x30, [sp], #16
                            A64_RET,         // ret
                            [BODY + DYNAMIC_FRAME_CODE] = A64(0x8b2063ff), // add sp, sp, x0
                            A64_RET,                                       // ret
                            [BODY + NORETURN_CODE] = A64_BLR, // blr x0, and then another function:
                            A64(0xa9bf7bfd),                  // stp x29, x30, [sp, #-16]!
                            A64(0xa8c17bfd),                  // ldp x29, x30, [sp], #16
                            A64_RET)},
    [FRAMED] = {.table = BYTES(DW_CFA_AARCH64_negate_ra_state, DW_CFA_def_cfa_offset, 32,
                               DW_CFA_offset | 29, 32, DW_CFA_offset | ARM_LR, 24),
                .code = BYTES([BODY - 4] = 0x39, 0, 0, 0x94)}, // It calls NO_TABLE.
    [EXPRESSION] = {.table = BYTES(DW_CFA_def_cfa_expression, 4, DW_OP_breg31, 0, DW_OP_lit16,
                                   DW_OP_plus, DW_CFA_offset | ARM_LR, 8)},
    [SIGNAL] = {.code = BYTES([BODY] = 0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4)},
    [ROOT] = {.table = BYTES(DW_CFA_undefined, ARM_LR), .code = BYTES([BODY - 4] = A64_BLR)},
};

struct unwind_fixture {
    struct maps_fixture *maps_fixture;
    struct unwinder *unwinder;
    struct synthetic_program program;
    run_address base;
    const struct unwind_abi *abi;
    struct unwind_input input;
    uint64_t registers[64];
    uint64_t stack[STACK_WORDS];
    uint64_t chain[8];
    size_t capacity;
    char text[STACK_WORDS + 1];
    struct unwound_frame frames[STACK_WORDS]; // These two are from the last unwind_to_text.
    struct unwind_result result;
};

static int set_up(void **state, enum machine machine, const struct synthetic_function *functions)
{
    struct unwind_fixture *fixture = *state = ALLOC(struct unwind_fixture);
    fixture->maps_fixture = maps_fixture_create(0);
    fixture->unwinder = unwinder_create(MIB);
    synthetic_program_init(&fixture->program, machine, functions, FUNCTIONS);
    fixture->base = 0x5500000000;
    maps_fixture_add_file(fixture->maps_fixture, fixture->program.path, fixture->base,
                          PROGRAM_SIZE);
    maps_fixture_add_jit(fixture->maps_fixture, JIT, PROGRAM_SIZE);
    fixture->abi = abi_find(machine, false);
    fixture->capacity = STACK_WORDS - 1;
    fixture->input = (struct unwind_input){.maps = fixture->maps_fixture->maps,
                                           .machine = machine,
                                           .register_mask = UINT64_MAX,
                                           .registers = fixture->registers,
                                           .chain = fixture->chain};
    return 0;
}

static int set_up_x86(void **state)
{
    return set_up(state, MACHINE_X86_64, x86_functions);
}

static int set_up_arm(void **state)
{
    return set_up(state, MACHINE_AARCH64, arm_functions);
}

static int tear_down(void **state)
{
    struct unwind_fixture *fixture = *state;
    unwinder_destroy(fixture->unwinder);
    maps_fixture_destroy(fixture->maps_fixture);
    synthetic_program_deinit(&fixture->program);
    free(fixture);
    return 0;
}

static void set_register(struct unwind_fixture *fixture, unwind_register index, uint64_t value)
{
    fixture->registers[fixture->abi->perf_number[index]] = value;
}

static const char *unwind_to_text(struct unwind_fixture *fixture, run_address pc, run_address fp)
{
    set_register(fixture, fixture->abi->pc, pc);
    set_register(fixture, fixture->abi->sp, STACK);
    set_register(fixture, fixture->abi->fp, fp);
    fixture->result =
        unwind_stack(fixture->unwinder, &fixture->input, fixture->frames, fixture->capacity);
    size_t depth = fixture->result.depth;
    assert_in_range(depth, 0, fixture->capacity);
    for (size_t i = 0; i < depth; i++) {
        struct frame frame = fixture->frames[i].frame;
        size_t function = (frame.offset - PROGRAM_TEXT) / PROGRAM_FUNCTION_SIZE;
        if (!frame.object)
            fixture->text[i] = '?';
        else
            fixture->text[i] = function < FUNCTIONS ? letters[function] : 'j';
    }
    if (fixture->result.stop != UNWIND_STOP_ROOT &&
        fixture->result.stop != UNWIND_STOP_NO_USER_STACK)
        fixture->text[depth++] = '!';
    fixture->text[depth] = '\0';
    return fixture->text;
}

static run_address get_address(const struct unwind_fixture *fixture, enum function function)
{
    return fixture->base + PROGRAM_TEXT + function * PROGRAM_FUNCTION_SIZE + BODY;
}

#define IN(function) get_address(fixture, function)
#define SLOT(index) (STACK + 8 * (index))
#define FILL(array, ...)                                                                           \
    (memcpy(array, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__})),                  \
     sizeof((uint64_t[]){__VA_ARGS__}))
#define SET_STACK(...)                                                                             \
    (fixture->input.stack = bytes_of(fixture->stack, FILL(fixture->stack, __VA_ARGS__)))
#define SET_CHAIN(...) (fixture->input.chain_depth = FILL(fixture->chain, __VA_ARGS__) / 8)
#define assert_stack_pointers(...)                                                                 \
    do {                                                                                           \
        const run_address expected_[] = {__VA_ARGS__};                                             \
        assert_int_equal(fixture->result.depth, countof(expected_));                               \
        for (size_t i_ = 0; i_ < countof(expected_); i_++)                                         \
            assert_int_equal(fixture->frames[i_].stack_pointer, expected_[i_]);                    \
    } while (0)
#define FIXTURE_TEST(name)                                                                         \
    static void name##_in(struct unwind_fixture *fixture);                                         \
    static void name(void **state)                                                                 \
    {                                                                                              \
        name##_in(*state);                                                                         \
    }                                                                                              \
    static void name##_in(struct unwind_fixture *fixture)

FIXTURE_TEST(tables_lead_to_the_root)
{
    SET_STACK(IN(PLAIN), 0, SLOT(5), IN(FRAMED), 0, 0, IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 1), "LPFR");
    assert_stack_pointers(SLOT(0), SLOT(1), SLOT(4), SLOT(7));
    fixture->capacity = 4;
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 1), "LPFR");
    fixture->capacity = 3;
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 1), "LPF!");
    assert_int_equal(fixture->result.stop, UNWIND_STOP_CAPACITY);
}

FIXTURE_TEST(a_stack_that_ends_early_is_marked)
{
    SET_STACK(IN(PLAIN), 0, 0);
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 1), "LP!");
    assert_int_equal(fixture->result.stop, UNWIND_STOP_NO_CALLER);
    SET_STACK(1234);
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 1), "L!");
    assert_int_equal(fixture->result.stop, UNWIND_STOP_UNMAPPED_ADDRESS);
    assert_string_equal(unwind_to_text(fixture, 1234, 1), "?!");
    fixture->input.registers = nullptr;
    assert_string_equal(unwind_to_text(fixture, 0, 0), "");
    assert_int_equal(fixture->result.stop, UNWIND_STOP_NO_USER_STACK);
}

FIXTURE_TEST(an_entry_point_without_a_table_is_a_root)
{
    SET_STACK(IN(ENTRY), 0);
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 0), "LE");
    SET_STACK(IN(NO_TABLE), 0);
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 0), "LB!");
}

FIXTURE_TEST(word_below_the_stack_pointer_is_recovered_from_its_saved_copy)
{
    SET_STACK(SLOT(1), IN(ROOT), SLOT(3), IN(PLAIN), 0, 0, IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(SAVED_COPY), 1), "TPR");
    assert_stack_pointers(SLOT(0), SLOT(4), SLOT(7));
}

FIXTURE_TEST(the_base_register_is_restored)
{
    SET_STACK(SLOT(4), 0, IN(BASED), 0, IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(PLAIN), 1), "PXR");
}

FIXTURE_TEST(missing_register_truncates_only_where_it_is_needed)
{
    SET_STACK(IN(PLAIN), 0, SLOT(4), IN(FRAMED), 0, IN(ROOT));
    uint64_t sp_and_pc[] = {STACK, IN(LEAF)};
    fixture->input.registers = sp_and_pc;
    fixture->input.register_mask = 3 << 7;
    assert_string_equal(unwind_to_text(fixture, 0, 0), "LPFR");
    sp_and_pc[1] = IN(FRAMED);
    assert_string_equal(unwind_to_text(fixture, 0, 0), "F!");
    SET_STACK(IN(PLAIN), SLOT(3), IN(FRAMED), 0, IN(ROOT)); // Recovered from the prologue.
    assert_string_equal(unwind_to_text(fixture, 0, 0), "FFR");
}

FIXTURE_TEST(libunwind_applies_expressions_and_loops_end)
{
    if (fixture->abi->machine != MACHINE_NATIVE)
        skip();
    SET_STACK(IN(ROOT), IN(FRAMED), 0, IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(EXPRESSION), SLOT(2)), "OR");
    assert_string_equal(unwind_to_text(fixture, IN(EXPRESSION) + 11, SLOT(2)), "OFR");
    assert_stack_pointers(SLOT(0), SLOT(2), SLOT(4));
    assert_string_equal(unwind_to_text(fixture, IN(LOOPING), SLOT(2)), "Z!");
}

FIXTURE_TEST(stacks_pass_between_jit_and_native_code)
{
    SET_STACK(JIT + 9, SLOT(3), JIT + 99, 0, IN(PLAIN), 0, SLOT(8), JIT + 9, 0, IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), SLOT(1)), "LjjPjR");
    assert_stack_pointers(SLOT(0), SLOT(1), SLOT(3), SLOT(5), SLOT(8), SLOT(10));
    assert_string_equal(unwind_to_text(fixture, JIT, 0), "j!");
    SET_STACK(SLOT(0), JIT + 9);
    assert_string_equal(unwind_to_text(fixture, JIT, SLOT(0)), "jj!");
}

FIXTURE_TEST(code_without_a_table_gets_no_guessed_caller)
{
    SET_STACK(IN(PLAIN), 0, SLOT(4), IN(FRAMED), 0, IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(NO_TABLE), SLOT(2)), "BPFR");
    // It has pushed something, and the frame pointer is still that of its caller.
    SET_STACK(7, IN(PLAIN), 0, SLOT(5), IN(FRAMED), 0, IN(ROOT));
    SET_CHAIN(IN(NO_TABLE), IN(FRAMED), IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(NO_TABLE), SLOT(3)), "B!");
}

FIXTURE_TEST(the_kernels_chain_continues_where_it_agrees)
{
    SET_STACK(IN(FRAMED), SLOT(1000), IN(FRAMED));
    SET_CHAIN(IN(LEAF), IN(FRAMED), IN(FRAMED), IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), SLOT(1)), "LFFFR");
    assert_stack_pointers(SLOT(0), SLOT(1), SLOT(3), 0, 0);
    SET_CHAIN(IN(LEAF), IN(FRAMED), IN(PLAIN), IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), SLOT(1)), "LFFP!");
    fixture->input.trust_chain = true;
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), SLOT(1)), "LFFPR");
    // The leaf has put something else in the frame pointer, so the kernel followed nothing real.
    SET_STACK(0, SLOT(1000), IN(FRAMED));
    assert_string_equal(unwind_to_text(fixture, IN(PLAIN), 1), "PF!");
}

FIXTURE_TEST(chain_is_used_without_registers)
{
    fixture->input.registers = nullptr;
    SET_CHAIN(IN(LEAF), IN(PLAIN), IN(ROOT), IN(PLAIN));
    assert_string_equal(unwind_to_text(fixture, 0, 0), "LPR");
    SET_CHAIN(IN(LEAF), IN(PLAIN), 1234);
    assert_string_equal(unwind_to_text(fixture, 0, 0), "LP!");
}

FIXTURE_TEST(a_replaced_mapping_gets_new_rules)
{
    fixture->base = JIT;
    SET_STACK(IN(ROOT));
    assert_int_equal(unwind_to_text(fixture, IN(LEAF), 1)[1], '!');
    maps_fixture_add_file(fixture->maps_fixture, fixture->program.path, JIT, PROGRAM_SIZE);
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 1), "LR");
}

FIXTURE_TEST(loaded_tables_survive_file_truncation)
{
    SET_STACK(IN(PLAIN), 0, 0, IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(ROOT), 1), "R");
    assert_int_equal(ftruncate(fixture->program.descriptor, 0), 0);
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 1), "LPR");
    assert_string_equal(unwind_to_text(fixture, IN(NO_TABLE), 1), "B!");
}

FIXTURE_TEST(a_file_that_cannot_be_read_gets_no_guessed_caller)
{
    SET_STACK(IN(PLAIN), 0, IN(ROOT));
    SET_CHAIN(IN(LEAF), IN(ROOT));
    assert_int_equal(ftruncate(fixture->program.descriptor, 0), 0);
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), SLOT(1)), "L!");
    fixture->input.trust_chain = true;
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), SLOT(1)), "LR");
}

FIXTURE_TEST(pages_continue_the_stack_copy)
{
    struct unwind_stack_usage usage;
    fixture->input.usage = &usage;
    SET_STACK(IN(PLAIN), 0, 0, IN(PLAIN), 0, 0, IN(ROOT));
    struct bytes complete_stack = fixture->input.stack;
    fixture->input.stack.size = 16;
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 1), "LP!");
    assert_true(usage.is_truncated && !usage.needs_pages);
    fixture->input.pages = (struct unwind_stack_pages){STACK, .bytes = complete_stack};
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 1), "LPPR");
    assert_true(!usage.is_truncated && usage.needs_pages);
    assert_int_equal(usage.root, SLOT(7));
    fixture->input.pages.start = SLOT(1); // They do not contain the stack pointer.
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 1), "LP!");
}

FIXTURE_TEST(a_leaf_returns_to_the_link_register)
{
    SET_STACK(IN(FRAMED), 0, 0, IN(ROOT));
    set_register(fixture, ARM_LR, IN(PLAIN));
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), SLOT(2)), "LPFR");
    set_register(fixture, ARM_LR, IN(LEAF)); // Only the first frame has one.
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), SLOT(2)), "LL!");
    SET_STACK(0, IN(ROOT));
    set_register(fixture, ARM_LR, IN(FRAMED));
    assert_string_equal(unwind_to_text(fixture, IN(NO_TABLE), SLOT(0)), "BFR");
}

FIXTURE_TEST(link_register_corrects_a_chain)
{
    fixture->input.trust_chain = true;
    set_register(fixture, ARM_LR, IN(FRAMED));
    SET_CHAIN(IN(LEAF), IN(FRAMED), IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), SLOT(0)), "LFFR");
}

FIXTURE_TEST(signed_return_addresses_are_stripped)
{
    SET_STACK(SLOT(4), IN(FRAMED) | 0x002a000000000000, 0, 0, 0, IN(ROOT) | 0x0055ab8000000000);
    assert_string_equal(unwind_to_text(fixture, IN(FRAMED), SLOT(0)), "FFR");
}

FIXTURE_TEST(stack_pointer_is_recovered_after_jit_code)
{
    SET_STACK(SLOT(4), IN(FRAMED), 0, 0, 0, IN(PLAIN), 0, 0, IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, JIT, SLOT(0)), "jFPR");
    assert_stack_pointers(SLOT(0), 0, SLOT(8), SLOT(10));
}

FIXTURE_TEST(plt_stub_keeps_the_stack_pointer)
{
    SET_STACK(IN(ROOT), 0);
    set_register(fixture, ARM_LR, IN(PLAIN));
    for (int offset = 0; offset < 16; offset += 4) {
        assert_string_equal(unwind_to_text(fixture, IN(NO_TABLE) + PLT_STUB + offset, 0), "BPR");
        assert_stack_pointers(SLOT(0), SLOT(0), SLOT(2));
    }
}

FIXTURE_TEST(rule_is_inferred_at_each_instruction_of_a_function)
{
    static const size_t frame_words[] = {0, 2, 2, 4, 4, 4, 4, 2, 0};
    for (size_t i = 0; i < countof(frame_words); i++) {
        size_t cfa_index = frame_words[i];
        SET_STACK(0, 0, 0, 0, 0, 0);
        if (cfa_index)
            fixture->stack[cfa_index - 1] = IN(PLAIN);
        fixture->stack[cfa_index] = IN(ROOT);
        set_register(fixture, ARM_LR, cfa_index ? IN(LEAF) : IN(PLAIN));
        assert_string_equal(unwind_to_text(fixture, IN(NO_TABLE) + FRAME_CODE + 4 * i, 0), "BPR");
        assert_stack_pointers(SLOT(0), SLOT(cfa_index), SLOT(cfa_index + 2));
    }
}

FIXTURE_TEST(no_rule_is_inferred_through_a_dynamic_frame_or_a_noreturn_call)
{
    SET_STACK(IN(ROOT), 0);
    set_register(fixture, ARM_LR, IN(PLAIN));
    assert_string_equal(unwind_to_text(fixture, IN(NO_TABLE) + DYNAMIC_FRAME_CODE, 0), "B!");
    assert_string_equal(unwind_to_text(fixture, IN(NO_TABLE) + NORETURN_CODE, 0), "B!");
}

FIXTURE_TEST(assumed_stack_pointer_must_lead_through_a_call_to_the_root)
{
    SET_STACK(0, IN(PLAIN), IN(PLAIN), 0, IN(ROOT), 0);
    assert_string_equal(unwind_to_text(fixture, JIT, SLOT(0)), "jPPR");
    SET_STACK(0, IN(PLAIN), IN(PLAIN), 0, 0, 0); // A zero return address is not evidence enough.
    assert_string_equal(unwind_to_text(fixture, JIT, SLOT(0)), "jP!");
    SET_STACK(0, IN(PLAIN), IN(FRAMED), 0, 0, IN(ROOT), 0, 0); // FRAMED calls another function.
    assert_string_equal(unwind_to_text(fixture, JIT, SLOT(0)), "jP!");
    SET_STACK(0, IN(PLAIN), IN(ROOT) + 4, 0); // It follows no call.
    assert_string_equal(unwind_to_text(fixture, JIT, SLOT(0)), "jP!");
}

FIXTURE_TEST(a_signal_frame_needs_no_table)
{
    enum { X0 = 39 };
    SET_STACK([X0 + ARM_LR] = IN(PLAIN), SLOT(78), IN(LEAF), [78] = IN(ROOT));
    set_register(fixture, ARM_LR, IN(SIGNAL));
    assert_string_equal(unwind_to_text(fixture, IN(LEAF), 0), "LSLPR");
    assert_stack_pointers(SLOT(0), SLOT(0), SLOT(78), SLOT(78), SLOT(80));
}

FIXTURE_TEST(libunwind_applies_expressions)
{
    if (fixture->abi->machine != MACHINE_NATIVE)
        skip();
    SET_STACK(0, IN(PLAIN), IN(ROOT));
    assert_string_equal(unwind_to_text(fixture, IN(EXPRESSION), SLOT(9)), "OPR");
}

static uint64_t random_word(const struct unwind_fixture *fixture, struct random *random)
{
    uint64_t words[] = {IN(random_below(random, FUNCTIONS)), SLOT(random_below(random, 90)),
                        JIT + 1, random_next(random), 0};
    return words[random_below(random, countof(words))];
}

FIXTURE_TEST(any_stack_ends_at_a_root_or_is_marked)
{
    struct random random = {1};
    fixture->input.stack = bytes_of(fixture->stack, sizeof fixture->stack);
    for (int round = 0; round < 2000; round++) {
        for (size_t i = 0; i < STACK_WORDS; i++)
            fixture->stack[i] = random_word(fixture, &random) ?: 1;
        SET_CHAIN(0, random_word(fixture, &random), random_word(fixture, &random));
        set_register(fixture, fixture->abi->extra, random_word(fixture, &random) ?: 1);
        const char *text =
            unwind_to_text(fixture, random_word(fixture, &random), random_word(fixture, &random));
        assert_non_null(strchr("RE!", text[strlen(text) - 1]));
    }
}

#define X86(name) cmocka_unit_test_setup_teardown(name, set_up_x86, tear_down)
#define ARM(name) cmocka_unit_test_setup_teardown(name, set_up_arm, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        X86(tables_lead_to_the_root),
        X86(a_stack_that_ends_early_is_marked),
        X86(an_entry_point_without_a_table_is_a_root),
        X86(word_below_the_stack_pointer_is_recovered_from_its_saved_copy),
        X86(the_base_register_is_restored),
        X86(missing_register_truncates_only_where_it_is_needed),
        X86(libunwind_applies_expressions_and_loops_end),
        X86(stacks_pass_between_jit_and_native_code),
        X86(code_without_a_table_gets_no_guessed_caller),
        X86(the_kernels_chain_continues_where_it_agrees),
        X86(chain_is_used_without_registers),
        X86(pages_continue_the_stack_copy),
        X86(a_replaced_mapping_gets_new_rules),
        X86(loaded_tables_survive_file_truncation),
        X86(a_file_that_cannot_be_read_gets_no_guessed_caller),
        X86(any_stack_ends_at_a_root_or_is_marked),
        ARM(a_leaf_returns_to_the_link_register),
        ARM(link_register_corrects_a_chain),
        ARM(signed_return_addresses_are_stripped),
        ARM(stack_pointer_is_recovered_after_jit_code),
        ARM(plt_stub_keeps_the_stack_pointer),
        ARM(rule_is_inferred_at_each_instruction_of_a_function),
        ARM(no_rule_is_inferred_through_a_dynamic_frame_or_a_noreturn_call),
        ARM(assumed_stack_pointer_must_lead_through_a_call_to_the_root),
        ARM(a_signal_frame_needs_no_table),
        ARM(libunwind_applies_expressions),
        ARM(any_stack_ends_at_a_root_or_is_marked),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
