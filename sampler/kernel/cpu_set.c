#include "sampler/kernel/cpu_set.h"

#include <ctype.h>

bool cpu_set_iterate(const struct cpu_set *cpus, int *cpu)
{
    for (int from = *cpu + 1; from < CPUS_MAX; from = (from | 63) + 1) {
        uint64_t rest = cpus->words[from / 64] >> (from % 64);
        if (rest) {
            *cpu = from + __builtin_ctzg(rest);
            return true;
        }
    }
    return false;
}

int cpu_set_get_first(const struct cpu_set *cpus)
{
    int cpu = -1;
    cpu_set_iterate(cpus, &cpu);
    return cpu;
}

void cpu_set_add_all(struct cpu_set *cpus, const struct cpu_set *more)
{
    for (size_t i = 0; i < countof(cpus->words); i++)
        cpus->words[i] |= more->words[i];
}

size_t cpu_set_count(const struct cpu_set *cpus)
{
    size_t count = 0;
    for (size_t i = 0; i < countof(cpus->words); i++)
        count += __builtin_popcountg(cpus->words[i]);
    return count;
}

struct cpu_set cpu_set_get_full(void)
{
    struct cpu_set cpus;
    memset(&cpus, 0xff, sizeof cpus);
    return cpus;
}

struct cpu_set cpu_set_intersect(const struct cpu_set *first, const struct cpu_set *second)
{
    struct cpu_set both;
    for (size_t i = 0; i < countof(both.words); i++)
        both.words[i] = first->words[i] & second->words[i];
    return both;
}

struct cpu_set cpu_set_subtract(const struct cpu_set *first, const struct cpu_set *second)
{
    struct cpu_set rest;
    for (size_t i = 0; i < countof(rest.words); i++)
        rest.words[i] = first->words[i] & ~second->words[i];
    return rest;
}

static int parse_cpu(const char **text)
{
    if (!isdigit((unsigned char)**text))
        return -1;
    char *end;
    unsigned long cpu = strtoul(*text, &end, 10);
    *text = end;
    return cpu < CPUS_MAX ? (int)cpu : -1;
}

bool cpu_set_parse(struct cpu_set *cpus, const char *list)
{
    *cpus = (struct cpu_set){0};
    for (;; list++) {
        int first = parse_cpu(&list), last = first;
        if (*list == '-') {
            list++;
            last = parse_cpu(&list);
        }
        if (first < 0 || last < first)
            return false;
        for (int cpu = first; cpu <= last; cpu++)
            cpu_set_add(cpus, cpu);
        if (*list != ',')
            return !*list;
    }
}

struct cpu_set cpu_set_read_online(const struct kernel_ops *kernel)
{
    struct cpu_set cpus = {0};
    AUTO_FREE char *list = KERNEL_READ_FILE(kernel, "/sys/devices/system/cpu/online");
    if (list && cpu_set_parse(&cpus, list))
        return cpus;
    // A chroot may have no /sys.
    for (long cpu = MIN(sysconf(_SC_NPROCESSORS_ONLN), CPUS_MAX); cpu-- > 0;)
        cpu_set_add(&cpus, cpu);
    return cpus;
}
