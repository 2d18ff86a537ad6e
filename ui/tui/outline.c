#include "ui/tui/outline.h"

enum { TREES_MAX = 256 };

struct row_tree {
    identity row;
    struct call_tree tree;
};

struct outline_expansion {
    size_t row;
    struct call_tree tree; // A copy of one in `trees`.
    struct chain_line *chains;
};

static void drop_expansions(struct outline *outline)
{
    for (size_t i = 0; i < arrlenu(outline->expansions); i++)
        arrfree(outline->expansions[i].chains);
    arrfree(outline->expansions);
}

static void drop_trees(struct outline *outline)
{
    drop_expansions(outline);
    for (size_t i = 0; i < arrlenu(outline->trees); i++)
        call_tree_deinit(&outline->trees[i].tree);
    arrfree(outline->trees);
}

static struct call_tree tree_of(struct outline *outline, const struct table_row *row)
{
    for (size_t i = 0; i < arrlenu(outline->trees); i++)
        if (outline->trees[i].row == row->id)
            return outline->trees[i].tree;
    struct row_tree fresh = {row->id, table_build_chains(outline->table, row, outline->direction)};
    arrput(outline->trees, fresh);
    return fresh.tree;
}

void outline_deinit(struct outline *outline)
{
    drop_trees(outline);
    arrfree(outline->rows);
    folds_reset(&outline->folds, FOLD_CLOSED);
}

struct outline_row outline_row(const struct outline *outline, size_t index)
{
    if (outline->table->ranking.hierarchy)
        return outline->rows[index];
    const struct table_row *row = table_get_row(outline->table, index);
    return (struct outline_row){row, folds_get(&outline->folds, row->id, 0, outline->folds.of_rows),
                                index};
}

// In a hierarchy, expanding everything stops short of the call chains, and a search opens the way
// to what it finds.
static enum fold unmarked_fold(const struct outline *outline, const struct table_row *row,
                               enum fold above)
{
    bool opens = above == FOLD_ALL_OPEN || *outline->table->ranking.search;
    return row->has_children && opens ? FOLD_ALL_OPEN : FOLD_CLOSED;
}

static void list_hierarchy(struct outline *outline)
{
    enum fold above[SORT_KEYS_MAX + 1] = {outline->folds.of_rows};
    size_t count = outline->table->row_count;
    arrclear(outline->rows);
    for (size_t index = 0; index < count && arrlenu(outline->rows) < outline->row_limit; index++) {
        const struct table_row *row = table_get_row(outline->table, index);
        enum fold fold = FOLD_CLOSED;
        if (!row->level || above[row->level] != FOLD_CLOSED) {
            fold = folds_get(&outline->folds, row->id, 0,
                             unmarked_fold(outline, row, above[row->level]));
            arrput(outline->rows, ((struct outline_row){row, fold, index}));
        }
        above[row->level + 1] = fold;
    }
    outline->row_count = arrlenu(outline->rows);
}

// If the cursor's row has gone, the cursor keeps its place.
static void find_cursor_row(struct outline *outline)
{
    if (!outline->is_anchored || (outline->row < outline->row_count &&
                                  outline_row(outline, outline->row).row->id == outline->row_id))
        return;
    for (size_t index = 0; index < outline->row_count; index++) {
        if (outline_row(outline, index).row->id == outline->row_id) {
            outline->row = index;
            return;
        }
    }
}

// Returns the row's chains, if it shows any, until the next call.
static const struct outline_expansion *expand(struct outline *outline, size_t index)
{
    struct outline_row row = outline_row(outline, index);
    if (row.fold == FOLD_CLOSED || row.row->has_children || !outline->has_chains)
        return nullptr;
    size_t at = 0;
    while (at < arrlenu(outline->expansions) && outline->expansions[at].row < index)
        at++;
    if (at == arrlenu(outline->expansions) || outline->expansions[at].row != index) {
        struct outline_expansion fresh = {index, .tree = tree_of(outline, row.row)};
        fresh.chains =
            chain_lines(&fresh.tree, &(struct chain_options){0, &outline->folds, row.row->id,
                                                             row.fold == FOLD_ALL_OPEN});
        arrins(outline->expansions, at, fresh);
    }
    return &outline->expansions[at];
}

static void expand_from(struct outline *outline, size_t index, int direction)
{
    for (ptrdiff_t lines = 0; lines <= outline->list.area.height; lines++) {
        index += (size_t)direction;
        if (index >= outline->row_count)
            return;
        const struct outline_expansion *expansion = expand(outline, index);
        lines += expansion ? arrlen(expansion->chains) : 0;
    }
}

static size_t line_of_row(const struct outline *outline, size_t row)
{
    size_t line = row;
    for (size_t i = 0; i < arrlenu(outline->expansions) && outline->expansions[i].row < row; i++)
        line += arrlenu(outline->expansions[i].chains);
    return line;
}

// Finds the cursor's line, with all that a page either way would show.
static void place_cursor(struct outline *outline)
{
    size_t count = outline->row_count;
    outline->row = outline->is_anchored ? MIN(outline->row, MAX(count, 1) - 1) : 0;
    if (arrlenu(outline->trees) > TREES_MAX)
        drop_trees(outline);
    size_t within = 0;
    if (count) {
        expand_from(outline, outline->row, -1);
        expand_from(outline, outline->row, 1);
        const struct outline_expansion *own = expand(outline, outline->row);
        for (size_t i = 0; own && outline->is_anchored && !within && i < arrlenu(own->chains); i++)
            if (own->tree.details[own->chains[i].node].id == outline->node_id)
                within = i + 1;
    }
    list_set(&outline->list, line_of_row(outline, count),
             line_of_row(outline, outline->row) + within);
}

static void rebuild(struct outline *outline)
{
    drop_expansions(outline);
    outline->row_count = outline->row_limit;
    if (outline->table->ranking.hierarchy)
        list_hierarchy(outline);
    find_cursor_row(outline);
    place_cursor(outline);
}

void outline_set(struct outline *outline, const struct table *table, const struct view *view)
{
    drop_trees(outline);
    outline->table = table;
    outline->direction = view->direction;
    outline->row_limit = view_count_rows(view, table);
    outline->has_chains = profile_get_event(table->profile)->has_stacks;
    rebuild(outline);
}

void outline_lay_out(struct outline *outline, struct canvas_area area)
{
    list_lay_out(&outline->list, area);
    place_cursor(outline);
}

struct outline_line outline_line(const struct outline *outline, size_t line)
{
    for (size_t i = 0; i < arrlenu(outline->expansions) && outline->expansions[i].row < line; i++) {
        const struct outline_expansion *expansion = &outline->expansions[i];
        if (line <= expansion->row + arrlenu(expansion->chains)) {
            const struct chain_line *chain = &expansion->chains[line - expansion->row - 1];
            return (struct outline_line){outline_row(outline, expansion->row).row, expansion->row,
                                         &expansion->tree, chain, chain->fold ? chain->fold : ' '};
        }
        line -= arrlenu(expansion->chains);
    }
    struct outline_row row = outline_row(outline, line);
    bool is_foldable = row.row->has_children || outline->has_chains;
    char fold = row.fold == FOLD_CLOSED ? '+' : '-';
    return (struct outline_line){row.row, line, .fold = is_foldable ? fold : ' '};
}

void outline_anchor(struct outline *outline)
{
    if (!outline->list.count)
        return;
    struct outline_line line = outline_line(outline, outline->list.cursor);
    outline->row = line.row_index;
    outline->is_anchored = true;
    outline->row_id = line.row->id;
    outline->node_id = line.chain ? line.tree->details[line.chain->node].id : 0;
}

static void toggle(struct outline *outline)
{
    struct outline_line line = outline_line(outline, outline->list.cursor);
    identity branch = line.chain ? line.tree->details[line.chain->branch].id : 0;
    bool is_open = line.chain ? line.chain->is_open : line.fold == '-';
    folds_set(&outline->folds, line.row->id, branch, is_open ? FOLD_CLOSED : FOLD_OPEN);
    if (is_open)
        outline->node_id = branch;
}

static void fold_all(struct outline *outline)
{
    folds_reset(&outline->folds, FOLD_CLOSED);
    while (outline->row && outline_row(outline, outline->row).row->level)
        outline->row--;
    outline->row_id = outline_row(outline, outline->row).row->id;
}

static bool fold(struct outline *outline, enum action action)
{
    if (action == ACTION_TOGGLE)
        toggle(outline);
    else if (action == ACTION_EXPAND_ROW || action == ACTION_FOLD_ROW)
        folds_set(&outline->folds, outline->row_id, 0,
                  action == ACTION_FOLD_ROW ? FOLD_CLOSED : FOLD_ALL_OPEN);
    else if (action == ACTION_EXPAND_ALL)
        folds_reset(&outline->folds, FOLD_ALL_OPEN);
    else if (action == ACTION_FOLD_ALL)
        fold_all(outline);
    else
        return false;
    return true;
}

// What has just opened under the cursor should not lie below the screen's edge.
static void reveal(struct outline *outline, size_t count_before)
{
    struct list_widget *list = &outline->list;
    size_t end = list->cursor + 1 + list->count - MIN(list->count, count_before);
    if (end > list_end(list))
        list->top = MIN(list->top + end - list_end(list), list->cursor);
}

bool outline_act(struct outline *outline, enum action action)
{
    if (list_act(&outline->list, action)) {
        outline_anchor(outline);
        place_cursor(outline);
        // The last row may only now have been expanded.
        if (action == ACTION_LAST && list_act(&outline->list, action))
            outline_anchor(outline);
        return true;
    }
    if (!outline->list.count || action_table[action].group != ACTION_GROUP_TABLE)
        return false;
    size_t count = outline->list.count;
    outline_anchor(outline);
    if (!fold(outline, action))
        return false;
    rebuild(outline);
    if (action != ACTION_EXPAND_ALL)
        reveal(outline, count);
    return true;
}

bool outline_click(struct outline *outline, int x, int y)
{
    size_t before = outline->list.cursor;
    if (!list_click(&outline->list, x, y))
        return false;
    outline_anchor(outline);
    if (outline->list.cursor == before || x == outline->list.area.x)
        outline_act(outline, ACTION_TOGGLE);
    return true;
}
