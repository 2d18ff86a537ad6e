#include "ui/present/names.h"

#include <ctype.h>

static bool follows(const char *name, const char *position, const char *word)
{
    size_t length = strlen(word);
    return (size_t)(position - name) >= length && memcmp(position - length, word, length) == 0;
}

// Whether the bracket at `place` opens arguments. Those of `operator<<`, of Rust's `<T as Trait>`
// and of Go's `(*T)` do not.
static bool opens_arguments(const char *name, const char *position)
{
    if (position == name || follows(name, position, "operator"))
        return false;
    if (*position == '(')
        return !strchr(" .:", position[-1]);
    return isalnum((uint8_t)position[-1]) || strchr("_]}", position[-1]) ||
           follows(name, position, "::");
}

static const char *closing_bracket(const char *position, const char brackets[2])
{
    for (int depth = 0; *position; position++) {
        depth += *position == brackets[0];
        bool is_arrow = *position == '>' && position[-1] == '-';
        if (*position == brackets[1] && !is_arrow && --depth == 0)
            return position;
    }
    return nullptr;
}

// Empties each outermost pair of brackets, in place.
static void drop_arguments(char *name, const char brackets[2])
{
    char *out = name;
    for (const char *in = name; *in;) {
        *out = *in++;
        if (*out == brackets[0] && opens_arguments(name, out)) {
            const char *end = closing_bracket(in - 1, brackets);
            if (!end) {
                memmove(out + 1, in, strlen(in) + 1);
                return;
            }
            in = end;
        }
        out++;
    }
    *out = 0;
}

// Whether the dot at `position` starts a compiler's suffix, as in "parse.isra.0".
static bool is_clone_suffix(const char *position)
{
    static const char *const suffixes[] = {"cold", "constprop", "isra", "llvm", "lto_priv", "part"};
    size_t length = strcspn(++position, ".");
    for (size_t i = 0; i < countof(suffixes); i++)
        if (strlen(suffixes[i]) == length && memcmp(suffixes[i], position, length) == 0)
            return true;
    return !length || isdigit((uint8_t)*position);
}

// The longest tail that starts at a scope and fits, or else the last scope.
static const char *inner_scopes(const char *name, int width)
{
    const char *tail = name;
    int depth = 0;
    int excess = text_width(name) - width;
    for (const char *position = name; *position && tail - name < excess; position++) {
        depth += (strchr("<([{", *position) != nullptr) - (depth && strchr(">)]}", *position));
        if (!depth &&
            (strchr("/\\#", *position) || (*position == '.' && !is_clone_suffix(position))))
            tail = position + 1;
        else if (!depth && position[0] == ':' && position[1] == ':' && position[2] != '<')
            tail = position + 2;
    }
    return tail;
}

// What tells "[libz.so.1+0x3a40]" from its neighbours is its end. False if that does not fit.
static bool add_unnamed(struct line_buffer *line, struct style style, const char *name, int width)
{
    const char *offset = *name == '[' ? strrchr(name, '+') : nullptr;
    int available_width = offset && strncmp(offset, "+0x", 3) == 0 ? width - text_width(offset) : 0;
    if (available_width < text_width("[…"))
        return false;
    int end = line_width(line) + available_width;
    line_add(line, style, name);
    line_cut(line, end);
    line_add(line, style, offset);
    return true;
}

void line_add_name(struct line_buffer *line, struct style style, const char *name, int width)
{
    if (text_width(name) <= width) {
        line_add(line, style, name);
        return;
    }
    if (add_unnamed(line, style, name, width))
        return;
    AUTO_FREE char *shorter = alloc_string(name);
    drop_arguments(shorter, "<>");
    if (text_width(shorter) > width)
        drop_arguments(shorter, "()");
    const char *tail = text_width(shorter) > width ? inner_scopes(shorter, width - 1) : shorter;
    AUTO_LINE struct line_buffer fitted = {0};
    line_add(&fitted, style, tail == shorter ? "" : "…");
    line_add(&fitted, style, tail);
    line_cut(&fitted, width);
    line_add_line(line, &fitted);
}

static struct style function_style(const struct function *function)
{
    if (function->is_marker)
        return (struct style){.foreground = STYLE_COLOR_ORANGE};
    return function->in_kernel ? STYLE_KERNEL : STYLE_PLAIN;
}

void line_add_function(struct line_buffer *line, const struct function *function, int width)
{
    int mark_width = text_width(INLINED_MARK);
    bool marked = function->is_inlined && width >= MIN(text_width(function->name), 16) + mark_width;
    line_add_name(line, function_style(function), function->name, width - marked * mark_width);
    if (marked)
        line_add(line, STYLE_FAINT, INLINED_MARK);
}
