// The file has a static image, for viewers without scripts, and all the stacks, from which
// web/flame.js redraws it.
#include "ui/export/web.h"

#include "agg/query/call_tree/flame.h"
#include "base/clock.h"
#include "ui/present/flame_colors.h"
#include "ui/present/header.h"

// As in web/flame.js.
static constexpr int ROW_HEIGHT = 18;
static constexpr int GRAPH_TOP = 96;
static constexpr int MARGIN = 12;
static constexpr double NARROWEST_PERCENT = 0.1;
static constexpr double NARROWEST_NAMED_PERCENT = 1.5;

struct svg_image {
    FILE *stream;
    const struct call_tree *tree;
    double percent_per_period;
    double largest_change;
};

static double get_width(const struct svg_image *image, call_index node)
{
    return image->tree->nodes[node].total * image->percent_per_period;
}

static void draw_frame(const struct svg_image *image, call_index node, double left)
{
    FILE *stream = image->stream;
    const char *name = image->tree->details[node].name;
    double width = get_width(image, node);
    fprintf(stream,
            "<svg class=\"frame\" x=\"%.3f%%\" y=\"%d\" width=\"%.3f%%\" height=\"%d\"><title>",
            left, (int)image->tree->nodes[node].depth * ROW_HEIGHT, width, ROW_HEIGHT);
    web_write_text(stream, name);
    fprintf(stream, " (%.2f%%)</title><rect width=\"100%%\" height=\"%d\" fill=\"#%06x\"/>", width,
            ROW_HEIGHT, flame_color_rgb(flame_color(image->tree, node, image->largest_change)));
    if (width >= NARROWEST_NAMED_PERCENT) {
        fputs("<text x=\"4\" y=\"13\">", stream);
        web_write_text(stream, name);
        fputs("</text>", stream);
    }
    fputs("</svg>\n", stream);
}

static void draw_frames(const struct svg_image *image, call_index node, double left)
{
    if (!(get_width(image, node) >= NARROWEST_PERCENT))
        return;
    draw_frame(image, node, left);
    const struct call_tree_node *nodes = image->tree->nodes;
    for (call_index child = node + 1; child < nodes[node].end; child = nodes[child].end) {
        draw_frames(image, child, left);
        left += get_width(image, child);
    }
}

static void write_summary(FILE *stream, const struct export_context *context)
{
    const struct profile *profile = context->result.profile;
    const struct profile_summary *summary = &profile->summary;
    nanos half_life = profile->scope.window.half_life;
    AUTO_FREE char *event = header_event(context->result.profile);
    AUTO_FREE char *baseline = header_baseline(&context->view, &context->result);
    web_write_text(stream, event);
    fprintf(stream, ", %.0f samples", summary->sums[0].samples);
    if (half_life)
        fprintf(stream, " after fading with a half-life of %g s", clock_seconds(half_life));
    else if (summary->span.end - summary->span.start >= MILLISECOND)
        fprintf(stream, " in %.1f s", clock_seconds(profile_get_duration(profile)));
    if (summary->counts.lost)
        fprintf(stream, ", %llu records lost", (unsigned long long)summary->counts.lost);
    fputs(baseline ? ", baseline " : "", stream);
    web_write_text(stream, baseline ?: "");
}

static void write_preamble(FILE *stream, const struct export_context *context, unsigned row_count)
{
    AUTO_FREE char *title = web_format_title(context);
    fprintf(stream,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1200\" height=\"%u\">\n"
            "<style><![CDATA[\n%s]]></style>\n"
            "<rect class=\"page\" width=\"100%%\" height=\"100%%\"/>\n"
            "<text class=\"title\" x=\"1%%\" y=\"26\">",
            GRAPH_TOP + row_count * ROW_HEIGHT + MARGIN, web_flame_style);
    web_write_text(stream, title);
    fputs("<tspan class=\"faint\" dx=\"12\">", stream);
    write_summary(stream, context);
    fprintf(stream,
            "</tspan></text>\n"
            "<foreignObject x=\"1%%\" y=\"38\" width=\"98%%\" height=\"56\">"
            "<div xmlns=\"http://www.w3.org/1999/xhtml\" id=\"flame-bar\" class=\"faint\">"
            "Open this file in a browser to zoom, search and see frames under %g%%."
            "</div></foreignObject>\n",
            NARROWEST_PERCENT);
}

bool export_write_svg(FILE *stream, struct export_context *context, struct error *error)
{
    struct query query = export_make_query(context, context->view.scope.event);
    query.needs_command_trees = true;
    if (!export_run_query(context, &query, error))
        return false;
    struct call_tree tree =
        flame_tree_build(context->result.commands, context->result.baseline_commands,
                         CALL_DIRECTION_CALLEES, nullptr);
    struct svg_image image = {stream, &tree, tree.nodes->total ? 100 / tree.nodes->total : 0,
                              flame_largest_change(&tree)};
    unsigned row_count = 1;
    for (call_index i = 0; i < tree.count; i++)
        if (get_width(&image, i) >= NARROWEST_PERCENT)
            row_count = MAX(row_count, tree.nodes[i].depth + 1U);

    write_preamble(stream, context, row_count);
    fprintf(stream, "<svg id=\"flame\" x=\"1%%\" y=\"%d\" width=\"98%%\">\n", GRAPH_TOP);
    draw_frames(&image, 0, 0);
    fputs("</svg>\n<script type=\"application/json\" id=\"data\">", stream);
    web_write_tree(&(struct json_writer){stream, .is_embedded = true}, nullptr, &tree,
                   context->result.profile);
    fprintf(stream, "</script>\n<script><![CDATA[\n%s\nshowFlameFile();\n]]></script>\n</svg>\n",
            web_flame_script);
    call_tree_deinit(&tree);
    return true;
}
