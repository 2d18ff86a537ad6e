#include "agg/query/annotate/fusion.h"

enum core {
    CORE_OTHER,
    CORE_NEHALEM,
    CORE_SANDY_BRIDGE,
    CORE_ICE_LAKE,
    CORE_BULLDOZER,
    CORE_ZEN_3
};

enum {
    EQUAL_OR_SIGNED = INSTRUCTION_CONDITION_EQUAL | INSTRUCTION_CONDITION_SIGNED,
    COMPARISONS = EQUAL_OR_SIGNED | INSTRUCTION_CONDITION_UNSIGNED,
    ALL = COMPARISONS | INSTRUCTION_CONDITION_OTHER,
};

static const struct {
    enum instruction_memory memory_limit; // The hardest kind of operand that still fuses.
    uint8_t jumps[INSTRUCTION_SETTER_COUNT];
} rules[] = {
    // clang-format off
    //                                              test cmp          and  add, sub     inc, dec         or, xor
    [CORE_NEHALEM]      = {INSTRUCTION_MEMORY_PLAIN,        {0, ALL, COMPARISONS, 0,   0,           0,               0}},
    [CORE_SANDY_BRIDGE] = {INSTRUCTION_MEMORY_PLAIN,        {0, ALL, COMPARISONS, ALL, COMPARISONS, EQUAL_OR_SIGNED, 0}},
    [CORE_ICE_LAKE]     = {INSTRUCTION_MEMORY_NONE,         {0, ALL, COMPARISONS, ALL, COMPARISONS, 0,               0}},
    [CORE_BULLDOZER]    = {INSTRUCTION_MEMORY_RIP_RELATIVE, {0, ALL, ALL,         0,   0,           0,               0}},
    [CORE_ZEN_3]        = {INSTRUCTION_MEMORY_RIP_RELATIVE, {0, ALL, ALL,         ALL, ALL,         ALL,             ALL}},
    // clang-format on
};

// Intel's model numbers are in no order, so the older ones are listed and the rest are newer.
static enum core intel_core(const struct cpu_model *cpu)
{
    static const uint8_t nehalem[] = {0x1a, 0x1e, 0x1f, 0x25, 0x2c, 0x2e, 0x2f};
    static const uint8_t sandy_bridge_to_cannon_lake[] = {
        0x2a, 0x2d, 0x3a, 0x3c, 0x3d, 0x3e, 0x3f, 0x45, 0x46, 0x47,
        0x4e, 0x4f, 0x55, 0x56, 0x5e, 0x66, 0x8e, 0x9e, 0xa5, 0xa6,
    };
    static const uint8_t late_atom_and_phi[] = {0x6e, 0x75, 0x7a, 0x85, 0x86, 0x96, 0x9c};
    enum { FIRST_ICE_LAKE = 0x6a, NETBURST_FAMILY = 15 };
    if (cpu->family != 6)
        return cpu->family > NETBURST_FAMILY ? CORE_ICE_LAKE : CORE_OTHER;
    if (memchr(nehalem, cpu->model, sizeof nehalem))
        return CORE_NEHALEM;
    if (memchr(sandy_bridge_to_cannon_lake, cpu->model, sizeof sandy_bridge_to_cannon_lake))
        return CORE_SANDY_BRIDGE;
    if (cpu->model < FIRST_ICE_LAKE ||
        memchr(late_atom_and_phi, cpu->model, sizeof late_atom_and_phi))
        return CORE_OTHER;
    return CORE_ICE_LAKE;
}

static enum core amd_core(const struct cpu_model *cpu)
{
    enum { BULLDOZER_FAMILY = 0x15, JAGUAR_FAMILY = 0x16, ZEN_3_FAMILY = 0x19 };
    if (cpu->family < BULLDOZER_FAMILY || cpu->family == JAGUAR_FAMILY)
        return CORE_OTHER;
    return cpu->family < ZEN_3_FAMILY ? CORE_BULLDOZER : CORE_ZEN_3;
}

static enum core core_of(const struct cpu_model *cpu)
{
    if (strcmp(cpu->vendor, "GenuineIntel") == 0)
        return intel_core(cpu);
    if (strcmp(cpu->vendor, "AuthenticAMD") == 0 || strcmp(cpu->vendor, "HygonGenuine") == 0)
        return amd_core(cpu);
    return CORE_OTHER;
}

bool fusion_applies(const struct cpu_model *cpu, const struct instruction *first,
                    const struct instruction *jump)
{
    enum core core = core_of(cpu);
    return rules[core].jumps[first->setter] & jump->condition &&
           first->memory <= rules[core].memory_limit;
}
