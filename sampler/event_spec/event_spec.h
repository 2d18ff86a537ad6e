// A parsed event name, independent of the sampling options.
#pragma once

#include "base/error.h"
#include "sampler/kernel/cpu_set.h"

struct tep_event;

// The event's code on one core type. On hybrid processors, one name may have several.
struct event_encoding {
    struct perf_event_attr attr; // Type, config, and any rate given in the name.
    struct cpu_set cpus;
    bool has_auxiliary_leader; // Another event of the same type must lead its group.
    uint64_t auxiliary_config;
};

struct event_modifiers {
    bool user, kernel, hypervisor; // If none is set, all modes count.
    bool guest, host;
    bool non_idle, pinned, exclusive;
    bool use_max_precision;
    uint8_t precision;
};

enum event_spec_kind : uint8_t {
    EVENT_SPEC_COUNTER,
    EVENT_SPEC_OFF_CPU, // It has no encoding.
    EVENT_SPEC_WALL,    // Its encoding is for the time on a CPU.
};

struct event_spec {
    char name[96];
    enum event_spec_kind kind;
    struct event_encoding *encodings; // stb_ds array.
    struct event_modifiers modifiers;
    event_index leader; // Its own index unless it is a later member of a group.
    bool in_group;
    bool is_default; // The user specified no event.
    const char *filter;
    struct tep_event *tracepoint;
};

// The result of looking up a name in one provider. FAILED sets the error.
enum event_lookup : uint8_t { EVENT_LOOKUP_UNKNOWN, EVENT_LOOKUP_FOUND, EVENT_LOOKUP_FAILED };

static inline struct event_encoding event_make_encoding(uint32_t type, uint64_t config)
{
    return (struct event_encoding){.attr = {.type = type, .config = config},
                                   .cpus = cpu_set_get_full()};
}

static inline bool event_attr_is_clock(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

static inline bool event_attr_is_hardware(const struct perf_event_attr *attr)
{
    return attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT;
}

static inline bool event_attr_is_cycles(const struct perf_event_attr *attr)
{
    uint32_t counter = attr->config & PERF_HW_EVENT_MASK;
    return attr->type == PERF_TYPE_HARDWARE &&
           (counter == PERF_COUNT_HW_CPU_CYCLES || counter == PERF_COUNT_HW_REF_CPU_CYCLES);
}

// Each provider calls `visit` for all of its names, for --list-events and for suggestions.
// `encoding` is nullptr if the name alone is not enough to open it.
struct event_visitor {
    void (*visit)(struct event_visitor *visitor, const char *name, const char *source,
                  const char *description, const struct event_encoding *encoding);
};
