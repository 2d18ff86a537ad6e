#include "ui/present/chains.h"

#include "ui/present/names.h"

#include <math.h>

enum { FOLDED_RUN_LENGTH = 4, GUIDE_WIDTH = 3, SHARE_WIDTH = 7, NAME_WIDTH_MIN = 32 };

struct fold_mark {
    identity row, branch;
    enum fold fold;
};

void folds_reset(struct folds *folds, enum fold of_rows)
{
    arrfree(folds->marks);
    folds->of_rows = of_rows;
}

void folds_set(struct folds *folds, identity row, identity branch, enum fold fold)
{
    for (size_t i = arrlenu(folds->marks); i--;)
        if (folds->marks[i].row == row && (!branch || folds->marks[i].branch == branch))
            arrdelswap(folds->marks, i);
    arrput(folds->marks, ((struct fold_mark){row, branch, fold}));
}

enum fold folds_get(const struct folds *folds, identity row, identity branch, enum fold unmarked)
{
    for (size_t i = 0; i < arrlenu(folds->marks); i++)
        if (folds->marks[i].row == row && folds->marks[i].branch == branch)
            return folds->marks[i].fold;
    return unmarked;
}

static call_index only_child(const struct call_tree *tree, call_index node)
{
    call_index child = call_tree_get_first_child(tree, node);
    return child && !call_tree_get_next_sibling(tree, child) ? child : 0;
}

// Returns the run's last node if the branches after it are to be shown, else 0.
static call_index add_run(struct chain_line **lines, const struct call_tree *tree,
                          struct chain_line line)
{
    bool is_open = line.is_open;
    size_t first = arrlenu(*lines);
    for (size_t length = 1;; length++) {
        arrput(*lines, line);
        if (!is_open && length == FOLDED_RUN_LENGTH)
            break;
        call_index next = only_child(tree, line.node);
        if (!next)
            break;
        line.node = next;
    }
    bool has_more = call_tree_get_first_child(tree, line.node);
    if (!is_open && has_more)
        arrlast(*lines).fold = '+';
    else if (has_more || arrlenu(*lines) - first > FOLDED_RUN_LENGTH)
        (*lines)[first].fold = '-';
    return is_open ? line.node : 0;
}

struct chain_line *chain_lines(const struct call_tree *tree, const struct chain_options *options)
{
    struct chain_line *lines = nullptr;
    AUTO_ARRAY call_index *pending = nullptr; // The next branch at each level.
    if (tree->count)
        arrput(pending, call_tree_get_first_child(tree, 0));
    while (arrlenu(pending)) {
        call_index node = arrpop(pending);
        if (!node)
            continue;
        struct chain_line line = {node, node, .level = arrlenu(pending)};
        if (tree->nodes[node].total < options->min_period) {
            for (; node; node = call_tree_get_next_sibling(tree, node))
                line.left_out++;
            arrput(lines, line);
            continue;
        }
        arrput(pending, call_tree_get_next_sibling(tree, node));
        bool unmarked = options->all_open || tree->nodes[node].total >=
                                                 0.9 * tree->nodes[tree->nodes[node].parent].total;
        line.is_open = folds_get(options->folds, options->row, tree->details[node].id,
                                 unmarked ? FOLD_OPEN : FOLD_CLOSED) != FOLD_CLOSED;
        call_index last = add_run(&lines, tree, line);
        if (last)
            arrput(pending, call_tree_get_first_child(tree, last));
    }
    return lines;
}

static call_index outer_branch(const struct call_tree *tree, call_index branch)
{
    call_index node = tree->nodes[branch].parent;
    while (tree->nodes[node].parent && only_child(tree, tree->nodes[node].parent))
        node = tree->nodes[node].parent;
    return node;
}

// Where the levels would leave the name no room, their number stands for the outer ones.
static void add_guides(struct line_buffer *line, const struct call_tree *tree,
                       const struct chain_line *chain, int available_width)
{
    uint32_t fitting = (uint32_t)MAX(available_width / GUIDE_WIDTH, 1);
    uint32_t shown = chain->level <= fitting ? chain->level : fitting - 1;
    if (shown < chain->level)
        line_addf(line, STYLE_FAINT, "%-*u", GUIDE_WIDTH, chain->level);
    AUTO_ARRAY bool *goes_on = nullptr;
    for (call_index branch = chain->branch; arrlenu(goes_on) < shown;) {
        branch = outer_branch(tree, branch);
        arrput(goes_on, call_tree_get_next_sibling(tree, branch) != 0);
    }
    while (arrlenu(goes_on))
        line_add(line, STYLE_FAINT, arrpop(goes_on) ? "│  " : "   ");
}

static long round_percent(const struct call_tree *tree, double period)
{
    double percent = tree->nodes[0].total > 0 ? 100 * period / tree->nodes[0].total : 0;
    return percent < 99.99 ? MIN(lround(percent), 99) : 100;
}

static void add_share(struct line_buffer *line, const struct call_tree *tree, double period)
{
    long percent = round_percent(tree, period);
    if (percent)
        line_addf(line, (struct style){.bold = percent >= 10}, "%3ld%% ", percent);
    else
        line_add(line, STYLE_FAINT, " <1% ");
}

static void add_frame(struct line_buffer *line, const struct call_tree *tree, call_index node,
                      int width)
{
    const struct function *function = call_tree_get_function(tree, node);
    const char *mark = tree->nodes[node].is_recursive ? " (recursive)" : "";
    int available_width = width - line_width(line);
    available_width -= available_width > NAME_WIDTH_MIN ? text_width(mark) : 0;
    if (function)
        line_add_function(line, function, available_width);
    else
        line_add_name(line, STYLE_PLAIN, tree->details[node].name, available_width);
    if (line_width(line) + text_width(mark) <= width)
        line_add(line, STYLE_FAINT, mark);

    const struct function *before = call_tree_get_function(tree, tree->nodes[node].parent);
    bool enters_object = function && function->is_named && !function->is_marker &&
                         (!before || before->dso_id != function->dso_id);
    if (enters_object && line_width(line) + 2 + text_width(function->dso) <= width)
        line_addf(line, STYLE_FAINT, "  %s", function->dso);
}

void line_add_chain(struct line_buffer *line, const struct call_tree *tree,
                    const struct chain_line *chain, int width)
{
    const struct call_tree_node *node = &tree->nodes[chain->node];
    bool goes_on = call_tree_get_next_sibling(tree, chain->branch) && !chain->left_out;
    add_guides(line, tree, chain, width - line_width(line) - NAME_WIDTH_MIN - SHARE_WIDTH);
    if (chain->left_out) {
        double period = 0;
        for (call_index at = chain->node; at; at = call_tree_get_next_sibling(tree, at))
            period += tree->nodes[at].total;
        line_add(line, STYLE_FAINT, "└─");
        add_share(line, tree, period);
        line_addf(line, STYLE_FAINT, "(%u more)", chain->left_out);
        return;
    }
    if (chain->node == chain->branch) {
        line_add(line, STYLE_FAINT, goes_on ? "├─" : "└─");
        add_share(line, tree, node->total);
    } else {
        line_add(line, STYLE_FAINT, goes_on ? "│ " : "  ");
        if (round_percent(tree, node->total) !=
            round_percent(tree, tree->nodes[node->parent].total))
            add_share(line, tree, node->total);
        else
            line_add(line, STYLE_PLAIN, "     ");
    }
    add_frame(line, tree, chain->node, width);
}

int chain_get_preferred_width(const struct call_tree *tree, const struct chain_line *chain)
{
    int name = text_width(tree->details[chain->node].name);
    return (int)chain->level * GUIDE_WIDTH + SHARE_WIDTH + MAX(name, NAME_WIDTH_MIN);
}
