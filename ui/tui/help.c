#include "ui/present/segments.h"
#include "ui/tui/menus.h"
#include "ui/tui/screen.h"

enum { KEYS_WIDTH = 18, TWO_COLUMNS_FROM = 146 };

static void add_group(struct screen *screen, struct line_buffer **lines, enum action_group group,
                      int width)
{
    lines_add_title(lines, action_group_titles[group]);
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        if (action_table[action].group != group)
            continue;
        struct formatted_value keys =
            format_value(" %s ", action_keys(action, screen->charset).text);
        lines_add_labeled(lines, STYLE_KEY, keys.text, action_table[action].help, width,
                          KEYS_WIDTH);
    }
}

// Moves the lower half to the right of the upper, from a blank line on.
static void fold_in_two(struct line_buffer **lines, int width)
{
    size_t half = arrlenu(*lines) / 2;
    while (half < arrlenu(*lines) && line_width(&(*lines)[half]))
        half++;
    for (size_t i = half + 1; i < arrlenu(*lines); i++) {
        line_pad(&(*lines)[i - half - 1], STYLE_PLAIN, width);
        line_add_line(&(*lines)[i - half - 1], &(*lines)[i]);
    }
    while (arrlenu(*lines) > half)
        line_deinit(&(struct line_buffer){arrpop(*lines).cells});
}

// All that works in this view, so that the first page is enough.
static void add_summary(struct screen *screen, struct line_buffer **lines, int width)
{
    enum action_group view = screen_pane(screen)->group;
    struct segments segments = {0};
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        input_key key = action_key_in(view, action);
        if (key && action_table[action].group != ACTION_GROUP_MOVING)
            segments_add_hint(&segments, SEGMENT_RANK_ALWAYS,
                              input_get_key_name(key, screen->charset).text,
                              action_table[action].hint);
    }
    segments_flow(&segments, width, lines);
}

// What matters in this view comes first.
static void add_groups(struct screen *screen, struct line_buffer **lines, int width)
{
    enum action_group view = screen_pane(screen)->group;
    int column = width >= TWO_COLUMNS_FROM ? TWO_COLUMNS_FROM / 2 : width;
    add_group(screen, lines, view, column - 1);
    for (enum action_group group = ACTION_GROUP_MOVING + 1; group < ACTION_GROUP_COUNT; group++)
        if (action_group_is_shared(group))
            add_group(screen, lines, group, column - 1);
    add_group(screen, lines, ACTION_GROUP_MOVING, column - 1);
    for (enum action_group group = 0; group < ACTION_GROUP_COUNT; group++)
        if (group != view && !action_group_is_shared(group))
            add_group(screen, lines, group, column - 1);
    if (column < width)
        fold_in_two(lines, column);
}

static void fill(struct screen *screen, struct line_buffer **lines, int width)
{
    AUTO_ARRAY struct line_buffer *groups = nullptr;
    add_summary(screen, lines, width);
    arrput(*lines, (struct line_buffer){0});
    add_groups(screen, &groups, width);
    for (size_t i = 0; i < arrlenu(groups); i++)
        arrput(*lines, groups[i]);
}

void window_open_help(struct screen *screen)
{
    dialog_open_text(&screen->dialog, "Help: keys", fill);
}
