#include "ui/tui/prompt.h"

#include "base/text.h"

#include <limits.h>
#include <wchar.h>

void prompt_suggest(struct prompt *prompt, const char *text)
{
    TEXT_COPY(prompt->text, text);
    prompt->is_suggestion = true;
}

static bool insert(struct prompt *prompt, input_key key)
{
    char character[MB_LEN_MAX + 1] = "";
    if (key >= INPUT_UP || wcrtomb(character, (wchar_t)key, &(mbstate_t){0}) == (size_t)-1 ||
        !text_is_clean(character))
        return false;
    size_t length = prompt->is_suggestion && key != ',' ? 0 : strlen(prompt->text);
    text_copy(prompt->text + length, sizeof prompt->text - length, character);
    return true;
}

bool prompt_edit(struct prompt *prompt, input_key key)
{
    AUTO_FREE char *before = alloc_string(prompt->text);
    if (key == INPUT_BACKSPACE)
        text_copy(prompt->text, MAX(strlen(before), 1), before);
    else if (key == INPUT_CONTROL('u') || key == INPUT_CONTROL('w'))
        prompt->text[0] = 0;
    else if (key != INPUT_RIGHT && !insert(prompt, key))
        return false;
    prompt->is_suggestion = false;
    return true;
}

void line_add_prompt(struct line_buffer *line, const struct prompt *prompt, int width)
{
    line_addf(line, STYLE_KEY, "%s ", prompt->label);
    line_add(line, (struct style){.underline = prompt->is_suggestion}, prompt->text);
    line_add(line, STYLE_ACCENT, "▏");
    int excess = line_width(line) - MAX(width, 1);
    if (excess > 0)
        arrdeln(line->cells, 0, excess);
}
