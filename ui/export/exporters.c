#include "ui/export/exporters.h"

#include "agg/formats/formats.h"
#include "ui/present/format.h"

#include <inttypes.h>

// Folded stacks have no header, so what one would say goes in notices.
static void post_folded_notices(struct notices *notices, const struct profile *profile)
{
    const struct profile_summary *summary = &profile->summary;
    if (summary->counts.lost)
        notices_post(notices, "folded: lost",
                     "%" PRIu64
                     " records were lost, so the folded stacks add up to less than the true total",
                     summary->counts.lost);
    if (profile->scope.window.half_life)
        notices_post(notices, "folded: decay",
                     "the folded stacks' weights fade with a half-life of %s; --half-life 0 gives "
                     "plain sums",
                     format_duration(profile->scope.window.half_life).text);
    if (!summary->sums[0].samples)
        notices_post(notices, "folded: empty", "no samples of %s %s, so there are no folded stacks",
                     profile_get_event(profile)->name,
                     summary->sums[0].all_samples ? "pass the filters" : "were taken");
}

static bool write_folded(FILE *stream, struct export_context *context, struct error *error)
{
    struct query query = context->base_query;
    query.scope = context->view.scope;
    query.baseline = nullptr;
    query.needs_command_trees = true;
    if (!export_run_query(context, &query, error))
        return false;
    folded_write(stream, context->result.commands);
    post_folded_notices(context->warnings, context->result.profile);
    return true;
}

static bool write_pprof(FILE *stream, struct export_context *context, struct error *error)
{
    struct query query = export_make_query(context, context->view.scope.event);
    query.scope.lines = query.needs_samples = true;
    query.scope.window.half_life = 0;
    query.baseline = nullptr;
    return export_run_query(context, &query, error) &&
           pprof_write(stream, &context->result, context->notices, error);
}

// clang-format off
const struct exporter exporter_table[] = {
    {"text", {".txt", ".text", ".log", ".out"}, "the rows, to read",
     export_write_text, export_write_annotation_text, .is_periodic = true, .shows_pruned = true},
    {"json", {".json", ".jsonl"}, "the rows, for scripts",
     export_write_json, export_write_annotation_json, .is_periodic = true, .shows_pruned = true},
    {"folded", {".folded", ".collapsed", ".stacks"}, "a line for each stack", .write = write_folded},
    {"svg", {".svg"}, "a flame graph", .write = export_write_svg},
    {"html", {".html", ".htm"}, "one self-contained page", .write = export_write_html},
    {"pprof", {".pb.gz", ".pprof", ".pprof.gz", ".prof", ".pb"}, "all data, to reopen with --input",
     write_pprof, .is_binary = true, .needs_source_lines = true},
};
// clang-format on

const size_t exporter_count = countof(exporter_table);

const struct exporter *exporter_find_by_name(const char *name)
{
    for (size_t i = 0; i < exporter_count; i++)
        if (strcmp(name, exporter_table[i].name) == 0)
            return &exporter_table[i];
    return nullptr;
}

static bool has_extension(const char *path, const char *extension)
{
    return strlen(path) >= strlen(extension) &&
           strcasecmp(path + strlen(path) - strlen(extension), extension) == 0;
}

const struct exporter *exporter_find_by_path(const char *path)
{
    for (size_t i = 0; i < exporter_count; i++)
        for (const char *const *extension = exporter_table[i].extensions; *extension; extension++)
            if (has_extension(path, *extension))
                return &exporter_table[i];
    return nullptr;
}

char *exporter_format_list(enum exporter_list list)
{
    const char *words[countof(exporter_table)];
    size_t count = 0;
    for (size_t i = 0; i < countof(exporter_table); i++) {
        const struct exporter *exporter = &exporter_table[i];
        if (list != EXPORTER_LIST_ANNOTATING || exporter->write_annotation)
            words[count++] =
                list == EXPORTER_LIST_EXTENSIONS ? exporter->extensions[0] : exporter->name;
    }
    char *text = alloc_string("");
    for (size_t i = 0; i < count; i++) {
        const char *separator = i + 1 < count ? ", " : " or ";
        alloc_append(&text, "%s%s", i ? separator : "", words[i]);
    }
    return text;
}

bool exporter_write(const struct exporter *exporter, FILE *stream, struct export_context *context,
                    struct error *error)
{
    // A writer that queries each event describes the run from its latest query.
    if (!context->base_query.snapshot->run.event_count && !export_query_summary(context, error))
        return false;
    bool annotates = context->view.annotate && exporter->write_annotation;
    return (annotates ? exporter->write_annotation : exporter->write)(stream, context, error);
}

bool exporter_save(const struct exporter *exporter, struct output_file file,
                   struct export_context *context, struct error *error)
{
    FILE *stream = output_file_open(&file, error);
    return stream &&
           output_file_close(&file, exporter_write(exporter, stream, context, error), error);
}
