#include "agg/label.h"

#include <string.h>

// clang-format off
static const char *const mode_names[MODE_COUNT] = {"user", "kernel", "guest user", "guest kernel"};
static const char *const state_names[STATE_COUNT] = {"running", "sleeping", "preempted", "idle"};
static const char *const mem_op_names[MEM_OP_COUNT] = {
    nullptr, "load", "store", "prefetch", "exec",
};
static const char *const mem_level_names[MEM_LEVEL_COUNT] = {
    nullptr, "L1", "LFB", "L2", "L3", "L4", "any cache", "remote cache", "L1 miss", "L3 miss",
    "RAM", "remote RAM", "PMEM", "CXL", "I/O", "uncached",
};
static const char *const mem_snoop_names[MEM_SNOOP_COUNT] = {
    nullptr, "none", "hit", "HitM", "miss", "forward", "peer",
};
static const char *const mem_tlb_names[MEM_TLB_COUNT] = {
    nullptr, "L1 hit", "L2 hit", "hit", "miss",
};
static const char *const prediction_names[PREDICTION_COUNT] = {
    nullptr, "predicted", "mispredicted",
};

#define TEXT .type = LABEL_TYPE_TEXT
#define NUMBER(low, high) .type = LABEL_TYPE_NUMBER, .absent_value = (low) - 1, .maximum = (high)
#define ENUM(names) .type = LABEL_TYPE_ENUM, .maximum = countof(names) - 1, .value_names = (names)
#define CODE_ADDRESS .type = LABEL_TYPE_CODE_ADDRESS
#define DATA_ADDRESS .type = LABEL_TYPE_DATA_ADDRESS
#define OF_TASK .scope = LABEL_SCOPE_TASK
#define TEXT_KEY(name, heading, help) .sort_key = {name, heading, help, false}
#define NUMBER_KEY(name, heading, help) .sort_key = {name, heading, help, true}

const struct label_descriptor label_descriptors[LABEL_COUNT] = {
    [LABEL_HOST] = {"host", TEXT, OF_TASK,
        TEXT_KEY("host", "Host", "the machine, where several profiles are merged")},
    [LABEL_COMM] = {"thread", TEXT, OF_TASK,
        TEXT_KEY("comm", "Command", "the thread's name")},
    [LABEL_PID] = {"pid", NUMBER(0, INT32_MAX), OF_TASK,
        NUMBER_KEY("pid", "Process", "the process (also tgid)")},
    [LABEL_TID] = {"tid", NUMBER(0, INT32_MAX), OF_TASK,
        NUMBER_KEY("tid", "Thread", "the thread")},
    [LABEL_USER] = {"user", TEXT, OF_TASK,
        TEXT_KEY("user", "User", "the process's user")},
    [LABEL_CGROUP] = {"cgroup", TEXT, OF_TASK,
        TEXT_KEY("cgroup", "Cgroup", "the control group's path")},
    [LABEL_CONTAINER] = {"container", TEXT, OF_TASK,
        TEXT_KEY("container", "Container", "the container, pod or systemd unit")},
    [LABEL_CPU] = {"cpu", NUMBER(0, CPUS_MAX - 1),
        NUMBER_KEY("cpu", "CPU", "the CPU's number")},
    [LABEL_STATE] = {"state", ENUM(state_names),
        TEXT_KEY("state", "State", "running, sleeping, preempted or idle")},
    [LABEL_PARALLELISM] = {"parallelism", NUMBER(1, UINT16_MAX),
        NUMBER_KEY("parallelism", "Parallelism", "the target's threads then running")},
    [LABEL_MEM_LEVEL] = {"mem_level", ENUM(mem_level_names),
        TEXT_KEY("mem", "Memory access", "the cache level or memory that served the access")},
    [LABEL_MEM_SNOOP] = {"mem_snoop", ENUM(mem_snoop_names),
        TEXT_KEY("snoop", "Snoop", "the access's snoop result")},
    [LABEL_MEM_TLB] = {"mem_tlb", ENUM(mem_tlb_names),
        TEXT_KEY("tlb", "TLB", "the access's TLB outcome")},
    [LABEL_DATA_ADDRESS] = {"data_location", DATA_ADDRESS,
        TEXT_KEY("symbol_daddr", "Data symbol", "the variable or address accessed")},
    [LABEL_BRANCH_FROM] = {"from_location", CODE_ADDRESS,
        TEXT_KEY("symbol_from", "From", "the function that a branch left")},
    [LABEL_BRANCH_TO] = {"to_location", CODE_ADDRESS,
        TEXT_KEY("symbol_to", "To", "the function that a branch reached")},
    [LABEL_PREDICTION] = {"prediction", ENUM(prediction_names),
        TEXT_KEY("mispredict", "Prediction", "whether a branch was predicted")},
    [LABEL_TRACE] = {"trace", TEXT,
        TEXT_KEY("trace", "Trace", "a tracepoint's fields")},

    [LABEL_PROCESS] = {"process", TEXT, OF_TASK},
    [LABEL_MODE] = {"mode", ENUM(mode_names)},
    [LABEL_PRUNED] = {"pruned", NUMBER(1, 1)},
    [LABEL_MEM_OP] = {"mem_op", ENUM(mem_op_names)},
    [LABEL_WEIGHT1] = {"weight1", NUMBER(1, UINT32_MAX)},
    [LABEL_WEIGHT2] = {"weight2", NUMBER(1, UINT32_MAX)},
    [LABEL_WEIGHT3] = {"weight3", NUMBER(1, UINT32_MAX)},
};
// clang-format on

int64_t label_parse_enum(enum label_id label, const char *name)
{
    int64_t value = label_descriptors[label].maximum;
    while (value && strcmp(label_descriptors[label].value_names[value], name) != 0)
        value--;
    return value;
}

struct label_values label_set_unpack(const struct label_set *set)
{
    struct label_values labels = {.mask = set->mask};
    const union label_value *value = set->values;
    for (label_mask rest = set->mask; rest;)
        labels.values[label_mask_pop(&rest)] = *value++;
    return labels;
}
