// The page is a template, its scripts, and data as JSON. web/report.js builds the rest.
#include "agg/query/call_tree/flame.h"
#include "base/clock.h"
#include "base/text.h"
#include "ui/export/json.h"
#include "ui/export/web.h"
#include "ui/present/header.h"
#include "ui/present/metric.h"

#include <math.h>

static constexpr size_t TIMELINE_STEPS_MAX = 240;
static constexpr size_t CHAIN_NODES_MAX = 500000;
static constexpr size_t CHAIN_ROWS_MAX = 10000;

static const char body[] = {
#embed "web/report.html"
    , 0};

static const char style[] = {
#embed "web/report.css"
    , 0};

// report.js is last, because it calls the others.
static const char script[] = {
#embed "web/chains.js" suffix(, )
#embed "web/table.js" suffix(, )
#embed "web/report.js"
    , 0};

// Decay leaves old samples out of the table, but not out of the timeline.
static struct span get_timeline_span(const struct profile *profile)
{
    struct span span = profile->summary.span;
    struct window window = profile->scope.window;
    if (window.half_life)
        span.start = MAX(snapshot_get_span(profile->snapshot).start, window.span.start);
    return span;
}

static void write_run(struct json_writer *json, const struct export_context *context)
{
    const struct profile_summary *summary = &context->result.profile->summary;
    const struct run_info *run = summary->run;
    const struct view *view = &context->view;
    struct span span = get_timeline_span(context->result.profile);
    struct span total = snapshot_get_span(context->base_query.snapshot);
    double start = clock_seconds(run->wall_offset) + clock_seconds(span.start);
    AUTO_FREE char *search = text_clean(view->ranking.search);
    json_begin_object(json, nullptr);
    json_write_string(json, "host", run->host);
    json_write_string(json, "kernel", run->kernel);
    json_write_string(json, "target", run->target);
    json_write_string(json, "cpu", run->cpu.name);
    json_write_integer(json, "cpuCount", run->cpu_count);
    json_write_string(json, "callGraph", run->call_graph);
    json_write_real(json, "start", run->wall_offset ? start : NAN);
    json_write_real(json, "seconds", clock_seconds(span_get_length(span) - summary->counts.gap));
    json_write_bool(json, "isWindow", span.start > total.start || span.end < total.end);
    json_write_real(json, "halfLife", clock_seconds(view->scope.window.half_life));
    json_write_string(json, "filter", search);
    json_write_real(json, "limit", view->ranking.percent_limit);
    json_write_real(json, "lost", (double)summary->counts.lost);
    json_write_real(json, "throttled", clock_seconds(summary->counts.throttled));
    json_write_bool(json, "showCallees", view->direction == CALL_DIRECTION_CALLEES);
    json_write_notices(json, context->notices);
    json_end_object(json);
}

static void write_timeline(struct json_writer *json, const struct query_result *result)
{
    const struct profile *profile = result->profile;
    json_begin_array(json, "timeline");
    if (snapshot_get_slice_count(profile->snapshot) > 1 && metric_describe(profile).has_rate) {
        struct span span = get_timeline_span(profile);
        size_t seconds = lround(clock_seconds(span_get_length(span)));
        size_t count = MIN(MAX(seconds, 2), TIMELINE_STEPS_MAX);
        double values[TIMELINE_STEPS_MAX];
        timeline_resample(&result->timeline, span, values, count);
        for (size_t i = 0; i < count; i++)
            json_write_real(json, nullptr, values[i]);
    }
    json_end_array(json);
}

static void write_summary(struct json_writer *json, const struct export_context *context)
{
    AUTO_FREE char *name = header_event(context->result.profile);
    AUTO_FREE char *baseline = header_baseline(&context->view, &context->result);
    const struct event_info *event = profile_get_event(context->result.profile);
    const struct event_sums *sums = &context->result.profile->summary.sums[0];
    json_begin_object(json, "about");
    json_write_string(json, "name", name);
    json_write_string(json, "baseline", baseline);
    json_write_integer(json, "frequency", event->frequency);
    json_write_real(json, "fixedPeriod", (double)event->period);
    json_write_real(json, "samples", sums->samples);
    json_write_real(json, "period", sums->period);
    json_write_real(json, "truncated", sums->truncated.period);
    json_write_real(json, "pruned", sums->pruned.period);
    json_write_real(json, "unnamed", sums->unnamed.period);
    write_timeline(json, &context->result);
    json_end_object(json);
}

// In a hierarchy, a row shows only the key that it adds.
static const char *get_key_text(const struct table *table, const struct table_row *row,
                                enum sort_key key)
{
    const struct ranking *ranking = &table->ranking;
    if (ranking->hierarchy && ranking->keys.keys[row->level] != key)
        return "";
    return table_get_key(table, row, key).text ?: "";
}

// A row is its level, and then a text for each key or a number and its text for another column.
static void write_row(struct json_writer *json, const struct table *table,
                      const struct table_row *row, const struct columns *columns,
                      const struct view *view)
{
    json_break_line(json);
    json_begin_array(json, nullptr);
    json_write_integer(json, nullptr, row->level);
    for (size_t i = 0; i < columns->count; i++) {
        struct column column = columns->columns[i];
        if (column.kind == COLUMN_KEY) {
            json_write_string(json, nullptr, get_key_text(table, row, column.variant));
            continue;
        }
        double number = table_get_number(table, row, column);
        json_begin_array(json, nullptr);
        json_write_decimal(json, nullptr, number);
        json_write_string(json, nullptr, column_format(column, number, &view->columns).text);
        json_end_array(json);
    }
    json_end_array(json);
}

// The flame graph tells stacks apart by command, object and function. With just those keys, all in
// view, the page finds any row's chains in it, which keeps the file in proportion to the profile.
static bool flame_has_chains(const struct ranking *ranking, const struct columns *columns)
{
    size_t shown = 0;
    for (const struct column *at = columns->columns; at < columns->columns + columns->count; at++)
        shown += at->kind == COLUMN_KEY &&
                 (at->variant == KEY_COMM || at->variant == KEY_DSO || at->variant == KEY_SYMBOL);
    return !ranking->hierarchy && sort_keys_have(&ranking->keys, KEY_SYMBOL) &&
           shown == ranking->keys.count;
}

// The chains of all rows together are many times the size of the profile, so they are limited.
static void write_chains(struct json_writer *json, const struct table *table, size_t row_count)
{
    json_begin_array(json, "chains");
    size_t node_count = 0;
    for (size_t i = 0; i < MIN(row_count, CHAIN_ROWS_MAX) && node_count < CHAIN_NODES_MAX; i++) {
        for (enum call_direction direction = CALL_DIRECTION_CALLERS;
             direction <= CALL_DIRECTION_CALLEES; direction++) {
            struct call_tree tree = table_build_chains(table, table_get_row(table, i), direction);
            web_write_tree(json, nullptr, &tree, table->profile);
            node_count += tree.count;
            call_tree_deinit(&tree);
        }
    }
    json_end_array(json);
}

static struct columns choose_columns(const struct table *table, const struct view *view)
{
    struct columns all = columns_choose(table, &view->columns), chosen = {0};
    for (size_t i = 0; i < all.count; i++)
        if (all.columns[i].kind != COLUMN_TREND)
            chosen.columns[chosen.count++] = all.columns[i];
    return chosen;
}

static void write_table(struct json_writer *json, const struct table *table,
                        const struct view *view)
{
    struct columns columns = choose_columns(table, view);
    size_t row_count = view_count_rows(view, table);
    json_begin_object(json, "table");
    json_write_integer(json, "leftOut", (int64_t)(table->row_count - row_count));
    json_write_bool(json, "selfOnly", view->ranking.self_only);
    json_begin_array(json, "columns");
    for (size_t i = 0; i < columns.count; i++) {
        struct column column = columns.columns[i];
        json_begin_object(json, nullptr);
        json_write_string(json, "name", column_get_name(table, column).text);
        json_write_string(json, "heading",
                          metric_get_column_heading(table, column, &view->columns).text);
        json_write_bool(json, "isKey", column.kind == COLUMN_KEY);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "rows");
    for (size_t i = 0; i < row_count && !ferror_unlocked(json->stream); i++)
        write_row(json, table, table_get_row(table, i), &columns, view);
    json_end_array(json);
    if (!flame_has_chains(&table->ranking, &columns))
        write_chains(json, table, row_count);
    json_end_object(json);
}

static void write_event(FILE *stream, const struct export_context *context)
{
    struct json_writer json = {stream, .is_embedded = true};
    const struct query_result *result = &context->result;
    fprintf(stream, "<script type=\"application/json\" class=\"event%s\">",
            result->profile->scope.event == context->view.scope.event ? " first" : "");
    json_begin_object(&json, nullptr);
    write_summary(&json, context);
    json_break_line(&json);
    write_table(&json, result->table, &context->view);
    if (ferror(stream))
        return;
    struct call_tree tree = flame_tree_build(result->commands, result->baseline_commands,
                                             CALL_DIRECTION_CALLEES, nullptr);
    json_break_line(&json);
    web_write_tree(&json, "flame", &tree, context->result.profile);
    json_end_object(&json);
    fputs("</script>\n", stream);
    call_tree_deinit(&tree);
}

bool export_write_html(FILE *stream, struct export_context *context, struct error *error)
{
    AUTO_FREE char *title = web_format_title(context);
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>", stream);
    web_write_text(stream, title);
    fprintf(stream, "</title>\n<style>\n%s%s</style>\n%s", web_flame_style, style, body);

    for (size_t event = 0; event < context->base_query.snapshot->run.event_count; event++) {
        struct query query = export_make_query(context, (event_index)event);
        query.needs_table = query.needs_command_trees = true;
        query.timeline = TIMELINE_COMPLETE;
        if (!export_run_query(context, &query, error))
            return false;
        write_event(stream, context);
    }
    fputs("<script type=\"application/json\" id=\"run\">", stream);
    write_run(&(struct json_writer){stream, .is_embedded = true}, context);
    fprintf(stream, "</script>\n<script>\n%s%s</script>\n</html>\n", web_flame_script, script);
    return true;
}
