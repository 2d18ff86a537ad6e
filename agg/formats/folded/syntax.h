// The syntax of one line of folded stacks.
#pragma once

#include "agg/formats/import/decimal.h"
#include "agg/formats/import/lines.h"

#define FOLDED_KERNEL_SUFFIX "_[k]"

// Written as \xNN where they would be misread: a semicolon anywhere in a name, a space at either
// end of a stack, and a "#" at its start.
#define FOLDED_ESCAPED "; #"

struct folded_stack {
    struct text_span names; // Empty for a sample without a stack.
    struct decimal weight;
};

static inline bool folded_is_comment(const struct import_line *line)
{
    return line->text.text[0] == '#';
}

// As import_lines_read_from_block, but it skips comments.
bool folded_get_next_line(struct line_reader *block, struct import_line *line);

// Even on failure, `stack->names` is the text before the last field.
[[nodiscard]] bool folded_parse_line(const struct import_line *line, struct folded_stack *stack);

// Removes the text before the first semicolon from `names`, and returns it.
struct text_span folded_pop_first_name(struct text_span *names);

// Returns an allocated copy without the writer's escape sequences.
char *folded_unescape_name(struct text_span escaped_name);

// Splits "Cart.total (cart.py)" into `*function` and `*file`. Returns false for other names.
bool folded_split_source_name(struct text_span name, struct text_span *function,
                              struct text_span *file);

// The language that a source file's name implies, or LANGUAGE_NATIVE.
enum language folded_get_file_language(struct text_span file);

// That of the first of `names` whose source file implies one, or LANGUAGE_NATIVE.
enum language folded_find_language(struct text_span names);
