#include "base/text.h"
#include "tests/support/decoding.h"
#include "tests/support/unit.h"

struct example {
    const char *hex, *text;
    enum instruction_flow flow;
    enum instruction_reference reference;
    elf_address target;
};

static void check(enum machine machine, enum disassembler_syntax syntax,
                  const struct example *examples, size_t count)
{
    for (const struct example *example = examples; example < examples + count; example++) {
        struct decoded decoded = decode_hex(machine, syntax, example->hex);
        assert_string_equal(decoded.text, example->text);
        assert_int_equal(decoded.instruction.flow, example->flow);
        assert_int_equal(decoded.instruction.reference, example->reference);
        assert_int_equal(decoded.instruction.target, example->target);
    }
}

TEST(x86_64_flow_and_targets)
{
    static const struct example examples[] = {
        {"74 1e", "je 1020", INSTRUCTION_FLOW_BRANCH, INSTRUCTION_REFERENCE_CODE, 0x1020},
        {"eb fe", "jmp 1000", INSTRUCTION_FLOW_JUMP, INSTRUCTION_REFERENCE_CODE, 0x1000},
        {"e8 fb ef ff ff", "call 0", INSTRUCTION_FLOW_CALL, INSTRUCTION_REFERENCE_CODE, 0},
        {"ff 15 10 00 00 00", "call *0x10(%rip)", INSTRUCTION_FLOW_CALL, INSTRUCTION_REFERENCE_DATA,
         0x1016},
        {"3e ff e0", "notrack jmp *%rax", .flow = INSTRUCTION_FLOW_JUMP},
        {"c3", "ret", .flow = INSTRUCTION_FLOW_RETURN},
        {"8b 04 25 40 40 40 00", "mov 0x404040,%eax", INSTRUCTION_FLOW_NEXT,
         INSTRUCTION_REFERENCE_DATA, 0x404040},
        {"64 48 8b 04 25 28 00 00 00", .text = "mov %fs:0x28,%rax"},
        {"62 e1 7f c9 6f 06", .text = "vmovdqu8 (%rsi),%zmm16{%k1}{z}"},
        {"62 f1 7c 58 58 00", .text = "vaddps (%rax){1to16},%zmm0,%zmm0"},
        {"9b d9 38", .text = "fstcw (%rax)"},
        {"06", .text = "(bad)"},
        {"e8", .text = "(bad)"},
    };
    check(MACHINE_X86_64, DISASSEMBLER_ATT, examples, countof(examples));
}

TEST(intel_syntax)
{
    static const struct example examples[] = {
        {"48 39 f8", .text = "cmp rax,rdi"},
        {"0f b6 44 98 fc", .text = "movzx eax,BYTE PTR [rax+rbx*4-0x4]"},
        {"62 e1 7f c9 6f 06", .text = "vmovdqu8 zmm16{k1}{z},ZMMWORD PTR [rsi]"},
    };
    check(MACHINE_X86_64, DISASSEMBLER_INTEL, examples, countof(examples));
}

TEST(i386_is_not_read_as_x86_64)
{
    static const struct example examples[] = {{"40", .text = "inc %eax"},
                                              {"55", .text = "push %ebp"}};
    check(MACHINE_I386, DISASSEMBLER_ATT, examples, countof(examples));
}

TEST(aarch64_flow_and_targets)
{
    static const struct example examples[] = {
        {"41 00 00 54", "b.ne 1008", INSTRUCTION_FLOW_BRANCH, INSTRUCTION_REFERENCE_CODE, 0x1008},
        {"ff ff ff 17", "b ffc", INSTRUCTION_FLOW_JUMP, INSTRUCTION_REFERENCE_CODE, 0xffc},
        {"40 00 18 36", "tbz w0, #3, 1008", INSTRUCTION_FLOW_BRANCH, INSTRUCTION_REFERENCE_CODE,
         0x1008},
        {"04 00 00 94", "bl 1010", INSTRUCTION_FLOW_CALL, INSTRUCTION_REFERENCE_CODE, 0x1010},
        {"20 00 3f d6", "blr x1", .flow = INSTRUCTION_FLOW_CALL},
        {"c0 03 5f d6", "ret", .flow = INSTRUCTION_FLOW_RETURN},
        // adrp x0 comes first in these, and in the last a mov overwrites x0.
        {"00 00 00 b0 01 40 00 91", "add x1, x0, #0x10", INSTRUCTION_FLOW_NEXT,
         INSTRUCTION_REFERENCE_DATA, 0x2010},
        {"00 00 00 b0 01 04 40 f9", "ldr x1, [x0, #8]", INSTRUCTION_FLOW_NEXT,
         INSTRUCTION_REFERENCE_DATA, 0x2008},
        {"00 00 00 b0 e0 03 02 aa 01 04 40 f9", .text = "ldr x1, [x0, #8]"},
        {"3f 23 03 d5", .text = "paciasp"},
        {"ff ff ff ff", .text = ".inst 0xffffffff"},
    };
    check(MACHINE_AARCH64, DISASSEMBLER_ATT, examples, countof(examples));
}

TEST(foreign_code_is_refused_with_a_remedy)
{
    struct error error;
    enum machine foreign = MACHINE_X86_64 + MACHINE_AARCH64 - MACHINE_NATIVE;
    assert_null(disassembler_create(foreign, DISASSEMBLER_ATT, &error));
    assert_non_null(strstr(error.message, "on a machine of its own kind"));
}

TEST(random_bytes_are_all_taken_and_give_clean_text)
{
    static uint8_t noise[200001];
    struct random random = {4};
    for (enum disassembler_syntax syntax = DISASSEMBLER_ATT; syntax <= DISASSEMBLER_INTEL;
         syntax++) {
        for (size_t i = 0; i < sizeof noise; i++)
            noise[i] = random_next(&random);
        struct disassembler *disassembler = disassembler_or_skip(MACHINE_NATIVE, syntax);
        size_t taken = 0;
        for (struct bytes code = bytes_of(noise, sizeof noise); code.size;) {
            struct decoded decoded = decode_next(disassembler, &code, taken);
            assert_true(decoded.text[0] && text_is_clean(decoded.text));
            taken += decoded.instruction.size;
        }
        assert_int_equal(taken, sizeof noise);
        disassembler_destroy(disassembler);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(x86_64_flow_and_targets),
        cmocka_unit_test(intel_syntax),
        cmocka_unit_test(i386_is_not_read_as_x86_64),
        cmocka_unit_test(aarch64_flow_and_targets),
        cmocka_unit_test(foreign_code_is_refused_with_a_remedy),
        cmocka_unit_test(random_bytes_are_all_taken_and_give_clean_text),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
