#include "ui/tui/actions.h"

const struct action_info action_table[ACTION_COUNT] = {
#define ACTION(name, group, ...) [name] = {ACTION_GROUP_##group, __VA_ARGS__},
#include "ui/tui/actions.def"
#undef ACTION
};

const char *const action_group_titles[ACTION_GROUP_COUNT] = {
    [ACTION_GROUP_MOVING] = "Moving",     [ACTION_GROUP_TABLE] = "List",
    [ACTION_GROUP_FLAME] = "Flame graph", [ACTION_GROUP_ANNOTATE] = "Annotate",
    [ACTION_GROUP_ZOOM] = "Zoom",         [ACTION_GROUP_VIEWS] = "Views",
    [ACTION_GROUP_TIME] = "Time",         [ACTION_GROUP_GENERAL] = "General",
};

bool action_group_is_shared(enum action_group group)
{
    return group != ACTION_GROUP_TABLE && group != ACTION_GROUP_FLAME &&
           group != ACTION_GROUP_ANNOTATE;
}

// The views' own groups come before the shared ones that they shadow.
enum action action_of_key(enum action_group view, input_key key)
{
    for (enum action action = ACTION_NONE + 1; key && action < ACTION_COUNT; action++) {
        const struct action_info *info = &action_table[action];
        if (info->group != view && !action_group_is_shared(info->group))
            continue;
        for (size_t i = 0; i < ACTION_KEYS_MAX; i++)
            if (info->keys[i] == key)
                return action;
    }
    return ACTION_NONE;
}

input_key action_key_in(enum action_group view, enum action action)
{
    for (size_t i = 0; i < ACTION_KEYS_MAX; i++)
        if (action_of_key(view, action_table[action].keys[i]) == action)
            return action_table[action].keys[i];
    return INPUT_NONE;
}

struct formatted_value action_keys(enum action action, enum charset charset)
{
    struct formatted_value keys = {""};
    char *end = keys.text;
    for (size_t i = 0; i < ACTION_KEYS_MAX && action_table[action].keys[i]; i++)
        end = stpcpy(stpcpy(end, i ? " " : ""),
                     input_get_key_name(action_table[action].keys[i], charset).text);
    return keys;
}

int action_get_row_delta(enum action action, int page_height)
{
    const int deltas[ACTION_COUNT] = {
        [ACTION_UP] = -1,
        [ACTION_DOWN] = 1,
        [ACTION_PAGE_UP] = -page_height,
        [ACTION_PAGE_DOWN] = page_height,
        [ACTION_FIRST] = -INT32_MAX,
        [ACTION_LAST] = INT32_MAX,
    };
    return deltas[action];
}
