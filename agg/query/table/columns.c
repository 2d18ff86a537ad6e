#include "agg/query/table/columns.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>

static bool is_memory(enum column_kind kind)
{
    return kind >= COLUMN_MEM_OP && kind <= COLUMN_MEM_TLB;
}

static const struct label_descriptor *get_memory_label(enum column_kind kind)
{
    static const enum label_id labels[] = {LABEL_MEM_OP, LABEL_MEM_LEVEL, LABEL_MEM_SNOOP,
                                           LABEL_MEM_TLB};
    return &label_descriptors[labels[kind - COLUMN_MEM_OP]];
}

static bool has_nonzero_row(const struct table *table, struct column column)
{
    for (size_t i = 0; i < arrlenu(table->levels->rows); i++)
        if (table_get_number(table, &table->levels->rows[i], column) > 0)
            return true;
    return false;
}

// Adds all the columns that one field stands for in this table.
static void expand_field(const struct table *table, struct column field, struct columns *columns)
{
    size_t members = table->profile->summary.member_count;
    bool is_per_member = field.kind == COLUMN_SELF || field.kind == COLUMN_TOTAL ||
                         field.kind == COLUMN_SAMPLES || field.kind == COLUMN_PERIOD;
    if (is_memory(field.kind)) {
        for (int64_t variant = 1; variant <= get_memory_label(field.kind)->maximum; variant++) {
            field.variant = (uint8_t)variant;
            if (has_nonzero_row(table, field))
                columns_add(columns, field);
        }
    } else if (is_per_member || (field.kind == COLUMN_RATIO && members > 1)) {
        for (size_t member = !is_per_member; member < members; member++) {
            field.member = (uint8_t)member;
            columns_add(columns, field);
        }
    } else {
        columns_add(columns, field);
    }
}

static void choose_numbers(const struct table *table, const struct column_options *options,
                           struct columns *columns)
{
    const struct profile_summary *summary = &table->profile->summary;
    const struct event_info *event = &summary->run->events[summary->members[0]];
    const struct event_sums *sums = &summary->sums[0];
    bool has_guest = sums->mode_period[MODE_GUEST_USER] + sums->mode_period[MODE_GUEST_KERNEL] > 0;
    bool is_default = !options->fields.count;
    bool has_time = !isnan(sums->cpu_percent_per_period);
    bool has_totals = event->has_stacks && !table->ranking.self_only;
    const struct {
        struct column column;
        bool is_shown;
    } choices[] = {
        {{COLUMN_CPU_PERCENT, 0, 0}, is_default && has_time},
        {{COLUMN_CHANGE, 0, 0}, table->baseline != nullptr},
        {{COLUMN_SELF, 0, 0}, is_default},
        {{COLUMN_TOTAL, 0, 0}, is_default && has_totals},
        {{COLUMN_LATENCY, 0, 0}, is_default && event->has_parallelism},
        {{COLUMN_RATIO, 0, 0}, is_default && summary->member_count > 1},
        {{COLUMN_USER, 0, 0}, options->cpu_modes},
        {{COLUMN_KERNEL, 0, 0}, options->cpu_modes},
        {{COLUMN_GUEST_USER, 0, 0}, has_guest && (is_default || options->cpu_modes)},
        {{COLUMN_GUEST_KERNEL, 0, 0}, has_guest && (is_default || options->cpu_modes)},
        {{COLUMN_SAMPLES, 0, 0}, options->samples},
        {{COLUMN_PERIOD, 0, 0}, options->period || options->scale > 0},
        {{COLUMN_WEIGHT, 0, 0}, is_default && event->has_weights},
        {{COLUMN_WEIGHT, 1, 0}, is_default && event->has_weights},
        {{COLUMN_WEIGHT, 2, 0}, is_default && event->has_weights},
        {{COLUMN_MEM_OP, 0, 0}, is_default && event->has_memory},
        {{COLUMN_MEM_LEVEL, 0, 0}, is_default && event->has_memory},
        {{COLUMN_MEM_SNOOP, 0, 0}, is_default && event->has_memory},
        {{COLUMN_MEM_TLB, 0, 0}, is_default && event->has_memory},
        {{COLUMN_TREND, 0, 0}, is_default && options->trend && summary->seconds > 0},
    };
    for (size_t i = 0; i < countof(choices); i++)
        if (choices[i].is_shown &&
            (!choices[i].column.variant || has_nonzero_row(table, choices[i].column)))
            expand_field(table, choices[i].column, columns);
}

struct columns columns_choose(const struct table *table, const struct column_options *options)
{
    const struct columns *fields = &options->fields;
    const struct sort_keys *keys = &table->ranking.keys;
    struct columns columns = {0};
    for (size_t i = 0; i < fields->count; i++)
        if (fields->columns[i].kind != COLUMN_KEY)
            expand_field(table, fields->columns[i], &columns);
    choose_numbers(table, options, &columns);
    columns.count = MIN(columns.count, COLUMNS_MAX - SORT_KEYS_MAX);
    for (size_t i = 0; i < keys->count; i++)
        columns_add(&columns, (struct column){COLUMN_KEY, keys->keys[i], 0});
    return columns;
}

static const char *get_event_name(const struct table *table, size_t member)
{
    const struct profile_summary *summary = &table->profile->summary;
    return summary->run->events[summary->members[member]].name;
}

static bool is_ipc(const struct table *table, struct column column)
{
    return column.kind == COLUMN_RATIO && strstr(get_event_name(table, 0), "cycles") &&
           strstr(get_event_name(table, column.member), "instructions");
}

static struct column_text join_texts(const char *first, const char *separator, const char *second)
{
    struct column_text text;
    AUTO_FREE char *joined = alloc_printf("%s%s%s", first, separator, second);
    TEXT_COPY(text.text, joined);
    return text;
}

static const char *get_weight_suffix(struct column column)
{
    static const char *const suffixes[WEIGHT_COUNT] = {"", "2", "3"};
    return suffixes[column.variant];
}

struct column_text column_get_heading(const struct table *table, struct column column,
                                      const struct column_options *options)
{
    const struct profile_summary *summary = &table->profile->summary;
    const char *heading = column_get_info(column.kind)->heading;
    if (column.kind == COLUMN_KEY)
        return join_texts(key_get_info(column.variant)->heading, "", "");
    if (is_memory(column.kind))
        return join_texts(heading, "",
                          get_memory_label(column.kind)->value_names[column.variant] ?: "N/A");
    if (column.kind == COLUMN_WEIGHT)
        return join_texts(heading, "", get_weight_suffix(column));
    if (is_ipc(table, column))
        return join_texts("IPC", "", "");
    if (column.kind == COLUMN_SELF && summary->member_count > 1)
        return join_texts(get_event_name(table, column.member), "", "");
    if (column.member && (column.kind != COLUMN_RATIO || summary->member_count > 2))
        return join_texts(heading, " ", get_event_name(table, column.member));
    if (column.kind == COLUMN_PERIOD && options->scale > 0 && !*options->scale_unit)
        return join_texts(heading, " ", "scaled");
    return join_texts(heading, "", "");
}

struct column_text column_get_name(const struct table *table, struct column column)
{
    const char *name = column_get_info(column.kind)->name;
    if (column.kind == COLUMN_KEY)
        return join_texts(key_get_info(column.variant)->name, "", "");
    if (column.kind == COLUMN_WEIGHT)
        return join_texts(name, "", get_weight_suffix(column));
    if (is_ipc(table, column))
        return join_texts("ipc", "", "");
    if (!is_memory(column.kind))
        return column.member ? join_texts(name, ":", get_event_name(table, column.member))
                             : join_texts(name, "", "");
    struct column_text text =
        join_texts(name, "_", get_memory_label(column.kind)->value_names[column.variant] ?: "N/A");
    for (char *character = text.text; *character; character++)
        *character = isalnum(*character) ? (char)tolower(*character) : '_';
    return text;
}
