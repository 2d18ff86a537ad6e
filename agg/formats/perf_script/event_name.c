#include "agg/formats/perf_script/event_name.h"

#include "base/text_span.h"

#include <stdio.h>

// Hybrid CPUs have one of these for each core type.
static const char *const CORE_PMUS[] = {"cpu_core/", "cpu_atom/", "cpu_lowpower/",
                                        "armv8_",    "armv9_",    "apple_"};

static const struct {
    const char *name;
    struct value_type type;
} EVENT_TYPES[] = {
    {"cpu-clock", {VALUE_CPU_TIME, UNIT_NANOSECONDS}},
    {"task-clock", {VALUE_CPU_TIME, UNIT_NANOSECONDS}},
    {"cycles", {VALUE_CPU_TIME, UNIT_CYCLES}},
    {"cpu-cycles", {VALUE_CPU_TIME, UNIT_CYCLES}},
    {"offcpu-time", {VALUE_WAIT_TIME, UNIT_NANOSECONDS}},
};

bool perf_event_set_name_without_pmu(const char *name, struct event_info *event)
{
    const char *first = strchr(name, '/'), *last = strrchr(name, '/');
    for (size_t i = 0; i < countof(CORE_PMUS) && first != last; i++) {
        if (strncmp(name, CORE_PMUS[i], strlen(CORE_PMUS[i])) == 0) {
            snprintf(event->name, sizeof event->name, "%.*s%s%s", (int)(last - first - 1),
                     first + 1, last[1] ? ":" : "", last + 1);
            return true;
        }
    }
    return false;
}

struct value_type perf_event_get_value_type(const char *name)
{
    if (strncmp(name, "cpu/", strlen("cpu/")) == 0)
        name += strlen("cpu/");
    struct text_span base_name = {name, strcspn(name, ":/,")};
    for (size_t i = 0; i < countof(EVENT_TYPES); i++)
        if (text_span_equals(base_name, EVENT_TYPES[i].name))
            return EVENT_TYPES[i].type;
    return VALUE_TYPE_COUNT;
}

bool perf_event_is_tracepoint(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon && colon[1 + strspn(colon + 1, "ukhIGHpPSDWebR")];
}
