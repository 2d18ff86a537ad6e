#include "sampler/event_spec/providers.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
    const char *description;
} counters[] = {
    {"cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "processor cycles"},
    {"instructions", nullptr, HARDWARE(INSTRUCTIONS), "retired instructions"},
    {"cache-references", nullptr, HARDWARE(CACHE_REFERENCES), "accesses to the last-level cache"},
    {"cache-misses", nullptr, HARDWARE(CACHE_MISSES), "misses in the last-level cache"},
    {"branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "retired branches"},
    {"branch-misses", nullptr, HARDWARE(BRANCH_MISSES), "mispredicted branches"},
    {"bus-cycles", nullptr, HARDWARE(BUS_CYCLES), "cycles of the bus clock"},
    {"stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
     "cycles in which nothing was issued"},
    {"stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
     "cycles in which nothing was retired"},
    {"ref-cycles", nullptr, HARDWARE(REF_CPU_CYCLES), "cycles at a constant reference rate"},
    {"cpu-clock", nullptr, SOFTWARE(CPU_CLOCK), "time on a CPU, by a timer"},
    {"task-clock", nullptr, SOFTWARE(TASK_CLOCK), "time on a CPU, by the task's clock"},
    {"page-faults", "faults", SOFTWARE(PAGE_FAULTS), "page faults"},
    {"minor-faults", nullptr, SOFTWARE(PAGE_FAULTS_MIN), "page faults that needed no I/O"},
    {"major-faults", nullptr, SOFTWARE(PAGE_FAULTS_MAJ), "page faults that needed I/O"},
    {"context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "switches away from a thread"},
    {"cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "moves to another CPU"},
    {"alignment-faults", nullptr, SOFTWARE(ALIGNMENT_FAULTS), "unaligned accesses that trapped"},
    {"emulation-faults", nullptr, SOFTWARE(EMULATION_FAULTS),
     "instructions that the kernel emulated"},
    {"cgroup-switches", nullptr, SOFTWARE(CGROUP_SWITCHES), "switches to another cgroup's thread"},
};

// Indexed by enum perf_hw_cache_id.
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
static const char *const cache_operations[][2] = {
    {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
static constexpr size_t CACHE_EVENT_COUNT = countof(caches) * countof(cache_operations) * 2;

struct cache_event {
    char name[32];
    uint64_t config;
};

static struct cache_event get_cache_event(size_t index)
{
    size_t result = index % 2, operation = index / 2 % countof(cache_operations);
    size_t cache = index / 2 / countof(cache_operations);
    struct cache_event event = {.config = cache | operation << 8 | result << 16};
    snprintf(event.name, sizeof event.name, "%s-%s", caches[cache],
             cache_operations[operation][result]);
    return event;
}

static bool add_encoding(struct event_spec *event, uint32_t type, uint64_t config)
{
    arrput(event->encodings, event_make_encoding(type, config));
    return true;
}

static bool find_raw(const char *name, struct event_spec *event)
{
    if (name[0] != 'r')
        return false;
    const char *digits = name + (strncmp(name, "r0x", 3) == 0 ? 3 : 1);
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    return count && count <= 16 && !digits[count] &&
           add_encoding(event, PERF_TYPE_RAW, strtoull(digits, nullptr, 16));
}

const char *generic_get_name(uint32_t type, uint64_t config)
{
    for (size_t i = 0; i < countof(counters); i++)
        if (counters[i].type == type && counters[i].config == config)
            return counters[i].name;
    return nullptr;
}

bool generic_find_event(const char *name, struct event_spec *event)
{
    if (strcmp(name, "off-cpu") == 0) {
        event->kind = EVENT_SPEC_OFF_CPU;
        return true;
    }
    if (strcmp(name, "wall") == 0) {
        event->kind = EVENT_SPEC_WALL;
        return add_encoding(event, SOFTWARE(CPU_CLOCK));
    }
    for (size_t i = 0; i < countof(counters); i++)
        if (strcmp(name, counters[i].name) == 0 ||
            (counters[i].alias && strcmp(name, counters[i].alias) == 0))
            return add_encoding(event, counters[i].type, counters[i].config);
    for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
        struct cache_event cache = get_cache_event(i);
        if (strcasecmp(name, cache.name) == 0)
            return add_encoding(event, PERF_TYPE_HW_CACHE, cache.config);
    }
    return find_raw(name, event);
}

void generic_visit_events(struct event_visitor *visitor)
{
    for (size_t i = 0; i < countof(counters); i++) {
        struct event_encoding encoding = event_make_encoding(counters[i].type, counters[i].config);
        const char *source = counters[i].type == PERF_TYPE_HARDWARE ? "hardware" : "software";
        AUTO_FREE char *description =
            counters[i].alias
                ? alloc_printf("%s (also %s)", counters[i].description, counters[i].alias)
                : alloc_string(counters[i].description);
        visitor->visit(visitor, counters[i].name, source, description, &encoding);
    }
    struct event_encoding clock = event_make_encoding(SOFTWARE(CPU_CLOCK));
    visitor->visit(visitor, "off-cpu", "software", "time spent blocked or preempted", &clock);
    visitor->visit(visitor, "wall", "software", "time on and off the CPU together", &clock);
    for (size_t i = 0; i < CACHE_EVENT_COUNT; i++) {
        struct cache_event cache = get_cache_event(i);
        struct event_encoding encoding = event_make_encoding(PERF_TYPE_HW_CACHE, cache.config);
        visitor->visit(visitor, cache.name, "cache", "", &encoding);
    }
}
