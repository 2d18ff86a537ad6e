// Rows are streamed, so a long table takes no extra memory.
#include "ui/export/json.h"

#include "base/clock.h"
#include "ui/present/header.h"

#include <math.h>

static constexpr int REPORT_VERSION = 1;

struct row_member {
    struct column column;
    struct column_text name;
};

// Decayed sums are fractional, and are rounded to an integer.
static void write_sum(struct json_writer *json, const char *key, double sum)
{
    if (fabs(sum) < 0x1p63)
        json_write_integer(json, key, llround(sum));
    else
        json_write_decimal(json, key, sum);
}

static void write_key(struct json_writer *json, const char *name, struct key_value value,
                      enum sort_key key)
{
    if (value.text && key_get_info(key)->is_number)
        json_write_integer(json, name, value.number);
    else
        json_write_string(json, name, value.text);
}

static void write_trend(struct json_writer *json, const char *name, const struct table *table,
                        const struct table_row *row)
{
    float trend[TREND_STEPS];
    table_get_trend(table, row, trend);
    json_begin_array(json, name);
    for (size_t i = 0; i < TREND_STEPS; i++)
        json_write_decimal(json, nullptr, trend[i]);
    json_end_array(json);
}

static void add_member(struct row_member **members, const struct table *table, struct column column)
{
    for (size_t i = 0; i < arrlenu(*members); i++)
        if (column_equals((*members)[i].column, column))
            return;
    arrput(*members, ((struct row_member){column, column_get_name(table, column)}));
}

// In a hierarchy a row aggregates all values of the keys below its level.
static bool is_below_level(const struct table *table, const struct table_row *row, size_t index)
{
    const struct ranking *ranking = &table->ranking;
    return ranking->hierarchy && index > row->level && index < ranking->keys.count;
}

// The keys, the numbers that every row has, and then the view's other columns.
static struct row_member *choose_members(const struct table *table, const struct view *view)
{
    static const enum column_kind required[] = {COLUMN_CPU_PERCENT, COLUMN_SELF, COLUMN_TOTAL,
                                                COLUMN_SAMPLES, COLUMN_PERIOD};
    const struct sort_keys *keys = &table->ranking.keys;
    struct column_options options = view->columns;
    options.trend = false;
    struct columns shown = columns_choose(table, &options);
    struct row_member *members = nullptr;
    for (size_t i = 0; i < keys->count; i++)
        add_member(&members, table,
                   (struct column){.kind = COLUMN_KEY, .variant = (uint8_t)keys->keys[i]});
    for (size_t i = 0; i < countof(required); i++)
        add_member(&members, table, (struct column){.kind = required[i]});
    for (size_t i = 0; i < shown.count; i++)
        add_member(&members, table, shown.columns[i]);
    return members;
}

static void write_row(struct json_writer *json, const struct table *table,
                      const struct table_row *row, const struct row_member *members,
                      const struct view *view)
{
    json_begin_object(json, nullptr);
    for (size_t i = 0; i < arrlenu(members); i++) {
        const char *name = members[i].name.text;
        struct column column = members[i].column;
        if (is_below_level(table, row, i))
            json_write_null(json, name);
        else if (column.kind == COLUMN_KEY)
            write_key(json, name, table_get_key(table, row, column.variant), column.variant);
        else if (column.kind == COLUMN_TREND)
            write_trend(json, name, table, row);
        else if (column.kind == COLUMN_SAMPLES || column.kind == COLUMN_PERIOD)
            write_sum(json, name, table_get_number(table, row, column));
        else
            json_write_decimal(json, name, table_get_number(table, row, column));
    }
    if (view->columns.scale) {
        double period = table_get_number(table, row, (struct column){.kind = COLUMN_PERIOD});
        json_write_decimal(json, "scaled_period", period / view->columns.scale);
    }
    if (view->ranking.hierarchy)
        json_write_integer(json, "level", row->level);
    json_end_object(json);
}

static void write_event(struct json_writer *json, const struct table *table,
                        const struct view *view)
{
    const struct profile *profile = table->profile;
    const struct event_sums *sums = &profile->summary.sums[0];
    json_begin_object(json, nullptr);
    json_write_string(json, "name", profile_get_event(profile)->name);
    if (header_only_pid(profile))
        json_write_integer(json, "only_pid", header_only_pid(profile));
    write_sum(json, "samples", sums->samples);
    write_sum(json, "period", sums->period);
    write_sum(json, "truncated", sums->truncated.samples);
    write_sum(json, "pruned", sums->pruned.samples);
    write_sum(json, "unnamed", sums->unnamed.samples);

    AUTO_ARRAY struct row_member *members = choose_members(table, view);
    size_t row_count = view_count_rows(view, table);
    json_begin_array(json, "rows");
    for (size_t i = 0; i < row_count && !ferror_unlocked(json->stream); i++)
        write_row(json, table, table_get_row(table, i), members, view);
    json_end_array(json);
    json_end_object(json);
}

void json_begin_report(struct json_writer *json, const struct export_context *context)
{
    const struct profile_summary *summary = &context->result.profile->summary;
    const struct view *view = &context->view;
    AUTO_FREE char *filters = scope_describe(&view->scope);
    json_begin_object(json, nullptr);
    json_write_integer(json, "version", REPORT_VERSION);
    json_write_string(json, "host", summary->run->host);
    json_write_string(json, "target", summary->run->target);
    json_write_decimal(json, "duration",
                       clock_seconds(profile_get_duration(context->result.profile)));
    write_sum(json, "lost", (double)summary->counts.lost);
    json_write_decimal(json, "throttled", clock_seconds(summary->counts.throttled));
    if (view->scope.window.half_life)
        json_write_decimal(json, "half_life", clock_seconds(view->scope.window.half_life));
    if (*filters)
        json_write_string(json, "filters", filters);
    if (view->columns.scale) {
        json_begin_object(json, "scale");
        json_write_real(json, "divisor", view->columns.scale);
        json_write_string(json, "unit", view->columns.scale_unit);
        json_end_object(json);
    }
    json_begin_array(json, "events");
}

void json_write_notices(struct json_writer *json, struct notices *notices)
{
    struct notice all[NOTICES_MAX];
    size_t count = notices_read(notices, all);
    json_begin_array(json, "notices");
    for (size_t i = 0; i < count; i++)
        if (!all[i].is_transient)
            json_write_string(json, nullptr, all[i].text);
    json_end_array(json);
}

// The notices come last, since symbolizing an event may post more.
void json_end_report(struct json_writer *json, const struct export_context *context)
{
    json_end_array(json);
    json_write_notices(json, context->notices);
    json_end_object(json);
    putc('\n', json->stream);
}

// The view's own event comes first.
bool export_write_json(FILE *stream, struct export_context *context, struct error *error)
{
    struct json_writer json = {.stream = stream};
    size_t event_count = context->base_query.snapshot->run.event_count;
    size_t first = context->view.scope.event;
    if (!event_count)
        json_begin_report(&json, context);
    for (size_t i = 0; i < event_count && !ferror(stream); i++) {
        struct query query =
            export_make_query(context, (event_index)(i ? i - (i <= first) : first));
        query.needs_table = true;
        if (!export_run_query(context, &query, error))
            return false;
        if (i == 0)
            json_begin_report(&json, context);
        write_event(&json, context->result.table, &context->view);
    }
    json_end_report(&json, context);
    return true;
}
