// What the user is looking at. The options set it, keys change it, and reports follow it.
#pragma once

#include "agg/query/annotate/annotation.h"
#include "agg/query/table/chains.h"
#include "agg/query/table/columns.h"
#include "agg/query/table/order.h"

struct view {
    struct scope scope;
    struct ranking ranking;
    struct column_options columns;
    uint16_t widths[COLUMNS_MAX];  // From -w, by column index. 0 fits the content.
    enum call_direction direction; // Of call chains.
    size_t row_limit;              // -E. 0 for none.
    bool show_chains;              // In text, each row's call chains too.
    bool zero_each_refresh;        // -z.
    enum disassembler_syntax syntax;
    const char *baseline_file; // --baseline, for as long as that is the baseline. Or nullptr.
    const char *annotate; // --annotate: the function to show in place of the table, or nullptr.
};

// The view's scope, with source lines if its keys need them.
static inline struct scope view_scope(const struct view *view)
{
    struct scope scope = view->scope;
    const struct sort_keys *keys = &view->ranking.keys;
    scope.lines |= sort_keys_have(keys, KEY_SRCLINE) || sort_keys_have(keys, KEY_SRCFILE);
    return scope;
}

// The number of the table's rows that a report has.
static inline size_t view_count_rows(const struct view *view, const struct table *table)
{
    return MIN(table->row_count, view->row_limit ?: SIZE_MAX);
}
