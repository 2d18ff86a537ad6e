// Sets of CPUs. The zero value is empty.
#pragma once

#include "agg/run_info.h"
#include "sampler/kernel/kernel.h"

struct cpu_set {
    uint64_t words[CPUS_MAX / 64];
};

static inline bool cpu_set_contains(const struct cpu_set *cpus, int cpu)
{
    return cpus->words[cpu / 64] >> (cpu % 64) & 1;
}

static inline void cpu_set_add(struct cpu_set *cpus, int cpu)
{
    cpus->words[cpu / 64] |= (uint64_t)1 << (cpu % 64);
}

static inline void cpu_set_remove(struct cpu_set *cpus, int cpu)
{
    cpus->words[cpu / 64] &= ~((uint64_t)1 << (cpu % 64));
}

int cpu_set_get_first(const struct cpu_set *cpus); // -1 if it is empty.

// Advances `cpu`, which starts at -1, to the next CPU in the set. Returns false after the last.
bool cpu_set_iterate(const struct cpu_set *cpus, int *cpu);

void cpu_set_add_all(struct cpu_set *cpus, const struct cpu_set *more);
size_t cpu_set_count(const struct cpu_set *cpus);
struct cpu_set cpu_set_get_full(void);
struct cpu_set cpu_set_intersect(const struct cpu_set *first, const struct cpu_set *second);
struct cpu_set cpu_set_subtract(const struct cpu_set *first, const struct cpu_set *second);

bool cpu_set_parse(struct cpu_set *cpus, const char *list); // Such as "0-3,8".
struct cpu_set cpu_set_read_online(const struct kernel_ops *kernel);
