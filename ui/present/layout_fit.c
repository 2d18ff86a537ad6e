// Shares a width out among a layout's columns.
#include "ui/present/layout.h"

enum {
    KEY_WIDTH_MIN = 9, // "libc.so.6"
    MAIN_WIDTH_MIN = 10,
    CRAMPED_BELOW = 40,
};

// The breadcrumb says all that such a column would.
static bool is_implied(const struct layout_column *column)
{
    return column->is_uniform && column->is_zoomed_on;
}

// -w cuts names, but never a number.
static int full_width(const struct layout_column *column)
{
    if (is_implied(column))
        return 0;
    return column->fixed && column_is_key(column->column)
               ? column->fixed
               : MAX(column->fixed, column->preferred_width);
}

int layout_get_preferred_width(const struct layout_state *layout)
{
    int width = layout->margin - 2;
    for (size_t i = 0; i < layout->count; i++)
        width += is_implied(&layout->columns[i]) ? 0 : full_width(&layout->columns[i]) + 2;
    return width;
}

bool layout_hides_columns(const struct layout_state *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        if (!layout->columns[i].width && !is_implied(&layout->columns[i]))
            return true;
    return false;
}

// In the order in which columns give way.
enum column_priority {
    PRIORITY_UNIFORM,
    PRIORITY_TREND,
    PRIORITY_EXTRA,
    PRIORITY_KEY,
    PRIORITY_USUAL,
    PRIORITY_SELF,
    PRIORITY_CHANGE,
    PRIORITY_ORDER
};

static enum column_priority get_column_priority(const struct layout_column *entry,
                                                struct column order)
{
    struct column column = entry->column;
    if (column_equals(column, order))
        return PRIORITY_ORDER;
    switch (column.kind) {
    case COLUMN_TREND:
        return PRIORITY_TREND;
    case COLUMN_KEY:
        return entry->is_uniform ? PRIORITY_UNIFORM : PRIORITY_KEY;
    case COLUMN_CHANGE:
        return PRIORITY_CHANGE;
    case COLUMN_SELF:
        return column.member ? PRIORITY_USUAL : PRIORITY_SELF;
    case COLUMN_RATIO:
    case COLUMN_LATENCY:
        return PRIORITY_USUAL;
    case COLUMN_CPU_PERCENT:
    case COLUMN_TOTAL:
        return column.member ? PRIORITY_EXTRA : PRIORITY_USUAL;
    default:
        return PRIORITY_EXTRA;
    }
}

// Returns the cells freed, with the gap: 0 when no column of at most that worth is left.
static int drop_column(struct layout_state *layout, struct column order,
                       enum column_priority max_priority)
{
    struct layout_column *lowest = nullptr;
    for (size_t i = 0; i < layout->count; i++) {
        struct layout_column *column = &layout->columns[i];
        if (i != layout->main && column->width &&
            get_column_priority(column, order) <= max_priority) {
            lowest = column;
            max_priority = get_column_priority(column, order);
        }
    }
    if (!lowest)
        return 0;
    int freed = lowest->width + 1;
    lowest->width = 0;
    return freed;
}

// Returns the cells left for the main column.
static int choose_columns(struct layout_state *layout, struct column order, int width)
{
    int available_width = width - layout->margin;
    for (size_t i = 0; i < layout->count; i++) {
        struct layout_column *column = &layout->columns[i];
        column->width = full_width(column);
        if (column_is_key(column->column) && !column->fixed)
            column->width = MIN(column->width, KEY_WIDTH_MIN);
        available_width -= i == layout->main || !column->width ? 0 : column->width + 1;
    }
    // The more a column is worth, the narrower the main one must be for it to give way.
    const struct {
        enum column_priority max_priority;
        int cells;
    } claims[] = {
        {PRIORITY_UNIFORM, width},
        {PRIORITY_TREND, width / 20 * 7},
        {PRIORITY_CHANGE, MAX(MIN(width / 4, 32), 2 * MAIN_WIDTH_MIN)},
        {PRIORITY_ORDER, MAIN_WIDTH_MIN},
    };
    int preferred_width = full_width(&layout->columns[layout->main]);
    for (size_t i = 0; i < countof(claims); i++)
        for (int freed = 1; freed && available_width < MIN(preferred_width, claims[i].cells);
             available_width += freed)
            freed = drop_column(layout, order, claims[i].max_priority);
    return available_width;
}

// Lets the other keys grow evenly, and returns what is left of `spare`.
static int grow_keys(struct layout_state *layout, int spare)
{
    for (int before = 0; spare > 0 && spare != before;) {
        before = spare;
        for (size_t i = 0; i < layout->count && spare; i++) {
            struct layout_column *column = &layout->columns[i];
            bool grows = i != layout->main && column->width && column->width < full_width(column);
            column->width += grows;
            spare -= grows;
        }
    }
    return spare;
}

void layout_fit(struct layout_state *layout, int width)
{
    struct layout_column *main = &layout->columns[layout->main];
    int available_width = MAX(choose_columns(layout, layout->table->ranking.order, width), 1);
    int assured = MIN(MIN(full_width(main), available_width), MAX(width * 2 / 5, 1));
    int spare = grow_keys(layout, available_width - assured);
    int gaps = -1;
    for (size_t i = 0; i < layout->count; i++)
        gaps += layout->columns[i].width > 0;
    int gap =
        assured + spare - gaps >= MIN(full_width(main), MAX(width / 2, CRAMPED_BELOW)) ? 2 : 1;
    main->width = MIN(full_width(main), assured + spare - gaps * (gap - 1));
    layout->is_cramped = width < CRAMPED_BELOW;

    int x = layout->margin;
    for (size_t i = 0; i < layout->count; i++) {
        layout->columns[i].x = x;
        x += layout->columns[i].width ? layout->columns[i].width + gap : 0;
    }
}
