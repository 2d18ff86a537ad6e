#include "sampler/runtime/v8/name_index.h"

#include "base/sort.h"
#include "sampler/runtime/v8/utf16.h"

static constexpr size_t WORD_LENGTH_MAX = 96;
static constexpr size_t NESTING_DEPTH_MAX = 4096;
static constexpr uint32_t NO_NAME = UINT32_MAX;

// Any other token is its first character.
enum { TOKEN_WORD = -2, TOKEN_LITERAL = -3 };

struct word {
    size_t length;
    char16_t units[WORD_LENGTH_MAX];
};

// An open bracket.
struct nesting {
    char closer;
    bool is_template;    // `${`
    bool is_condition;   // The parenthesis after `if`, `for` or `while`.
    uint32_t name_index; // Of the class whose body it opens, or NO_NAME.
    // A `class` keyword at this level, whose body has not started.
    bool has_pending_class;
    uint32_t pending_name_index;
};

struct tokenizer {
    struct v8_source_reader reader;
    struct v8_name_index *index;
    struct nesting *stack;      // An stb_ds array. Its first entry is the top level.
    struct word qualified_name; // Of the latest word, such as `a.b`, without `prototype`.
    struct word word;           // The latest.
    int previous, before_previous;
    bool follows_class;             // The previous token is the keyword `class`.
    bool follows_assigned_function; // The latest word is `function` in `NAME = function`.
    bool is_unbalanced;
};

static bool is_space(int unit)
{
    return unit == ' ' || (unit >= '\t' && unit <= '\r') || unit == 0xa0 || unit == 0xfeff ||
           v8_source_is_line_terminator(unit);
}

static bool is_word_unit(int unit)
{
    return (unsigned)((unit | 0x20) - 'a') < 26 || (unsigned)(unit - '0') < 10 || unit == '_' ||
           unit == '$' || unit == '#' || (unit >= 0x80 && !is_space(unit));
}

static bool is_keyword(const struct word *word, const char *keyword)
{
    size_t i = 0;
    while (i < word->length && keyword[i] == word->units[i])
        i++;
    return i == word->length && !keyword[i];
}

static bool is_any_keyword(const struct word *word, const char *const *keywords)
{
    for (; *keywords; keywords++)
        if (is_keyword(word, *keywords))
            return true;
    return false;
}

// Whether the previous token is one of `keywords`, and not a property of that name.
static bool follows_keyword(const struct tokenizer *tokenizer, const char *const *keywords)
{
    return tokenizer->previous == TOKEN_WORD && tokenizer->before_previous != '.' &&
           is_any_keyword(&tokenizer->word, keywords);
}

static uint32_t append_name(struct tokenizer *tokenizer, const struct word *word)
{
    char name[3 * WORD_LENGTH_MAX + 1];
    v8_utf16_convert(word->units, word->length, name, sizeof name);
    uint32_t name_index = arrlenu(tokenizer->index->names);
    size_t size = strlen(name) + 1;
    memcpy(arraddnptr(tokenizer->index->names, size), name, size);
    return name_index;
}

static void qualify_word(struct tokenizer *tokenizer, const struct word *word)
{
    struct word *name = &tokenizer->qualified_name;
    if (tokenizer->previous != '.' || tokenizer->before_previous != TOKEN_WORD ||
        name->length + word->length >= WORD_LENGTH_MAX) {
        *name = *word;
    } else if (!is_keyword(word, "prototype")) {
        name->units[name->length++] = '.';
        memcpy(name->units + name->length, word->units, word->length * sizeof *word->units);
        name->length += word->length;
    }
}

// A class is named by the word after `class`, or else by the one in `NAME = class`.
static void scan_word(struct tokenizer *tokenizer, int first)
{
    struct word word = {1, {first}};
    while (is_word_unit(v8_source_peek(&tokenizer->reader))) {
        int unit = v8_source_take(&tokenizer->reader);
        if (word.length < WORD_LENGTH_MAX)
            word.units[word.length++] = unit;
    }
    struct nesting *level = &arrlast(tokenizer->stack);
    bool is_name = tokenizer->follows_class && !is_keyword(&word, "extends");
    tokenizer->follows_class = tokenizer->previous != '.' && is_keyword(&word, "class");
    bool is_assigned = tokenizer->previous == '=' && tokenizer->before_previous == TOKEN_WORD;
    if (tokenizer->follows_class) {
        level->has_pending_class = true;
        level->pending_name_index =
            is_assigned ? append_name(tokenizer, &tokenizer->word) : NO_NAME;
    } else if (is_name) {
        level->pending_name_index = append_name(tokenizer, &word);
    }
    tokenizer->follows_assigned_function = is_assigned && is_keyword(&word, "function");
    if (!tokenizer->follows_assigned_function)
        qualify_word(tokenizer, &word);
    tokenizer->word = word;
}

static void open_bracket(struct tokenizer *tokenizer, struct nesting nesting)
{
    tokenizer->is_unbalanced |= arrlenu(tokenizer->stack) == NESTING_DEPTH_MAX;
    arrput(tokenizer->stack, nesting);
}

// Skips the rest of a literal that ends with `delimiter`. Returns false at a template's `${`.
static bool skip_literal(struct tokenizer *tokenizer, int delimiter)
{
    struct v8_source_reader *reader = &tokenizer->reader;
    bool is_in_set = false; // A regular expression's `[...]`.
    for (int unit; (unit = v8_source_take(reader)) != delimiter || is_in_set;) {
        if (unit == V8_SOURCE_END || (unit == '\n' && delimiter != '`')) {
            tokenizer->is_unbalanced = true;
            break;
        }
        if (unit == '\\') {
            if (v8_source_take(reader) == '\r')
                v8_source_take_if(reader, '\n');
        } else if (delimiter == '/' && (unit == '[' || unit == ']')) {
            is_in_set = unit == '[';
        } else if (delimiter == '`' && unit == '$' && v8_source_take_if(reader, '{')) {
            open_bracket(tokenizer,
                         (struct nesting){'}', .is_template = true, .name_index = NO_NAME});
            return false;
        }
    }
    return true;
}

// `first` was consumed. False if it starts no comment.
static bool skip_comment(struct v8_source_reader *reader, int first)
{
    if (first == '/' && v8_source_take_if(reader, '*')) {
        for (int unit; (unit = v8_source_take(reader)) != V8_SOURCE_END;)
            if (unit == '*' && v8_source_take_if(reader, '/'))
                break;
        return true;
    }
    if (!(first == '/' && v8_source_take_if(reader, '/')) &&
        !(first == '#' && v8_source_take_if(reader, '!')))
        return false;
    for (int unit = 0; unit != V8_SOURCE_END && !v8_source_is_line_terminator(unit);)
        unit = v8_source_take(reader);
    return true;
}

static void scan_opener(struct tokenizer *tokenizer, int opener)
{
    static const char *const CONDITION_KEYWORDS[] = {"if", "for", "while", nullptr};
    struct nesting *level = &arrlast(tokenizer->stack);
    struct nesting nesting = {opener == '(' ? ')' : (char)(opener + 2), .name_index = NO_NAME};
    if (opener == '(') {
        nesting.is_condition = follows_keyword(tokenizer, CONDITION_KEYWORDS);
        uint32_t name_index =
            tokenizer->follows_assigned_function && tokenizer->previous == TOKEN_WORD
                ? append_name(tokenizer, &tokenizer->qualified_name)
                : level->name_index;
        if (name_index != NO_NAME)
            arrput(tokenizer->index->entries,
                   (uint64_t)(tokenizer->reader.offset - 1) << 32 | name_index);
    } else if (opener == '{' && level->has_pending_class) {
        nesting.name_index = level->pending_name_index;
        level->has_pending_class = false;
    }
    open_bracket(tokenizer, nesting);
}

// Returns the token. A closing brace is assumed to end a statement, and not an object literal.
static int scan_closer(struct tokenizer *tokenizer, int closer)
{
    if (arrlast(tokenizer->stack).closer != closer) {
        tokenizer->is_unbalanced = true;
        return closer;
    }
    struct nesting nesting = arrpop(tokenizer->stack);
    if (nesting.is_template)
        return skip_literal(tokenizer, '`') ? TOKEN_LITERAL : '{';
    return closer == '}' || nesting.is_condition ? ';' : TOKEN_LITERAL;
}

static bool allows_regexp(const struct tokenizer *tokenizer)
{
    static const char *const OPERATOR_KEYWORDS[] = {
        "return", "typeof", "case",  "in",    "of",     "else",       "do",
        "void",   "throw",  "yield", "await", "delete", "instanceof", nullptr};
    return tokenizer->previous == TOKEN_WORD ? follows_keyword(tokenizer, OPERATOR_KEYWORDS)
                                             : tokenizer->previous != TOKEN_LITERAL;
}

// Returns the token. The end of any operand but a word is a TOKEN_LITERAL.
static int scan_punctuation(struct tokenizer *tokenizer, int first)
{
    // `class` is a property's name unless a name, `extends` or the body follows it.
    if (tokenizer->follows_class && first != '{')
        arrlast(tokenizer->stack).has_pending_class = false;
    tokenizer->follows_class = false;
    switch (first) {
    case '/':
        if (!allows_regexp(tokenizer))
            return first;
        [[fallthrough]];
    case '"':
    case '\'':
    case '`':
        return skip_literal(tokenizer, first) ? TOKEN_LITERAL : '{';
    case '(':
    case '[':
    case '{':
        scan_opener(tokenizer, first);
        return first;
    case ')':
    case ']':
    case '}':
        return scan_closer(tokenizer, first);
    case '+':
    case '-':
        return v8_source_take_if(&tokenizer->reader, first) ? TOKEN_LITERAL : first;
    default:
        return first;
    }
}

bool v8_name_index_init(struct v8_name_index *index, const struct v8_source *source)
{
    *index = (struct v8_name_index){};
    struct tokenizer tokenizer = {.reader.source = source, .index = index};
    open_bracket(&tokenizer, (struct nesting){.name_index = NO_NAME});
    for (int token; !tokenizer.is_unbalanced &&
                    (token = v8_source_take(&tokenizer.reader)) != V8_SOURCE_END;) {
        if (is_space(token) || skip_comment(&tokenizer.reader, token))
            continue;
        if (is_word_unit(token)) {
            scan_word(&tokenizer, token);
            token = TOKEN_WORD;
        } else {
            token = scan_punctuation(&tokenizer, token);
        }
        tokenizer.before_previous = tokenizer.previous;
        tokenizer.previous = token;
    }
    if (tokenizer.is_unbalanced || tokenizer.reader.failed || arrlenu(tokenizer.stack) != 1)
        v8_name_index_deinit(index);
    arrfree(tokenizer.stack);
    return !tokenizer.reader.failed;
}

void v8_name_index_deinit(struct v8_name_index *index)
{
    arrfree(index->names);
    arrfree(index->entries);
}

size_t v8_name_index_get_size(const struct v8_name_index *index)
{
    return arrcap(index->names) + arrcap(index->entries) * sizeof *index->entries;
}

const char *v8_name_index_find(const struct v8_name_index *index, uint32_t offset)
{
    size_t count = SORT_UPPER_BOUND(index->entries, (uint64_t)offset << 32 | UINT32_MAX);
    return count && index->entries[count - 1] >> 32 == offset
               ? index->names + (uint32_t)index->entries[count - 1]
               : nullptr;
}
