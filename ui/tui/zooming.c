#include "ui/tui/zooming.h"

#include "base/text.h"
#include "ui/present/names.h"
#include "ui/tui/menus.h"
#include "ui/tui/screen.h"

#include <ctype.h>

enum { MENU_NAME_WIDTH = 44 };

static const struct zoom_key {
    enum action action;
    enum filter_kind kind;
    enum sort_key key;
} zoom_keys[] = {
    {ACTION_ZOOM_PROCESS, FILTER_KEY, KEY_PID},   {ACTION_ZOOM_THREAD, FILTER_KEY, KEY_TID},
    {ACTION_ZOOM_OBJECT, FILTER_KEY, KEY_DSO},    {ACTION_ZOOM_KERNEL, FILTER_KERNEL, 0},
    {ACTION_ZOOM_THROUGH, FILTER_THROUGH, 0},     {ACTION_ZOOM_CGROUP, FILTER_KEY, KEY_CGROUP},
    {ACTION_ZOOM_SOCKET, FILTER_KEY, KEY_SOCKET},
};

static bool row_stands_for(const struct pane_selection *selection, const struct table_row *row)
{
    if (selection->function && !(row->function && row->function->id == selection->function->id))
        return false;
    const char *command = table_get_key(selection->table, row, KEY_COMM).text;
    return !selection->command || (command && strcmp(command, selection->command) == 0);
}

// Where the pane has no row for its selection, this queries one, which `result` then owns.
static struct pane_selection resolve_selection(struct screen *screen, struct query_result *result)
{
    struct pane_selection selection = screen_get_selection(screen);
    if (selection.row || (!selection.function && !selection.command))
        return selection;
    struct query query = screen_make_query(&screen->view, &screen->history);
    query.baseline = nullptr;
    query.needs_table = true;
    query.ranking =
        (struct ranking){.keys = {selection.function ? 3 : 1, {KEY_COMM, KEY_DSO, KEY_SYMBOL}}};
    if (selection.function)
        TEXT_COPY(query.ranking.search, selection.function->name);
    screen_submit_query(screen, &query);
    if (!screen_wait_for_query(screen, result))
        return selection;
    selection.table = result->table;
    for (size_t i = 0; i < result->table->row_count && !selection.row; i++)
        if (row_stands_for(&selection, table_get_row(result->table, i)))
            selection.row = table_get_row(result->table, i);
    return selection;
}

static struct key_value value_of(const struct pane_selection *selection, enum sort_key key)
{
    if (key == KEY_DSO && selection->function)
        return (struct key_value){selection->function->dso_id, selection->function->dso, 0};
    return selection->row ? table_get_key(selection->table, selection->row, key)
                          : (struct key_value){0};
}

// With a space after it.
static struct formatted_value get_filter_noun(const struct filter *filter)
{
    if (filter->kind != FILTER_KEY)
        return format_value(filter->kind == FILTER_THROUGH ? "stacks through " : "the ");
    struct formatted_value noun = format_value("%s ", key_get_info(filter->key)->heading);
    if (islower((uint8_t)noun.text[1]))
        noun.text[0] = (char)tolower((uint8_t)noun.text[0]);
    return noun;
}

// What comes before the name in the breadcrumb.
static struct formatted_value label_start(const struct filter *filter)
{
    if (filter->kind == FILTER_THROUGH)
        return (struct formatted_value){"through "};
    bool is_plain =
        filter->kind == FILTER_KERNEL || filter->key == KEY_PID || filter->key == KEY_DSO;
    return is_plain ? (struct formatted_value){""} : get_filter_noun(filter);
}

static bool make_filter(const struct pane_selection *selection, const struct zoom_key *zoom,
                        struct filter *filter)
{
    struct key_value value = {.text = zoom->kind == FILTER_KERNEL ? "kernel" : nullptr};
    if (zoom->kind == FILTER_KEY)
        value = value_of(selection, zoom->key);
    else if (zoom->kind == FILTER_THROUGH && selection->function)
        value = (struct key_value){selection->function->id, selection->function->name, 0};
    if (!value.text)
        return false;
    *filter = (struct filter){zoom->kind, zoom->key, .id = value.id};
    AUTO_FREE char *label = alloc_printf("%s%s", label_start(filter).text, value.text);
    TEXT_COPY(filter->label, label);
    return true;
}

bool zoom_find_selected_process(struct screen *screen, struct filter *filter, pid_t *pid)
{
    AUTO_RESULT struct query_result result = {0};
    struct pane_selection selection = resolve_selection(screen, &result);
    int64_t number = value_of(&selection, KEY_PID).number;
    if (number > 0)
        *pid = (pid_t)number;
    return number > 0 && make_filter(&selection, &zoom_keys[0], filter);
}

static void toggle_filter(struct screen *screen, const struct filter *filter)
{
    struct zoom *zoom = &screen->view.scope.zoom;
    ptrdiff_t index = zoom_find(zoom, filter);
    if (index >= 0)
        zoom_remove(zoom, (size_t)index);
    else if (!zoom_push(zoom, filter))
        screen_show_message(screen, "The zoom is at its limit of %zu steps.", ZOOM_MAX);
}

// Stacks can go through several functions, but a sample has one process, object and so on.
static bool find_toggle(struct screen *screen, const struct pane_selection *selection,
                        const struct zoom_key *zoom, struct filter *filter)
{
    const struct filter *filters = screen->view.scope.zoom.filters, *present = nullptr;
    for (size_t i = 0; i < screen->view.scope.zoom.depth; i++)
        if (filters[i].kind == zoom->kind && filters[i].key == zoom->key)
            present = &filters[i];
    if ((!present || zoom->kind == FILTER_THROUGH) && make_filter(selection, zoom, filter))
        return true;
    if (present)
        *filter = *present;
    return present;
}

void zoom_toggle(struct screen *screen, enum action action)
{
    for (const struct zoom_key *zoom = zoom_keys; zoom < zoom_keys + countof(zoom_keys); zoom++) {
        struct filter filter;
        if (zoom->action != action)
            continue;
        bool needs_row = zoom->kind == FILTER_KEY && zoom->key != KEY_DSO;
        AUTO_RESULT struct query_result result = {0};
        struct pane_selection selection =
            needs_row ? resolve_selection(screen, &result) : screen_get_selection(screen);
        if (find_toggle(screen, &selection, zoom, &filter))
            toggle_filter(screen, &filter);
        else
            screen_show_message(screen, "There is no %s here to zoom into.",
                                zoom->kind == FILTER_KEY ? action_table[action].hint : "function");
    }
}

static void pick_filter(struct screen *screen, const struct dialog_choice *choice)
{
    toggle_filter(screen, &choice->filter);
}

static void pick_details(struct screen *screen, const struct dialog_choice *)
{
    window_open_selection(screen);
}

static void add_choice(struct screen *screen, struct dialog_choice choice, const char *verb,
                       const char *name)
{
    struct line_buffer *line = dialog_add(&screen->dialog, choice);
    line_addf(line, STYLE_KEY, "%-1s  ",
              input_get_key_name(action_table[choice.action].keys[0], screen->charset).text);
    line_add(line, STYLE_PLAIN, verb);
    line_add_name(line, STYLE_STRONG, name, MENU_NAME_WIDTH);
}

static bool has_several_sockets(const struct run_info *run)
{
    for (size_t cpu = 0; cpu < MIN(run->cpu_count, CPUS_MAX); cpu++)
        if (run->socket_of[cpu] != run->socket_of[0])
            return true;
    return false;
}

static void add_zoom_choice(struct screen *screen, enum action action, const struct filter *filter,
                            const char *preposition)
{
    AUTO_FREE char *verb = alloc_printf("Zoom %s %s", preposition, get_filter_noun(filter).text);
    add_choice(screen, (struct dialog_choice){pick_filter, action, .filter = *filter}, verb,
               filter->label + strlen(label_start(filter).text));
}

static void add_zoom_in_choice(struct screen *screen, const struct pane_selection *selection,
                               const struct zoom_key *zoom)
{
    struct filter filter;
    if (find_toggle(screen, selection, zoom, &filter) &&
        zoom_find(&screen->view.scope.zoom, &filter) < 0)
        add_zoom_choice(screen, zoom->action, &filter, "into");
}

static const struct zoom_key *zoom_key_of(enum filter_kind kind, enum sort_key key)
{
    for (size_t i = 0; i < countof(zoom_keys); i++)
        if (zoom_keys[i].kind == kind && zoom_keys[i].key == key)
            return &zoom_keys[i];
    return nullptr;
}

static void add_zoom_choices(struct screen *screen, const struct pane_selection *selection)
{
    const struct run_info *run = screen->result.profile->summary.run;
    for (size_t i = 0; i < countof(zoom_keys); i++)
        if (zoom_keys[i].key != KEY_SOCKET || has_several_sockets(run))
            add_zoom_in_choice(screen, selection, &zoom_keys[i]);
    const struct sort_keys *keys = selection->row ? &selection->table->ranking.keys : nullptr;
    for (size_t i = 0; keys && i < keys->count; i++)
        if (!zoom_key_of(FILTER_KEY, keys->keys[i]) && keys->keys[i] != KEY_SYMBOL)
            add_zoom_in_choice(screen, selection,
                               &(struct zoom_key){ACTION_NONE, FILTER_KEY, keys->keys[i]});

    const struct zoom *zoom = &screen->view.scope.zoom;
    for (const struct filter *filter = zoom->filters; filter < zoom->filters + zoom->depth;
         filter++) {
        const struct zoom_key *key =
            filter->kind == FILTER_THROUGH ? nullptr : zoom_key_of(filter->kind, filter->key);
        add_zoom_choice(screen, key ? key->action : ACTION_NONE, filter, "out of");
    }
}

void menu_open_selection(struct screen *screen)
{
    AUTO_RESULT struct query_result result = {0};
    struct pane_selection selection = resolve_selection(screen, &result);
    const struct function *function = selection.function;
    enum action_group view = screen_pane(screen)->group;
    dialog_open_menu(&screen->dialog, "Menu");
    if (function && !function->is_marker && view != ACTION_GROUP_ANNOTATE)
        add_choice(screen, (struct dialog_choice){.action = ACTION_ANNOTATE}, "Annotate ",
                   function->name);
    add_zoom_choices(screen, &selection);
    if (view != ACTION_GROUP_FLAME)
        add_choice(screen, (struct dialog_choice){.action = ACTION_FLAME}, "Flame graph", "");
    if (screen->session->sampler)
        add_choice(screen, (struct dialog_choice){.action = ACTION_WAITS},
                   "Waiting time, on or off", "");
    if (function || (selection.row && !result.table))
        add_choice(screen, (struct dialog_choice){.pick = pick_details}, "Details of this row", "");
    add_choice(screen, (struct dialog_choice){.action = ACTION_DETAILS},
               "Details of the machine and the run", "");
}
