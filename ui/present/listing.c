#include "ui/present/listing.h"

#include "ui/present/format.h"
#include "ui/present/names.h"

#include <inttypes.h>
#include <math.h>

enum { MNEMONIC_WIDTH = 6, INSTRUCTION_WIDTH = 38, JUMP_COUNT_WIDTH = 3, TOTAL_WIDTH = 7 };

static const char *get_unit_heading(const struct listing_layout *listing)
{
    const char *headings[LISTING_UNITS] = {"Self%", "Period", "Samples",
                                           listing->metric.time_heading};
    return headings[listing->options.unit];
}

static int hex_width(uint64_t value)
{
    return snprintf(nullptr, 0, "%" PRIx64, value);
}

static struct formatted_value format_weight(const struct listing_layout *listing, double period,
                                            double samples)
{
    const double values[LISTING_UNITS] = {
        [LISTING_PERCENT] = annotation_get_percent(listing->annotation, period),
        [LISTING_PERIOD] = period,
        [LISTING_SAMPLES] = samples,
        [LISTING_TIME] = period * listing->metric.time_percent_per_period,
    };
    enum listing_unit unit = listing->options.unit;
    int decimals = unit == LISTING_PERCENT || unit == LISTING_TIME ? 2 : 0;
    return isnan(values[unit]) ? format_value("N/A") : format_value("%.*f", decimals, values[unit]);
}

static bool same_line(const struct annotation_source *a, const struct annotation_source *b)
{
    return a->file == b->file && a->line == b->line;
}

static void list_rows(struct listing_layout *listing)
{
    const struct annotation_item *items = listing->annotation->items;
    const struct annotation_source *latest = &(struct annotation_source){0};
    arrclear(listing->rows);
    arrclear(listing->row_of_item);
    for (uint32_t i = 0; i < arrlenu(items); i++) {
        const struct annotation_source *source = &items[i].source;
        bool is_new = listing->options.source && source->file && !same_line(source, latest) &&
                      !listing->annotation->has_line_items;
        latest = is_new ? source : latest;
        if (is_new && source->text)
            arrput(listing->rows, ((struct listing_row){i, .is_source = true}));
        arrput(listing->row_of_item, arrlenu(listing->rows));
        arrput(listing->rows, ((struct listing_row){i, .has_position = is_new && !source->text}));
    }
}

void listing_lay_out(struct listing_layout *listing, const struct annotation *annotation,
                     const struct profile *profile, struct listing_options options)
{
    listing->annotation = annotation;
    listing->summary = &profile->summary;
    listing->metric = metric_describe(profile);
    listing->options = options;
    list_rows(listing);

    uint64_t last = arrlenu(annotation->items) ? arrlast(annotation->items).offset : 0;
    struct formatted_value widest = format_weight(listing, annotation->period, annotation->samples);
    size_t heading_width = MAX(strlen(get_unit_heading(listing)), strlen("100.00"));
    listing->weight_width = MAX(strlen(widest.text), heading_width);
    listing->address_width = hex_width(annotation->address + last);
    listing->label_width =
        annotation->has_line_items ? snprintf(nullptr, 0, "%" PRIu64, last) : hex_width(last);
}

void listing_deinit(struct listing_layout *listing)
{
    arrfree(listing->rows);
    arrfree(listing->row_of_item);
}

struct listing_arrow listing_get_arrow(const struct listing_layout *listing, size_t row)
{
    if (row >= arrlenu(listing->rows) || listing->rows[row].is_source)
        return LISTING_NO_ARROW;
    const struct annotation_item *items = listing->annotation->items;
    uint32_t jump = listing->rows[row].item;
    if (items[jump].jump_to == ANNOTATION_NO_ITEM)
        return LISTING_NO_ARROW;
    uint32_t partner = jump > 0 && items[jump - 1].is_fused ? jump - 1 : jump;
    return (struct listing_arrow){row, listing->row_of_item[partner],
                                  listing->row_of_item[items[jump].jump_to]};
}

void listing_add_title(const struct listing_layout *listing, struct line_buffer *line, int width)
{
    const struct annotation *annotation = listing->annotation;
    const struct profile_summary *summary = listing->summary;
    bool is_faint = annotation->samples > 0 && annotation->samples < 1;
    double samples = is_faint ? 1 : annotation->samples;
    AUTO_LINE struct line_buffer facts = {0};
    line_addf(&facts, STYLE_PLAIN, "  %s  %.1f%% of %s  %s%.0f sample%s", annotation->dso,
              annotation->period ? 100 * annotation->period / summary->sums[0].period : 0,
              summary->run->events[summary->members[0]].name, is_faint ? "<" : "", samples,
              lround(samples) == 1 ? "" : "s");
    if (annotation->total_period > 0)
        line_addf(&facts, STYLE_PLAIN, "  total %.1f%%",
                  100 * annotation->total_period / summary->sums[0].period);
    line_add_name(line, STYLE_STRONG, annotation->name, MAX(width - line_width(&facts), width / 2));
    line_add_line(line, &facts);
}

static int margin_width(const struct listing_layout *listing)
{
    if (listing->annotation->has_line_items)
        return listing->label_width + 1;
    return (listing->options.addresses ? listing->address_width + 2 : 0) +
           (listing->options.jump_counts ? JUMP_COUNT_WIDTH + 1 : 0) + listing->label_width + 1;
}

void listing_add_heading(const struct listing_layout *listing, struct line_buffer *line)
{
    line_add_right(line, STYLE_STRONG, get_unit_heading(listing), listing->weight_width);
    const struct annotation *annotation = listing->annotation;
    if (annotation->has_line_items)
        line_add_right(line, STYLE_STRONG, "Total%", TOTAL_WIDTH);
    line_add(line, STYLE_FAINT, " │");
    line_addf(line, STYLE_STRONG, "%*s   %s", margin_width(listing), "",
              annotation->has_line_items       ? "Line"
              : annotation->unavailable_reason ? "Sampled place"
                                               : "Instruction");
}

static struct style get_item_style(const struct annotation *annotation,
                                   const struct annotation_item *item)
{
    if (item->total_period > 0)
        return style_of_percent(100 * item->total_period / annotation->total_period);
    double percent = annotation_get_percent(annotation, item->period);
    return item->period > 0 ? style_of_percent(percent) : STYLE_PLAIN;
}

static void add_margin(const struct listing_layout *listing, const struct annotation_item *item,
                       struct line_buffer *line)
{
    if (listing->annotation->has_line_items)
        line_addf(line, STYLE_FAINT, " %*" PRIu64, listing->label_width, item->offset);
    else if (listing->options.addresses)
        line_addf(line, STYLE_FAINT, " %*" PRIx64 " ", listing->address_width, item->code.address);
    if (!item->jumps_here)
        return;
    if (listing->options.jump_counts)
        line_addf(line, STYLE_WARNING, "%*" PRIu32 " ", JUMP_COUNT_WIDTH, item->jumps_here);
    line_addf(line, STYLE_KERNEL, "%*" PRIx64 ":", listing->label_width, item->offset);
}

// The arrow's three cells in a row where it ends, or nullptr.
static const char *get_arrow_end(struct listing_arrow arrow, size_t row, size_t top, size_t bottom)
{
    if (row == arrow.target)
        return top == bottom ? " ─→" : row == top ? "┌─→" : row == bottom ? "└─→" : "├─→";
    if (row == arrow.jump || row == arrow.partner)
        return row == top ? "┌──" : row == bottom ? "└──" : "├──";
    return nullptr;
}

static void add_gutter(const struct listing_layout *listing, size_t row, struct listing_arrow arrow,
                       struct line_buffer *line)
{
    size_t top = MIN(arrow.partner, arrow.target), bottom = MAX(arrow.jump, arrow.target);
    const char *end = get_arrow_end(arrow, row, top, bottom);
    if (end) {
        line_add(line, STYLE_KEY, end);
        return;
    }
    line_add(line, STYLE_KEY, top < row && row < bottom ? "│" : " ");
    struct listing_row listed = listing->rows[row];
    uint32_t target = listing->annotation->items[listed.item].jump_to;
    bool is_jump = !listed.is_source && target != ANNOTATION_NO_ITEM;
    line_add(line, STYLE_FAINT, !is_jump ? "  " : target > listed.item ? "↓ " : "↑ ");
}

static void add_source(const struct listing_layout *listing, const struct annotation_source *source,
                       struct line_buffer *line)
{
    if (listing->options.line_numbers || !source->text)
        line_addf(line, STYLE_FAINT, "%s:%" PRIu32 "  ", basename(source->file), source->line);
    else
        line_add(line, STYLE_FAINT, "; ");
    if (source->text)
        line_addf(line, STYLE_ACCENT, "%s  ", source->text);
    if (source->inlined)
        line_addf(line, STYLE_FAINT, "[inlined %s]", source->inlined);
}

void listing_add_instruction(const struct annotation *annotation,
                             const struct annotation_item *item, struct line_buffer *line)
{
    struct style style = get_item_style(annotation, item);
    if (annotation->has_line_items) {
        line_add(line, style, item->source.text ?: item->source.line ? "" : "(no line number)");
        return;
    }
    if (!item->mnemonic) {
        if (annotation->range.size)
            line_addf(line, style, "+0x%" PRIx64, item->offset);
        else
            line_addf(line, style, "0x%" PRIx64, item->code.address);
        return;
    }
    line_add(line, style, item->mnemonic);
    if (!*item->operands && item->code.reference == INSTRUCTION_REFERENCE_NONE)
        return;
    int gap = MAX(MNEMONIC_WIDTH - (int)strlen(item->mnemonic), 0) + 1;
    line_addf(line, style, "%*s%s", gap, "", item->operands);
    bool is_data = item->code.reference == INSTRUCTION_REFERENCE_DATA;
    if (is_data) {
        style = STYLE_FAINT;
        line_add(line, style, "  # ");
    }
    if (item->jump_to != ANNOTATION_NO_ITEM)
        line_addf(line, style, "%" PRIx64, item->code.target - annotation->address);
    else if (item->target_name)
        line_add(line, style, item->target_name);
    else if (item->code.reference != INSTRUCTION_REFERENCE_NONE)
        line_addf(line, style, "0x%" PRIx64, item->code.target);
}

static void add_content(const struct listing_layout *listing, struct listing_row listed,
                        struct line_buffer *line)
{
    const struct annotation_item *item = &listing->annotation->items[listed.item];
    int position_column = line_width(line) + INSTRUCTION_WIDTH;
    if (!listed.is_source)
        listing_add_instruction(listing->annotation, item, line);
    if (listed.has_position)
        line_pad(line, STYLE_PLAIN, MAX(position_column, line_width(line) + 2));
    if (listed.is_source || listed.has_position)
        add_source(listing, &item->source, line);
}

void listing_add_row(const struct listing_layout *listing, size_t row, struct listing_arrow arrow,
                     struct line_buffer *line)
{
    struct listing_row listed = listing->rows[row];
    const struct annotation_item *item = &listing->annotation->items[listed.item];
    int weight_end = line_width(line) + listing->weight_width;
    if (!listed.is_source && item->period > 0)
        line_add_right(line, get_item_style(listing->annotation, item),
                       format_weight(listing, item->period, item->samples).text,
                       listing->weight_width);
    line_pad(line, STYLE_PLAIN, weight_end);
    if (item->total_period > 0)
        line_add_right(
            line, get_item_style(listing->annotation, item),
            format_value("%.2f", 100 * item->total_period / listing->annotation->total_period).text,
            TOTAL_WIDTH);
    line_pad(line, STYLE_PLAIN,
             weight_end + (listing->annotation->has_line_items ? TOTAL_WIDTH : 0));
    line_add(line, STYLE_FAINT, " │");
    int margin_end = line_width(line) + margin_width(listing);
    if (!listed.is_source)
        add_margin(listing, item, line);
    line_pad(line, STYLE_PLAIN, margin_end);
    add_gutter(listing, row, arrow, line);
    add_content(listing, listed, line);
}

char *listing_text_of(const struct line_buffer *line)
{
    char *text = alloc_zeroed(arrlenu(line->cells) + 1, sizeof line->cells->text);
    char *end = text;
    for (size_t i = 0; i < arrlenu(line->cells); i++)
        end = stpcpy(end, line->cells[i].text);
    return text;
}

// Drops every space, in place.
static char *remove_spaces(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++)
        if (*in != ' ')
            *out++ = *in;
    *out = 0;
    return text;
}

bool listing_row_has(const struct listing_layout *listing, size_t row, const char *text)
{
    const struct annotation_item *item = &listing->annotation->items[listing->rows[row].item];
    AUTO_LINE struct line_buffer line = {0};
    if (!listing->rows[row].is_source)
        add_margin(listing, item, &line);
    add_content(listing, listing->rows[row], &line);
    AUTO_FREE char *shown = listing_text_of(&line);
    AUTO_FREE char *pattern = alloc_string(text);
    return strcasestr(remove_spaces(shown), remove_spaces(pattern));
}

char *listing_format_unavailable_reason(const struct annotation *annotation)
{
    return annotation->unavailable_reason
               ? alloc_printf("Cannot show the code: %s", annotation->unavailable_reason)
               : nullptr;
}

void listing_print(const struct listing_layout *listing, struct listing_arrow arrow,
                   enum charset charset, FILE *stream)
{
    AUTO_LINE struct line_buffer line = {0};
    listing_add_title(listing, &line, LINE_WIDTH_UNLIMITED);
    line_flush(&line, charset, stream);
    AUTO_FREE char *reason = listing_format_unavailable_reason(listing->annotation);
    if (reason)
        fprintf(stream, "%s\n", reason);
    listing_add_heading(listing, &line);
    line_flush(&line, charset, stream);
    for (size_t row = 0; row < arrlenu(listing->rows); row++) {
        listing_add_row(listing, row, arrow, &line);
        line_flush(&line, charset, stream);
    }
}
