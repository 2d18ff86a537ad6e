#include "agg/formats/folded/syntax.h"

static const struct {
    const char *prefix, *suffix;
    enum language language;
} FILE_PATTERNS[] = {
    {"", ".py", LANGUAGE_PYTHON},      {"<frozen ", ">", LANGUAGE_PYTHON},
    {"<string", ">", LANGUAGE_PYTHON}, {"<stdin", ">", LANGUAGE_PYTHON},
    {"", ".java", LANGUAGE_JAVA},      {"", ".kt", LANGUAGE_JAVA},
    {"", ".scala", LANGUAGE_JAVA},     {"", ".groovy", LANGUAGE_JAVA},
    {"", ".clj", LANGUAGE_JAVA},       {"", ".js", LANGUAGE_NODE},
    {"", ".mjs", LANGUAGE_NODE},       {"", ".cjs", LANGUAGE_NODE},
    {"", ".jsx", LANGUAGE_NODE},       {"", ".ts", LANGUAGE_NODE},
    {"", ".mts", LANGUAGE_NODE},       {"", ".tsx", LANGUAGE_NODE},
    {"node:", "", LANGUAGE_NODE},      {"", ".rb", LANGUAGE_RUBY},
    {"", ".erb", LANGUAGE_RUBY},       {"", ".rake", LANGUAGE_RUBY},
    {"", ".ru", LANGUAGE_RUBY},        {"<internal:", ">", LANGUAGE_RUBY},
    {"", ".php", LANGUAGE_PHP},        {"", ".phtml", LANGUAGE_PHP},
};

bool folded_get_next_line(struct line_reader *block, struct import_line *line)
{
    while (import_lines_read_from_block(block, line))
        if (!folded_is_comment(line))
            return true;
    return false;
}

bool folded_parse_line(const struct import_line *line, struct folded_stack *stack)
{
    const char *start = line->text.text, *end = start + line->text.length;
    const char *cursor = end;
    while (cursor > start && !text_span_is_blank(cursor[-1]))
        cursor--;
    stack->names = (struct text_span){start, cursor - start};
    while (stack->names.length && text_span_is_blank(start[stack->names.length - 1]))
        stack->names.length--;
    // py-spy writes an empty stack as a space and the weight.
    bool has_separator = cursor > start || line->indent.length;
    if (text_span_equals(stack->names, IMPORT_NO_STACK))
        stack->names.length = 0;
    return has_separator && decimal_parse((struct text_span){cursor, end - cursor}, &stack->weight);
}

struct text_span folded_pop_first_name(struct text_span *names)
{
    const char *end = memchr(names->text, ';', names->length);
    struct text_span first = {names->text, end ? (size_t)(end - names->text) : names->length};
    size_t length = first.length + (end != nullptr);
    *names = (struct text_span){names->text + length, names->length - length};
    return first;
}

char *folded_unescape_name(struct text_span escaped_name)
{
    char *name = alloc_substring(escaped_name.text, escaped_name.length);
    char *out = name;
    for (const char *cursor = name; *cursor;) {
        const char *escaped = *cursor == '\\' ? FOLDED_ESCAPED : "";
        for (char escape[sizeof "\\xNN"]; *escaped; escaped++)
            if (strncmp(cursor, escape, sprintf(escape, "\\x%02x", (uint8_t)*escaped)) == 0)
                break;
        *out++ = *escaped ? *escaped : *cursor;
        cursor += *escaped ? strlen("\\xNN") : 1;
    }
    *out = 0;
    return name;
}

// The writer gives a file's base name, and none that starts with a bracket.
bool folded_split_source_name(struct text_span name, struct text_span *function,
                              struct text_span *file)
{
    const char *separator =
        text_span_ends_with(name, ")") ? text_span_find_last(name, " (") : nullptr;
    if (!separator || separator == name.text)
        return false;
    *function = (struct text_span){name.text, separator - name.text};
    *file = (struct text_span){separator + strlen(" ("),
                               name.length - function->length - strlen(" ()")};
    return file->length && file->text[0] != '[' && !text_span_contains(*file, "/");
}

enum language folded_get_file_language(struct text_span file)
{
    for (size_t i = 0; i < countof(FILE_PATTERNS); i++)
        if (text_span_starts_with(file, FILE_PATTERNS[i].prefix) &&
            text_span_ends_with(file, FILE_PATTERNS[i].suffix))
            return FILE_PATTERNS[i].language;
    return LANGUAGE_NATIVE;
}

enum language folded_find_language(struct text_span names)
{
    enum language language = LANGUAGE_NATIVE;
    for (struct text_span function, file; names.length && !language;)
        if (folded_split_source_name(folded_pop_first_name(&names), &function, &file))
            language = folded_get_file_language(file);
    return language;
}
