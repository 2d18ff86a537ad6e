#include "agg/query/keys.h"

#include "agg/run_info.h"
#include "base/alloc.h"

// The other keys are described by their labels.
static const struct label_key_info derived_keys[KEY_COUNT] = {
    [KEY_SOCKET] = {"socket", "Socket", "the CPU's socket", true},
    [KEY_PARENT] = {"parent", "Parent", "the caller, or the nearest one that matches --parent",
                    false},
    [KEY_DCACHELINE] = {"dcacheline", "Data cache line", "the 64-byte line accessed", false},
    [KEY_DSO] = {"dso", "Object", "the executable, library or kernel", false},
    [KEY_SYMBOL] = {"symbol", "Symbol", "the function (also sym)", false},
    [KEY_SYMOFF] = {"symoff", "Symbol offset", "the sampled instruction, as function+offset",
                    false},
    [KEY_SRCLINE] = {"srcline", "Source line", "the source file and line", false},
    [KEY_SRCFILE] = {"srcfile", "Source file", "the source file", false},
    [KEY_RUNTIME] = {"runtime", "Runtime", "java, node, python, ruby, php, native or kernel",
                     false},
};

// Where a prefix fits several keys, these win, in this order.
static const struct {
    const char *name;
    enum sort_key key;
} preferred_prefixes[] = {
    {"comm", KEY_COMM}, {"command", KEY_COMM},  {"pid", KEY_PID},         {"tgid", KEY_PID},
    {"dso", KEY_DSO},   {"symbol", KEY_SYMBOL}, {"srcline", KEY_SRCLINE},
};

const struct label_key_info *key_get_info(enum sort_key key)
{
    enum label_id label = key_get_label(key);
    return derived_keys[key].name || label == LABEL_COUNT ? &derived_keys[key]
                                                          : &label_descriptors[label].sort_key;
}

static enum sort_key find_key_by_prefix(const char *prefix)
{
    size_t length = strlen(prefix);
    for (size_t i = 0; i < countof(preferred_prefixes); i++)
        if (strncasecmp(preferred_prefixes[i].name, prefix, length) == 0)
            return preferred_prefixes[i].key;
    enum sort_key key = 0;
    while (key < KEY_COUNT && strncasecmp(key_get_info(key)->name, prefix, length) != 0)
        key++;
    return key;
}

static bool reject_key(const char *name, struct error *error)
{
    char names[KEY_COUNT * 16];
    char *end = names;
    for (enum sort_key key = 0; key < KEY_COUNT; key++)
        end = stpcpy(stpcpy(end, key ? ", " : ""), key_get_info(key)->name);
    return error_usage(error, "unknown sort key '%s'; choose from %s", name, names);
}

bool sort_keys_equal(const struct sort_keys *a, const struct sort_keys *b)
{
    return a->count == b->count && memcmp(a->keys, b->keys, a->count * sizeof *a->keys) == 0;
}

bool sort_keys_have(const struct sort_keys *sort_keys, enum sort_key key)
{
    for (size_t i = 0; i < sort_keys->count; i++)
        if (sort_keys->keys[i] == key)
            return true;
    return false;
}

bool sort_keys_parse(const char *list, struct sort_keys *sort_keys, struct error *error)
{
    struct sort_keys parsed = {0};
    if (*list == '+') {
        parsed = (struct sort_keys){3, {KEY_COMM, KEY_DSO, KEY_SYMBOL}};
        list++;
    }
    AUTO_FREE char *copy = alloc_string(list);
    for (char *rest = copy, *name; (name = strtok_r(rest, ", \t", &rest));) {
        enum sort_key key = find_key_by_prefix(name);
        if (key == KEY_COUNT)
            return reject_key(name, error);
        if (sort_keys_have(&parsed, key))
            continue;
        if (parsed.count == SORT_KEYS_MAX)
            return error_usage(error, "too many sort keys; give %d at most", SORT_KEYS_MAX);
        parsed.keys[parsed.count++] = key;
    }
    if (!parsed.count)
        return error_usage(error, "no sort keys; give a list such as comm,dso,symbol");
    *sort_keys = parsed;
    return true;
}

struct sort_keys sort_keys_get_default(const struct run_info *run, size_t event)
{
    const struct event_info *info = &run->events[event];
    const struct {
        enum sort_key key;
        bool is_enabled;
    } choices[] = {
        {KEY_HOST, run->is_merged},
        {KEY_COMM, true},
        {KEY_STATE, info->type.kind == VALUE_WAIT_TIME},
        {KEY_DSO, true},
        {KEY_SYMBOL, !info->has_branches},
        {KEY_SYMBOL_FROM, info->has_branches},
        {KEY_SYMBOL_TO, info->has_branches},
        {KEY_TRACE, info->has_trace},
    };
    struct sort_keys chosen = {0};
    for (size_t i = 0; i < countof(choices); i++)
        if (choices[i].is_enabled)
            chosen.keys[chosen.count++] = choices[i].key;
    return chosen;
}
