#include "agg/query/annotate/fusion.h"
#include "tests/support/decoding.h"
#include "tests/support/unit.h"

#include <stdio.h>

#define INTEL(number) ((struct cpu_model){"GenuineIntel", .family = 6, .model = (number)})
#define AMD(number) ((struct cpu_model){"AuthenticAMD", .family = (number), .model = 1})
#define CORE_2 INTEL(0x17)
#define NEHALEM INTEL(0x1a)
#define WESTMERE INTEL(0x2c)
#define SANDY_BRIDGE INTEL(0x2a)
#define SKYLAKE INTEL(0x55)
#define COMET_LAKE INTEL(0xa5)
#define CANNON_LAKE INTEL(0x66)
#define ICE_LAKE INTEL(0x6a)
#define SAPPHIRE_RAPIDS INTEL(0x8f)
#define GOLDMONT_PLUS INTEL(0x7a)
#define K10 AMD(0x10)
#define BULLDOZER AMD(0x15)
#define JAGUAR AMD(0x16)
#define ZEN_2 AMD(0x17)
#define ZEN_3 AMD(0x19)
#define ZEN_5 AMD(0x1a)

#define TEST_REGISTERS "48 85 c0"
#define CMP "48 39 f8"
#define AND "48 21 f8"
#define ADD "48 83 c0 08"
#define SUB "48 29 f8"
#define INC "48 ff c0"
#define DEC "ff c9"
#define OR "48 09 f8"
#define XOR "31 c0"
#define CMP_MEMORY "48 3b 07"
#define CMP_RIP_RELATIVE "48 3b 05 10 00 00 00"

#define ALL "jo jno jb jae je jne jbe ja js jns jp jnp jl jge jle jg "
#define COMPARISONS "jb jae je jne jbe ja jl jge jle jg "
#define EQUAL_AND_SIGNED "je jne jl jge jle jg "
#define NONE ""

static struct decoded decode(const char *hex)
{
    return decode_hex(MACHINE_X86_64, DISASSEMBLER_ATT, hex);
}

// Checks which of the sixteen jumps fuse, in their short and their long form.
static void check(struct cpu_model cpu, const char *first_hex, const char *expected)
{
    static const char *const forms[] = {"7%x 00", "0f 8%x 00 00 00 00"};
    struct instruction first = decode(first_hex).instruction;
    for (size_t form = 0; form < countof(forms); form++) {
        char fused[sizeof ALL] = "", hex[32];
        for (unsigned condition = 0; condition < 16; condition++) {
            snprintf(hex, sizeof hex, forms[form], condition);
            struct decoded jump = decode(hex);
            if (fusion_applies(&cpu, &first, &jump.instruction))
                memccpy(strchr(fused, 0), jump.text, ' ', strlen(jump.text));
        }
        if (strcmp(fused, expected) != 0)
            fail_msg("family %#x model %#x fuses '%s' with '%s', not '%s'", cpu.family, cpu.model,
                     decode(first_hex).text, fused, expected);
    }
}

TEST(intel_from_nehalem_fuses_test_and_cmp)
{
    const struct cpu_model cpus[] = {NEHALEM, WESTMERE, SANDY_BRIDGE,
                                     SKYLAKE, ICE_LAKE, SAPPHIRE_RAPIDS};
    for (size_t i = 0; i < countof(cpus); i++) {
        check(cpus[i], TEST_REGISTERS, ALL);
        check(cpus[i], CMP, COMPARISONS);
        check(cpus[i], OR, NONE);
        check(cpus[i], XOR, NONE);
    }
}

TEST(intel_from_sandy_bridge_fuses_and_add_and_sub)
{
    const struct cpu_model cpus[] = {SANDY_BRIDGE, SKYLAKE, CANNON_LAKE, ICE_LAKE, SAPPHIRE_RAPIDS};
    for (size_t i = 0; i < countof(cpus); i++) {
        check(cpus[i], AND, ALL);
        check(cpus[i], ADD, COMPARISONS);
        check(cpus[i], SUB, COMPARISONS);
    }
    check(WESTMERE, AND, NONE);
    check(WESTMERE, ADD, NONE);
    check(WESTMERE, SUB, NONE);
}

TEST(only_sandy_bridge_to_cannon_lake_fuse_inc_and_dec)
{
    const struct cpu_model cpus[] = {SANDY_BRIDGE, SKYLAKE, COMET_LAKE, CANNON_LAKE};
    for (size_t i = 0; i < countof(cpus); i++) {
        check(cpus[i], INC, EQUAL_AND_SIGNED);
        check(cpus[i], DEC, EQUAL_AND_SIGNED);
    }
    const struct cpu_model others[] = {NEHALEM, ICE_LAKE, SAPPHIRE_RAPIDS};
    for (size_t i = 0; i < countof(others); i++) {
        check(others[i], INC, NONE);
        check(others[i], DEC, NONE);
    }
}

TEST(amd_from_bulldozer_fuses_test_and_cmp)
{
    const struct cpu_model cpus[] = {BULLDOZER, ZEN_2, ZEN_3, ZEN_5};
    for (size_t i = 0; i < countof(cpus); i++) {
        check(cpus[i], TEST_REGISTERS, ALL);
        check(cpus[i], CMP, ALL);
    }
}

TEST(amd_from_zen_3_fuses_arithmetic_and_logic)
{
    static const char *const others[] = {AND, OR, XOR, ADD, SUB, INC, DEC};
    for (size_t i = 0; i < countof(others); i++) {
        check(ZEN_3, others[i], ALL);
        check(ZEN_5, others[i], ALL);
        check(ZEN_2, others[i], NONE);
        check(BULLDOZER, others[i], NONE);
    }
}

TEST(memory_operands_rule_fusion_out_on_intel)
{
    const struct cpu_model cpus[] = {NEHALEM, SKYLAKE, CANNON_LAKE};
    for (size_t i = 0; i < countof(cpus); i++) {
        check(cpus[i], CMP_MEMORY, COMPARISONS);
        check(cpus[i], CMP_RIP_RELATIVE, NONE);
    }
    check(ICE_LAKE, CMP_MEMORY, NONE);
    check(ICE_LAKE, CMP_RIP_RELATIVE, NONE);
    check(ZEN_3, CMP_MEMORY, ALL);
    check(ZEN_3, CMP_RIP_RELATIVE, ALL);
}

TEST(instructions_with_similar_names_do_not_fuse)
{
    static const char *const others[] = {
        "c5 fb 58 c1",    // vaddsd
        "66 0f db c1",    // pand
        "66 0f 38 17 c1", // ptest
        "0f b1 0f",       // cmpxchg
        "a6",             // cmpsb
        "0f c1 c8",       // xadd
        "c4 e2 78 f2 c1", // andn
        "0f 57 c0",       // xorps
        "f0 83 07 01",    // lock addl
        "48 89 f8",       // mov
    };
    for (size_t i = 0; i < countof(others); i++) {
        check(SKYLAKE, others[i], NONE);
        check(ZEN_3, others[i], NONE);
    }
}

TEST(only_jumps_on_flags_fuse)
{
    // jmp, jrcxz, loop, call, cmove, sete
    static const char *const others[] = {"eb 00",          "e3 00",    "e2 00",
                                         "e8 00 00 00 00", "0f 44 c1", "0f 94 c0"};
    struct instruction first = decode(TEST_REGISTERS).instruction;
    for (size_t i = 0; i < countof(others); i++) {
        struct instruction second = decode(others[i]).instruction;
        assert_false(fusion_applies(&ZEN_3, &first, &second));
    }
}

TEST(older_small_and_unknown_cpus_fuse_nothing)
{
    const struct cpu_model cpus[] = {
        CORE_2, GOLDMONT_PLUS, K10, JAGUAR, {.family = 6, .model = 0x55}};
    for (size_t i = 0; i < countof(cpus); i++) {
        check(cpus[i], TEST_REGISTERS, NONE);
        check(cpus[i], CMP, NONE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(intel_from_nehalem_fuses_test_and_cmp),
        cmocka_unit_test(intel_from_sandy_bridge_fuses_and_add_and_sub),
        cmocka_unit_test(only_sandy_bridge_to_cannon_lake_fuse_inc_and_dec),
        cmocka_unit_test(amd_from_bulldozer_fuses_test_and_cmp),
        cmocka_unit_test(amd_from_zen_3_fuses_arithmetic_and_logic),
        cmocka_unit_test(memory_operands_rule_fusion_out_on_intel),
        cmocka_unit_test(instructions_with_similar_names_do_not_fuse),
        cmocka_unit_test(only_jumps_on_flags_fuse),
        cmocka_unit_test(older_small_and_unknown_cpus_fuse_nothing),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
