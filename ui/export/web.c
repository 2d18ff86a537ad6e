#include "ui/export/web.h"

#include "base/id_table.h"
#include "ui/present/flame_colors.h"
#include "ui/present/metric.h"

#include <math.h>

const char web_flame_script[] = {
#embed "web/flame.js"
    , 0};

const char web_flame_style[] = {
#embed "web/flame.css"
    , 0};

void web_write_text(FILE *stream, const char *text)
{
    for (; *text; text++) {
        if (*text == '<')
            fputs("&lt;", stream);
        else if (*text == '>')
            fputs("&gt;", stream);
        else if (*text == '&')
            fputs("&amp;", stream);
        else
            putc_unlocked(*text, stream);
    }
}

char *web_format_title(const struct export_context *context)
{
    const struct run_info *run = &context->base_query.snapshot->run;
    const struct scope *scope = &context->view.scope;
    AUTO_FREE char *filters = scope_describe(scope);
    const char *separator = scope->zoom.depth ? " › " : ", ";
    return alloc_printf("%s%s%s%s%s", run->host, *run->host && *run->target ? ", " : "",
                        run->target, *filters ? separator : "", filters);
}

// A label is a distinct name, object and colour. The file lists each once.
static identity identify_label(const struct call_tree *tree, call_index node, double largest_change)
{
    // A function's address identifies it without a cache miss.
    const struct function *function = call_tree_get_function(tree, node);
    identity name = function ? (uintptr_t)function : identity_of_text(tree->details[node].name);
    bool is_plain = function && isnan(largest_change);
    return is_plain ? name : identity_join(name, flame_color(tree, node, largest_change));
}

// Returns an stb_ds array with the first node that has each label.
static call_index *write_nodes(struct json_writer *json, const struct call_tree *tree,
                               double largest_change)
{
    struct identity_table labels = {0};
    call_index *first_nodes = nullptr;
    json_begin_array(json, "nodes");
    for (call_index node = 0; node < tree->count && !ferror_unlocked(json->stream); node++) {
        double total = tree->nodes[node].total, change = tree->details[node].change;
        uint32_t label = identity_table_intern(&labels, identify_label(tree, node, largest_change));
        if (label == arrlenu(first_nodes))
            arrput(first_nodes, node);
        if (!isnan(largest_change))
            json_write_decimal(json, nullptr, isfinite(change) ? change : 0);
        json_write_integer(json, nullptr, tree->nodes[node].depth);
        json_write_integer(json, nullptr, label);
        json_write_integer(json, nullptr, total < 0x1p63 ? llround(total) : INT64_MAX);
    }
    json_end_array(json);
    identity_table_deinit(&labels);
    return first_nodes;
}

static void write_label(struct json_writer *json, const struct call_tree *tree, call_index node,
                        double largest_change)
{
    const struct function *function = call_tree_get_function(tree, node);
    json_break_line(json);
    json_begin_array(json, nullptr);
    json_write_string(json, nullptr, tree->details[node].name);
    json_write_string(json, nullptr, function ? function->dso : nullptr);
    json_write_integer(json, nullptr, flame_color_rgb(flame_color(tree, node, largest_change)));
    json_end_array(json);
}

void web_write_tree(struct json_writer *json, const char *key, const struct call_tree *tree,
                    const struct profile *profile)
{
    struct metric metric = metric_describe(profile);
    double largest_change = flame_largest_change(tree);
    json_begin_object(json, key);
    json_write_string(json, "unit", metric.unit);
    json_write_bool(json, "hasChange", !isnan(largest_change));
    json_write_string(json, "timeLabel", metric.time_label);
    json_write_real(json, "cpuPerPeriod", metric.time_percent_per_period);
    AUTO_ARRAY call_index *first_nodes = write_nodes(json, tree, largest_change);
    json_begin_array(json, "looks");
    for (size_t i = 0; i < arrlenu(first_nodes); i++)
        write_label(json, tree, first_nodes[i], largest_change);
    json_end_array(json);
    json_end_object(json);
}
