#include "symbols/table/listing.h"

#include <fcntl.h>

static constexpr size_t BUFFER_SIZE = 128 * KIB;
static constexpr size_t LISTING_SIZE_MAX = 1024 * MIB;

static constexpr size_t OBJDUMP_FLAGS = 7;

static bool is_one_of(char character, const char *characters)
{
    return character && strchr(characters, character);
}

// The flags are seven columns, most of them blank: "g     F .text".
static bool has_objdump_flags(struct text_span line)
{
    static const char *const columns[OBJDUMP_FLAGS + 1] = {"lgu! ", "w ",  "C ",   "W ",
                                                           "Ii ",   "dD ", "FfO ", " "};
    for (size_t i = 0; i < countof(columns); i++)
        if (i >= line.length || !is_one_of(line.text[i], columns[i]))
            return false;
    return true;
}

// Skips what objdump puts before a name: a version, which is padded, and a visibility.
static void skip_objdump_notes(struct text_span *line, bool is_dynamic)
{
    struct text_span rest = *line;
    struct text_span field = text_span_take_field(&rest);
    if (rest.length && (is_dynamic || field.text[0] == '(') &&
        (text_span_equals(field, "Base") || isupper((uint8_t)field.text[field.text[0] == '('])) &&
        !memchr(field.text, ':', field.length))
        *line = rest;
    rest = *line;
    field = text_span_take_field(&rest);
    if (rest.length &&
        (text_span_equals(field, ".hidden") || text_span_equals(field, ".protected") ||
         text_span_equals(field, ".internal")))
        *line = rest;
}

static bool parse_objdump(struct text_span *line, struct listing_symbol *listed)
{
    const char *flags = line->text;
    text_span_skip(line, OBJDUMP_FLAGS);
    struct text_span section = text_span_take_field(line);
    if (text_span_starts_with(section, "*") || flags[5] == 'd' ||
        !text_span_take_hex(line, &listed->symbol.size))
        return false;
    skip_objdump_notes(line, flags[5] == 'D');
    listed->is_code = flags[6] == 'F' || flags[4] == 'i' ||
                      (flags[6] == ' ' && text_span_starts_with(section, ".text"));
    listed->symbol.rank = flags[1] == 'w'   ? SYMBOL_RANK_WEAK
                          : flags[0] == 'l' ? SYMBOL_RANK_LOCAL
                                            : SYMBOL_RANK_GLOBAL;
    return true;
}

static bool parse_nm(struct text_span *line, struct listing_symbol *listed)
{
    struct text_span rest = *line;
    // `nm -S` puts a size first. One letter is a type, though it may be a digit too.
    if (text_span_take_field(&rest).length > 1 && !text_span_take_hex(line, &listed->symbol.size))
        return false;
    struct text_span field = text_span_take_field(line);
    if (field.length != 1 || !is_one_of(field.text[0], "TtWwiBbDdRrVvGgSsu"))
        return false;
    char type = field.text[0];
    listed->is_code = is_one_of(type, "TtWwi");
    listed->symbol.rank = is_one_of(type, "WwVv") ? SYMBOL_RANK_WEAK
                          : type >= 'a'           ? SYMBOL_RANK_LOCAL
                                                  : SYMBOL_RANK_GLOBAL;
    return true;
}

// Removes " [module]" from the end. A demangled name may end in "[clone .cold]" or "[abi:cxx11]".
static struct text_span take_module(struct text_span *name)
{
    const char *open =
        name->text[name->length - 1] == ']' ? memrchr(name->text, '[', name->length) : nullptr;
    struct text_span rest = *name;
    struct text_span first = text_span_take_field(&rest);
    if (!open || open != rest.text || memchr(open, ' ', rest.length))
        return (struct text_span){0};
    *name = first;
    return (struct text_span){open + 1, rest.length - 2};
}

bool listing_parse_line(struct text_span line, struct listing_symbol *listed)
{
    *listed = (struct listing_symbol){0};
    size_t digits = text_span_peek_hex(line, &listed->symbol.start);
    if (!digits || digits == line.length)
        return false;
    // Blanks count in objdump's flags, which start one column after the address.
    line = (struct text_span){line.text + digits + 1, line.length - digits - 1};
    bool is_objdump = has_objdump_flags(line);
    if (!is_objdump)
        text_span_skip(&line, 0);
    if (!(is_objdump ? parse_objdump : parse_nm)(&line, listed) || !line.length ||
        line.text[0] == '$')
        return false;
    listed->module = take_module(&line);
    listed->symbol.name = line.text;
    const char *tab = memchr(line.text, '\t', line.length); // `nm -l` adds a source location.
    listed->symbol.length = tab ? (size_t)(tab - line.text) : line.length;
    listed->symbol.is_open_ended = !listed->symbol.size;
    if (listed->symbol.is_open_ended)
        listed->symbol.size = UINT32_MAX;
    return true;
}

static size_t get_complete_lines_size(const char *text, size_t size)
{
    while (size && text[size - 1] != '\n' && text[size - 1] != '\r')
        size--;
    return size;
}

bool listing_read(const char *path, listing_handler *handle, void *context, struct error *error)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (file < 0)
        return error_fail(error, "cannot open %s: %m", path);
    AUTO_FREE char *buffer = alloc_bytes(BUFFER_SIZE);
    for (size_t size = 0, total_size = 0; total_size < LISTING_SIZE_MAX;) {
        ssize_t length = read(file, buffer + size, BUFFER_SIZE - size);
        if (length < 0)
            return error_fail(error, "cannot read %s: %m", path);
        if (!total_size && line_reader_is_utf16(bytes_of(buffer, length)))
            return error_fail(error, "%s is in UTF-16; convert it with `iconv -f UTF-16`", path);
        if (memchr(buffer + size, 0, length))
            return error_fail(error, "%s is not text; list its symbols with `nm` first", path);
        total_size += length;
        size += length;

        size_t complete_size = length ? get_complete_lines_size(buffer, size) : size;
        if (!complete_size && size == BUFFER_SIZE)
            complete_size = size; // The name is truncated, and its remainder fails to parse.
        struct line_reader lines = line_reader_open(bytes_of(buffer, complete_size));
        struct listing_symbol listed;
        for (struct text_span line; line_reader_next(&lines, &line);)
            if (listing_parse_line(line, &listed))
                handle(context, &listed);
        if (!length)
            return true;
        size -= complete_size;
        memmove(buffer, buffer + complete_size, size);
    }
    return error_fail(error, "%s is over the limit of %zu MB for a list of symbols", path,
                      LISTING_SIZE_MAX / MIB);
}
