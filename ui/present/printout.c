#include "ui/present/printout.h"

#include "ui/present/chains.h"
#include "ui/present/layout.h"

#include <math.h>

static constexpr double CHAIN_PERCENT_MIN = 0.5;

static void print_chains(const struct table *table, const struct table_row *row,
                         enum call_direction direction, int indent, enum charset charset,
                         FILE *stream)
{
    double self = table_get_number(table, row, (struct column){.kind = COLUMN_SELF});
    double total = table_get_number(table, row, (struct column){.kind = COLUMN_TOTAL});
    const struct event_sums *sums = &table->profile->summary.sums[0];
    double base_period = table->ranking.of_everything ? sums->all_period : sums->period;
    if (!profile_get_event(table->profile)->has_stacks || !(fmax(self, total) >= CHAIN_PERCENT_MIN))
        return;
    struct call_tree tree = table_build_chains(table, row, direction);
    AUTO_ARRAY struct chain_line *chains =
        chain_lines(&tree, &(struct chain_options){base_period / (100 / CHAIN_PERCENT_MIN),
                                                   &(struct folds){0}, .all_open = true});
    for (size_t i = 0; i < arrlenu(chains); i++) {
        AUTO_LINE struct line_buffer line = {0};
        line_pad(&line, STYLE_PLAIN, indent);
        line_add_chain(&line, &tree, &chains[i], LINE_WIDTH_UNLIMITED);
        line_flush(&line, charset, stream);
    }
    call_tree_deinit(&tree);
}

void printout_write(FILE *stream, const struct table *table, const struct view *view,
                    const struct printout_row *rows, enum charset charset)
{
    struct layout_state layout = {0};
    layout_update(&layout, table, view);
    for (size_t i = 0; i < arrlenu(rows); i++)
        layout_measure(&layout, table_get_row(table, rows[i].index));
    layout_fit(&layout, LINE_WIDTH_UNLIMITED);

    AUTO_LINE struct line_buffer line = {0};
    layout_add_heading(&layout, &line);
    line_flush(&line, charset, stream);
    for (size_t i = 0; i < arrlenu(rows) && !ferror_unlocked(stream); i++) {
        const struct table_row *row = table_get_row(table, rows[i].index);
        layout_add_row(&layout, row, &line);
        line_flush(&line, charset, stream);
        if (rows[i].with_chains && !row->has_children)
            print_chains(table, row, view->direction, layout_chain_indent(&layout, row), charset,
                         stream);
    }
}
