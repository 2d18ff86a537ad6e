#include "ui/present/metric.h"

#include "base/text.h"

#include <math.h>

struct metric metric_describe(const struct profile *profile)
{
    static const char *const units[] = {
        [UNIT_NONE] = "", [UNIT_NANOSECONDS] = "ns", [UNIT_CYCLES] = "", [UNIT_BYTES] = "bytes"};
    struct value_type type = profile_get_event(profile)->type;
    bool is_cpu = type.kind == VALUE_CPU_TIME, has_rate = value_type_has_rate(type);
    return (struct metric){
        .kind = type.kind,
        .unit = units[type.unit],
        .has_rate = has_rate,
        .time_label = is_cpu ? "CPU" : "time",
        .time_heading = is_cpu ? "CPU%" : "Time%",
        .time_percent_per_period = has_rate ? profile->summary.sums[0].cpu_percent_per_period : NAN,
    };
}

struct column_text metric_get_column_heading(const struct table *table, struct column column,
                                             const struct column_options *options)
{
    struct column_text heading = column_get_heading(table, column, options);
    if (column.kind == COLUMN_CPU_PERCENT)
        TEXT_COPY(heading.text, metric_describe(table->profile).time_heading);
    return heading;
}

const char *metric_get_column_help(const struct profile *profile, struct column column)
{
    bool is_cpu = metric_describe(profile).kind == VALUE_CPU_TIME;
    if (column.kind == COLUMN_CPU_PERCENT && !is_cpu)
        return "self as elapsed time; 100 is one thread";
    if (column.kind == COLUMN_CHANGE && !is_cpu)
        return "the difference from the baseline";
    return column.kind == COLUMN_KEY ? key_get_info(column.variant)->help
                                     : column_get_info(column.kind)->help;
}

const char *metric_get_missing_data(enum sort_key key, const struct event_info *event)
{
    if (key >= KEY_MEM && key <= KEY_DCACHELINE && !event->has_memory)
        return "memory accesses, which --mem samples";
    if (key >= KEY_SYMBOL_FROM && key <= KEY_MISPREDICT && !event->has_branches)
        return "branches, which -b samples";
    if (key == KEY_PARALLELISM && !event->has_parallelism)
        return "context switches, which --latency or `perf record --switch-events` follows";
    return key == KEY_TRACE && !event->has_trace ? "a tracepoint, which -e names" : nullptr;
}
