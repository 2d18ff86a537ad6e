// The one table of what keys do. It yields the dispatch, the help and the manual.
#pragma once

#include "ui/present/format.h"
#include "ui/tui/input.h"

// A key is looked up in the view's own group first, then in those that all views share.
enum action_group {
    ACTION_GROUP_MOVING,
    ACTION_GROUP_TABLE, // The list of functions.
    ACTION_GROUP_FLAME,
    ACTION_GROUP_ANNOTATE,
    ACTION_GROUP_ZOOM,
    ACTION_GROUP_VIEWS,
    ACTION_GROUP_TIME,
    ACTION_GROUP_GENERAL,
    ACTION_GROUP_COUNT,
};

enum action : uint8_t {
    ACTION_NONE,
#define ACTION(name, ...) name,
#include "ui/tui/actions.def"
#undef ACTION
    ACTION_COUNT,
};

enum { ACTION_KEYS_MAX = 3 };

struct action_info {
    enum action_group group;
    input_key keys[ACTION_KEYS_MAX]; // INPUT_NONE after the last.
    const char *hint;                // A word or two for the bottom line.
    const char *help;
};

// Actions run from ACTION_NONE + 1 up to ACTION_COUNT, group by group.
extern const struct action_info action_table[ACTION_COUNT];
extern const char *const action_group_titles[ACTION_GROUP_COUNT];
bool action_group_is_shared(enum action_group group);

// What a key does in a view whose own group is `view`.
enum action action_of_key(enum action_group view, input_key key);
input_key action_key_in(enum action_group view, enum action action); // INPUT_NONE if shadowed.

struct formatted_value action_keys(enum action action, enum charset charset); // "Right m"

// The rows by which `action` moves a cursor, or 0. INT32_MAX rows reach either end.
int action_get_row_delta(enum action action, int page_height);
