#include "ui/options/table.h"

const struct argp_option option_table[] = {
#define HEADING(title) {.doc = (title)},
#define SHORT(letter, long_name, value, help, ...)                                                 \
    {long_name, letter, value, __VA_ARGS__ + 0, help, 0},
#define LONG SHORT
#define ALIAS(key, long_name, value) SHORT(key, long_name, value, nullptr, OPTION_HIDDEN)
#include "ui/options/table.def"
    {0},
};

const struct argp_option *option_find(int key)
{
    for (const struct argp_option *option = option_table; option->key || option->doc; option++)
        if (key && option->key == key)
            return option;
    return nullptr;
}

struct formatted_value option_get_name(int key)
{
    const struct argp_option *option = option_find(key);
    return option_has_letter(option) ? format_value("-%c", key)
                                     : format_value("--%s", option->name);
}
