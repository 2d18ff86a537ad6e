#include "ui/tui/input.h"

#include "base/text.h"

struct input_key_name input_get_key_name(input_key key, enum charset charset)
{
    static const struct {
        input_key key;
        const char *word, *symbol;
    } names[] = {
        {INPUT_UP, "Up", "↑"},
        {INPUT_DOWN, "Down", "↓"},
        {INPUT_LEFT, "Left", "←"},
        {INPUT_RIGHT, "Right", "→"},
        {INPUT_ENTER, "Enter", "⏎"},
        {INPUT_PAGE_UP, "PgUp", nullptr},
        {INPUT_PAGE_DOWN, "PgDn", nullptr},
        {INPUT_HOME, "Home", nullptr},
        {INPUT_END, "End", nullptr},
        {INPUT_TAB, "Tab", nullptr},
        {INPUT_BACK_TAB, "Shift-Tab", nullptr},
        {INPUT_ESCAPE, "Esc", nullptr},
        {INPUT_BACKSPACE, "Backspace", nullptr},
        {' ', "Space", nullptr},
    };
    struct input_key_name name = {{key > ' ' && key < INPUT_BACKSPACE ? (char)key : 0}};
    for (size_t i = 0; i < countof(names); i++)
        if (names[i].key == key)
            TEXT_COPY(name.text,
                      charset == CHARSET_UTF8 && names[i].symbol ? names[i].symbol : names[i].word);
    return name;
}
