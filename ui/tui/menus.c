#include "ui/tui/menus.h"

#include "base/text.h"
#include "ui/present/metric.h"
#include "ui/tui/screen.h"

static bool accept_grouping(struct screen *screen, const char *text)
{
    struct ranking *ranking = &screen->view.ranking;
    struct sort_keys keys = {0};
    struct error error;
    if (*text && !sort_keys_parse(text, &keys, &error)) {
        screen_show_message(screen, "%s", error.message);
        return false;
    }
    ranking->keys = keys;
    if (ranking->order.kind == COLUMN_KEY && !sort_keys_have(&keys, ranking->order.variant)) {
        ranking->order = (struct column){0};
        ranking->reversed = false;
    }
    return true;
}

static void add_grouping_choice(struct dialog *dialog, const char *keys, const char *help)
{
    if (arrlenu(dialog->choices) && strcmp(dialog->choices[0].text, keys) == 0)
        return;
    struct dialog_choice choice = {0};
    TEXT_COPY(choice.text, keys);
    struct line_buffer *line = dialog_add(dialog, choice);
    line_addf(line, STYLE_STRONG, "%-17s ", keys);
    line_add(line, STYLE_FAINT, help);
}

static bool key_applies(enum sort_key key, const struct profile *profile)
{
    const struct event_info *event = profile_get_event(profile);
    return !metric_get_missing_data(key, event) &&
           (key != KEY_HOST || profile->summary.run->is_merged) &&
           (key != KEY_STATE || event->type.kind == VALUE_WAIT_TIME);
}

void menu_open_groupings(struct screen *screen)
{
    const struct sort_keys *keys = &screen->result.table->ranking.keys;
    char current[SORT_KEYS_MAX * 16] = "";
    char *end = current;
    for (size_t i = 0; i < keys->count; i++)
        end = stpcpy(stpcpy(end, i ? "," : ""), key_get_info(keys->keys[i])->name);

    dialog_open_menu(&screen->dialog, "Group by: pick, or type keys with commas");
    add_grouping_choice(&screen->dialog, current, "as now");
    add_grouping_choice(&screen->dialog, "comm,dso,symbol", "functions in each command");
    add_grouping_choice(&screen->dialog, "dso,symbol", "functions, whoever runs them");
    add_grouping_choice(&screen->dialog, "pid,symbol", "functions in each process");
    for (enum sort_key key = 0; key < KEY_COUNT; key++)
        if (key_applies(key, screen->result.profile))
            add_grouping_choice(&screen->dialog, key_get_info(key)->name, key_get_info(key)->help);
    screen->prompt = (struct prompt){"group by:", .accept = accept_grouping};
    prompt_suggest(&screen->prompt, current);
}

void menu_order_by(struct screen *screen, struct column column)
{
    struct ranking *ranking = &screen->view.ranking;
    if (column.kind == COLUMN_TREND)
        return;
    ranking->reversed = column_equals(ranking->order, column) && !ranking->reversed;
    ranking->order = column;
}

static void pick_order(struct screen *screen, const struct dialog_choice *choice)
{
    menu_order_by(screen, choice->column);
}

void menu_open_orders(struct screen *screen)
{
    const struct table *table = screen->result.table;
    const struct view *view = &screen->view;
    struct columns columns = columns_choose(table, &view->columns);
    struct dialog *dialog = &screen->dialog;
    dialog_open_menu(dialog, "Order by");
    for (size_t i = 0; i < columns.count; i++) {
        struct column column = columns.columns[i];
        if (column.kind == COLUMN_TREND)
            continue;
        struct line_buffer *line =
            dialog_add(dialog, (struct dialog_choice){pick_order, .column = column});
        line_addf(line, STYLE_STRONG, "%-14s ",
                  metric_get_column_heading(table, column, &view->columns).text);
        if (column_equals(column, view->ranking.order)) {
            line_add(line, STYLE_FAINT, "as now: pick it to reverse");
            dialog->list.cursor = dialog->list.count - 1;
        } else {
            line_add(line, STYLE_FAINT, metric_get_column_help(screen->result.profile, column));
        }
    }
}

static bool accept_limit(struct screen *screen, const char *text)
{
    char *end;
    double limit = strtod(text, &end);
    if (end[*end == '%'] || !(limit >= 0 && limit <= 100)) {
        screen_show_message(screen, "The limit is a number from 0 to 100.");
        return false;
    }
    screen->view.ranking.percent_limit = limit;
    return true;
}

void menu_prompt_for_limit(struct screen *screen)
{
    screen->prompt = (struct prompt){"hide rows under (percent):", .accept = accept_limit};
    prompt_suggest(&screen->prompt, format_value("%g", screen->view.ranking.percent_limit).text);
}
