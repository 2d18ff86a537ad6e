#include "agg/query/table/column.h"

#include "base/alloc.h"

#include <math.h>

static const struct column_info column_infos[COLUMN_KIND_COUNT] = {
    [COLUMN_SELF] = {"self", "Self", "share of the event in the row itself"},
    [COLUMN_TOTAL] = {"total", "Total", "share in the row and all that it calls"},
    [COLUMN_CPU_PERCENT] = {"cpu_percent", "CPU%", "self as CPU time; 100 is one CPU"},
    [COLUMN_CHANGE] = {"change", "Change", "CPU% now less CPU% in the baseline"},
    [COLUMN_LATENCY] = {"latency", "Latency", "share of elapsed time, by parallelism"},
    [COLUMN_USER] = {"self_user", "User", "the part of self in user mode"},
    [COLUMN_KERNEL] = {"self_kernel", "Kernel", "the part of self in the kernel"},
    [COLUMN_GUEST_USER] = {"self_guest_user", "Guest user", "the part in a guest's user mode"},
    [COLUMN_GUEST_KERNEL] = {"self_guest_kernel", "Guest kernel", "the part in a guest's kernel"},
    [COLUMN_SAMPLES] = {"samples", "Samples", "the number of samples in self"},
    [COLUMN_PERIOD] = {"period", "Period", "the events that self stands for; see --scale"},
    [COLUMN_RATIO] = {"ratio", "Ratio", "a group member's period over the first's, such as IPC"},
    [COLUMN_WEIGHT] = {"weight", "Weight", "average weights: weight, weight2 and weight3"},
    [COLUMN_MEM_OP] = {"mem_op", "", "shares of the row's accesses, by operation"},
    [COLUMN_MEM_LEVEL] = {"mem_level", "", "the same by cache level and kind of memory"},
    [COLUMN_MEM_SNOOP] = {"mem_snoop", "Snoop ", "the same by snoop result"},
    [COLUMN_MEM_TLB] = {"mem_tlb", "TLB ", "the same by TLB outcome"},
    [COLUMN_TREND] = {"trend", "Trend", "self over the last seconds"},
    [COLUMN_KEY] = {nullptr, nullptr, nullptr},
};

// The names that perf has for the same columns.
static const struct {
    const char *name;
    struct column column;
} aliases[] = {
    {"overhead", {COLUMN_SELF, 0, 0}},
    {"overhead_children", {COLUMN_TOTAL, 0, 0}},
    {"children", {COLUMN_TOTAL, 0, 0}},
    {"overhead_us", {COLUMN_USER, 0, 0}},
    {"overhead_sys", {COLUMN_KERNEL, 0, 0}},
    {"kernel", {COLUMN_KERNEL, 0, 0}},
    {"overhead_guest_us", {COLUMN_GUEST_USER, 0, 0}},
    {"overhead_guest_sys", {COLUMN_GUEST_KERNEL, 0, 0}},
    {"sample", {COLUMN_SAMPLES, 0, 0}},
    {"ipc", {COLUMN_RATIO, 0, 0}},
    {"local_weight", {COLUMN_WEIGHT, 0, 0}},
    {"weight1", {COLUMN_WEIGHT, 0, 0}},
    {"weight2", {COLUMN_WEIGHT, 1, 0}},
    {"ins_lat", {COLUMN_WEIGHT, 1, 0}},
    {"weight3", {COLUMN_WEIGHT, 2, 0}},
    {"p_stage_cyc", {COLUMN_WEIGHT, 2, 0}},
};

const struct column_info *column_get_info(enum column_kind kind)
{
    return &column_infos[kind];
}

void columns_add(struct columns *columns, struct column column)
{
    for (size_t i = 0; i < columns->count; i++)
        if (column_equals(columns->columns[i], column))
            return;
    if (columns->count < COLUMNS_MAX)
        columns->columns[columns->count++] = column;
}

static bool parse_field(const char *name, struct column *column)
{
    for (enum column_kind kind = 0; kind < COLUMN_KEY; kind++) {
        *column = (struct column){kind, 0, 0};
        if (strcasecmp(column_infos[kind].name, name) == 0)
            return true;
    }
    for (size_t i = 0; i < countof(aliases); i++) {
        *column = aliases[i].column;
        if (strcasecmp(aliases[i].name, name) == 0)
            return true;
    }
    struct sort_keys keys;
    struct error ignored;
    if (*name == '+' || !sort_keys_parse(name, &keys, &ignored))
        return false;
    *column = (struct column){COLUMN_KEY, keys.keys[0], 0};
    return true;
}

static bool reject_field(const char *name, struct error *error)
{
    char names[COLUMN_KIND_COUNT * 24];
    char *end = names;
    for (enum column_kind kind = 0; kind < COLUMN_KEY; kind++)
        end = stpcpy(stpcpy(end, column_infos[kind].name), ", ");
    return error_usage(error, "unknown field '%s'; choose from %sor a sort key", name, names);
}

bool columns_parse(const char *list, struct columns *columns, struct error *error)
{
    struct columns parsed = {0};
    if (*list == '+') {
        parsed = (struct columns){
            3, {{COLUMN_CPU_PERCENT, 0, 0}, {COLUMN_SELF, 0, 0}, {COLUMN_TOTAL, 0, 0}}};
        list++;
    }
    AUTO_FREE char *copy = alloc_string(list);
    for (char *rest = copy, *name; (name = strtok_r(rest, ", \t", &rest));) {
        struct column column;
        if (!parse_field(name, &column))
            return reject_field(name, error);
        columns_add(&parsed, column);
    }
    if (!parsed.count)
        return error_usage(error, "no fields; give a list such as self,samples,symbol");
    *columns = parsed;
    return true;
}

struct column_text column_format(struct column column, double number,
                                 const struct column_options *options)
{
    struct column_text text = {"N/A"};
    const char *format = "%.1f%%";
    if (isnan(number))
        return text;
    if (column.kind == COLUMN_PERIOD && options->scale > 0) {
        snprintf(text.text, sizeof text.text, "%.2f%s", number / options->scale,
                 options->scale_unit);
        return text;
    }
    if (column.kind == COLUMN_CPU_PERCENT || column.kind == COLUMN_WEIGHT)
        format = "%.1f";
    else if (column.kind == COLUMN_SAMPLES || column.kind == COLUMN_PERIOD)
        format = "%.0f";
    else if (column.kind == COLUMN_RATIO)
        format = "%.2f";
    else if (column.kind == COLUMN_CHANGE)
        format = fabs(number) < 0.05 ? "0.0" : "%+.1f";
    else if (number >= 0 && number < 0.05) // Most rows of a long table, and printf is slow.
        return (struct column_text){"0.0%"};
    snprintf(text.text, sizeof text.text, format, number);
    return text;
}
