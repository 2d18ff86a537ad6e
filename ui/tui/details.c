#include "agg/query/annotate/hits.h"
#include "symbols/lookup.h"
#include "symbols/object.h"
#include "ui/present/format.h"
#include "ui/present/metric.h"
#include "ui/tui/menus.h"
#include "ui/tui/screen.h"

#include <inttypes.h>

enum { LABEL_WIDTH = 14, UNNAMED_OBJECTS_MAX = 20, PAGE_WIDTH_MAX = 110 };

struct details_page {
    struct line_buffer **lines;
    int width;
};

// An empty value is left out.
PRINTF_LIKE(3, 4)
static void add_field(struct details_page *page, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *value = format_clean_text(format, arguments);
    va_end(arguments);
    AUTO_FREE char *padded = alloc_printf(" %s ", label);
    if (*value)
        lines_add_labeled(page->lines, STYLE_ACCENT, padded, value, page->width, LABEL_WIDTH);
}

static void add_notices(struct details_page *page, struct notices *notices)
{
    struct notice all[NOTICES_MAX];
    size_t count = notices_read(notices, all);
    if (count)
        lines_add_title(page->lines, "Notices");
    for (size_t i = 0; i < count; i++)
        lines_add_labeled(page->lines, STYLE_WARNING, " ! ", all[i].text, page->width, 3);
}

static void add_run(struct details_page *page, const struct snapshot *snapshot)
{
    const struct run_info *run = &snapshot->run;
    struct span span = snapshot_get_span(snapshot);
    lines_add_title(page->lines, "Machine and run");
    add_field(page, "host", "%s", run->host);
    add_field(page, "kernel", "%s", run->kernel);
    if (run->cpu_count)
        add_field(page, "CPU", "%u x %s", run->cpu_count,
                  *run->cpu.name ? run->cpu.name : "unknown");
    add_field(page, "target", "%s", run->target);
    add_field(page, "stacks", "%s", run->call_graph);
    if (run->ring_count)
        add_field(page, "ring buffers", "%zu, %zu KiB in all", run->ring_count,
                  run->ring_bytes / KIB);
    add_field(page, "history", "%s", format_duration(span.end - span.start).text);
    for (size_t i = 0; i < run->event_count; i++) {
        add_field(page, "event", "%s %s", run->events[i].name, format_rate(&run->events[i]).text);
        add_field(page, "  opened as", "%s", run->events[i].opened_as);
    }
}

static struct formatted_value format_share(double part, double total)
{
    return format_percent(total > 0 ? 100 * part / total : 0);
}

static void add_losses(struct details_page *page, const struct profile_summary *summary)
{
    const struct event_sums *sums = &summary->sums[0];
    lines_add_title(page->lines, "Losses");
    add_field(page, "lost", "%" PRIu64 " records in the time shown, %" PRIu64 " in all",
              summary->counts.lost, summary->lost_in_all);
    add_field(page, "throttled", "%s of CPU time", format_duration(summary->counts.throttled).text);
    add_field(page, "truncated", "%s of stacks",
              format_share(sums->truncated.period, sums->period).text);
    add_field(page, "pruned", "%s of stacks", format_share(sums->pruned.period, sums->period).text);
    add_field(page, "unnamed", "%s of samples",
              format_share(sums->unnamed.period, sums->period).text);
}

static void add_unnamed_objects(struct details_page *page, const struct profile *profile)
{
    AUTO_ARRAY struct object_hits *objects = hits_list_unnamed_objects(profile);
    size_t count = 0;
    for (const struct object_hits *hits = objects; hits && hits < objects + arrlen(objects);
         hits++) {
        if (++count > UNNAMED_OBJECTS_MAX)
            continue;
        if (count == 1)
            lines_add_title(page->lines, "Objects that lack symbols");
        const char *remedy = hits->object ? object_get_status(hits->object).remedy : nullptr;
        add_field(page, hits->name, "%s of samples%s%s",
                  format_share(hits->unnamed_period, profile->summary.sums[0].period).text,
                  remedy ? ": " : "", remedy ? remedy : "");
    }
    if (count > UNNAMED_OBJECTS_MAX)
        add_field(page, "", "and %zu lighter ones", count - UNNAMED_OBJECTS_MAX);
}

static void fill_run(struct screen *screen, struct line_buffer **lines, int width)
{
    struct details_page page = {lines, MIN(width, PAGE_WIDTH_MAX)};
    add_notices(&page, screen->session->sink.notices);
    add_run(&page, screen->result.profile->snapshot);
    add_losses(&page, &screen->result.profile->summary);
    add_unnamed_objects(&page, screen->result.profile);
}

void window_open_run(struct screen *screen)
{
    dialog_open_text(&screen->dialog, "Details", fill_run);
}

static void add_function(struct details_page *page, const struct function *function)
{
    lines_add_title(page->lines, "Function");
    add_field(page, "name", "%s", function->name);
    if (!function->object)
        return;
    const struct object_info *object = object_get_info(function->object);
    struct object_status status = object_get_status(function->object);
    char build_id[2 * BUILD_ID_MAX + 1] = "";
    for (size_t i = 0; i < object->build_id.size; i++)
        snprintf(build_id + 2 * i, 3, "%02x", object->build_id.bytes[i]);
    add_field(page, "object", "%s", object->path);
    add_field(page, "build id", "%s", build_id);
    add_field(page, "code", "%" PRIu64 " bytes at %#" PRIx64, function->size, function->start);
    add_field(page, "names from", "%s", status.names_from ? status.names_from : "");
    add_field(page, "for more", "%s", status.remedy ? status.remedy : "");
}

static void add_row(struct details_page *page, const struct table *table,
                    const struct table_row *row, struct column_options options)
{
    static const enum sort_key task_keys[] = {KEY_PID, KEY_TID, KEY_USER, KEY_CGROUP,
                                              KEY_CONTAINER};
    options.fields.count = 0;
    options.samples = options.period = options.cpu_modes = true;
    options.trend = false;
    struct columns columns = columns_choose(table, &options);
    lines_add_title(page->lines, "Row");
    for (size_t i = 0; i < columns.count; i++) {
        struct column column = columns.columns[i];
        struct column_text heading = metric_get_column_heading(table, column, &options);
        if (column.kind == COLUMN_KEY)
            add_field(page, heading.text, "%s",
                      table_get_key(table, row, column.variant).text ?: "");
        else
            add_field(page, heading.text, "%s",
                      column_format(column, table_get_number(table, row, column), &options).text);
    }
    lines_add_title(page->lines, "Mostly in");
    for (size_t i = 0; i < countof(task_keys); i++) {
        const char *text = table_get_key(table, row, task_keys[i]).text;
        add_field(page, key_get_info(task_keys[i])->heading, "%s", text ?: "");
    }
}

static void fill_selection(struct screen *screen, struct line_buffer **lines, int width)
{
    struct details_page page = {lines, MIN(width, PAGE_WIDTH_MAX)};
    struct pane_selection selection = screen_get_selection(screen);
    if (selection.function)
        add_function(&page, selection.function);
    if (selection.row)
        add_row(&page, selection.table, selection.row, screen->view.columns);
}

void window_open_selection(struct screen *screen)
{
    dialog_open_text(&screen->dialog, "Details", fill_selection);
}
