// --annotate as text and JSON.
#include "symbols/objects.h"
#include "ui/export/json.h"
#include "ui/present/header.h"
#include "ui/present/listing.h"

#include <inttypes.h>
#include <math.h>

// One lookup's result can require another: symbols, then source lines.
static constexpr int LOOKUP_ROUNDS = 4;

// Annotates the view's function for one event. Returns nullptr if the function has no samples.
static struct annotation *query_annotation(struct export_context *context, event_index event)
{
    struct query query = export_make_query(context, event);
    query.baseline = nullptr;
    if (!export_run_query(context, &query, &(struct error){0}))
        return nullptr;
    const struct profile *profile = context->result.profile;
    const struct function *function = hits_find_function(profile, context->view.annotate);
    struct code_range range;
    if (!function || !code_range_find_function(profile, function->id, &range))
        return nullptr;
    struct annotation *annotation = annotation_create(range, context->view.syntax);
    annotation_update(annotation, profile);
    for (int round = 0; round < LOOKUP_ROUNDS && annotation->names_pending; round++) {
        if (!objects_wait(query.objects, query.name_timeout, true))
            break;
        annotation_update(annotation, profile);
    }
    return annotation;
}

static bool report_no_samples(const struct export_context *context, struct error *error)
{
    return error_fail(error,
                      "no sample fell in a function called '%s'; run without "
                      "--annotate to see the names",
                      context->view.annotate);
}

bool export_write_annotation_text(FILE *stream, struct export_context *context, struct error *error)
{
    bool found = false;
    for (size_t event = 0; event < context->base_query.snapshot->run.event_count; event++) {
        struct annotation *annotation = query_annotation(context, (event_index)event);
        if (!annotation)
            continue;
        found = true;
        struct listing_layout listing = {0};
        struct listing_options options = {
            .source = true, .line_numbers = true, .addresses = !annotation->unavailable_reason};
        listing_lay_out(&listing, annotation, context->result.profile, options);
        header_print(&context->view, &context->result, false, charset_of_locale(), stream);
        listing_print(&listing, LISTING_NO_ARROW, charset_of_locale(), stream);
        putc('\n', stream);
        listing_deinit(&listing);
        annotation_destroy(annotation);
    }
    return found || report_no_samples(context, error);
}

// As a string, since a kernel address loses precision as a JSON number.
static void write_address(struct json_writer *json, const char *key, elf_address address)
{
    AUTO_FREE char *text = alloc_printf("0x%" PRIx64, address);
    json_write_string(json, key, text);
}

static void write_instruction(struct json_writer *json, const struct annotation *annotation,
                              const struct annotation_item *item)
{
    json_begin_object(json, nullptr);
    write_address(json, "address", item->code.address);
    json_write_integer(json, "offset", (int64_t)item->offset);
    json_write_real(json, "percent",
                    round(annotation_get_percent(annotation, item->period) * 100) / 100);
    json_write_integer(json, "samples", llround(item->samples));
    json_write_integer(json, "period", llround(item->period));
    if (annotation->has_line_items)
        json_write_integer(json, "total_period", llround(item->total_period));
    if (item->mnemonic) {
        AUTO_LINE struct line_buffer line = {0};
        listing_add_instruction(annotation, item, &line);
        AUTO_FREE char *text = listing_text_of(&line);
        json_write_string(json, "text", text);
        json_write_integer(json, "size", item->code.size);
    }
    if (item->code.reference)
        write_address(json, "target", item->code.target);
    json_write_optional_string(json, "target_name", item->target_name);
    if (item->is_fused)
        json_write_bool(json, "fused", true);
    if (item->source.file) {
        json_write_string(json, "file", item->source.file);
        json_write_integer(json, "line", item->source.line);
    }
    json_write_optional_string(json, "source", item->source.text);
    json_write_optional_string(json, "inlined", item->source.inlined);
    json_end_object(json);
}

static void write_annotation(struct json_writer *json, const struct annotation *annotation,
                             const char *event_name)
{
    json_begin_object(json, nullptr);
    json_write_string(json, "name", event_name);
    json_write_string(json, "symbol", annotation->name);
    json_write_string(json, "dso", annotation->dso);
    write_address(json, "address", annotation->address);
    json_write_integer(json, "size",
                       annotation->has_line_items ? 0 : (int64_t)annotation->range.size);
    json_write_integer(json, "samples", llround(annotation->samples));
    json_write_integer(json, "period", llround(annotation->period));
    if (annotation->has_line_items)
        json_write_integer(json, "total_period", llround(annotation->total_period));
    json_write_optional_string(json, "reason", annotation->unavailable_reason);
    json_begin_array(json, "instructions");
    for (size_t i = 0; i < arrlenu(annotation->items); i++)
        write_instruction(json, annotation, &annotation->items[i]);
    json_end_array(json);
    json_end_object(json);
}

bool export_write_annotation_json(FILE *stream, struct export_context *context, struct error *error)
{
    struct json_writer json = {.stream = stream};
    const struct run_info *run = &context->base_query.snapshot->run;
    bool found = false;
    for (size_t event = 0; event < run->event_count; event++) {
        struct annotation *annotation = query_annotation(context, (event_index)event);
        if (!annotation)
            continue;
        if (!found)
            json_begin_report(&json, context);
        found = true;
        write_annotation(&json, annotation, run->events[event].name);
        annotation_destroy(annotation);
    }
    if (found)
        json_end_report(&json, context);
    return found || report_no_samples(context, error);
}
