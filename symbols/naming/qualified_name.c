#include "symbols/naming/qualified_name.h"

#include "base/text_span.h"
#include "symbols/naming/demangle.h"
#include "symbols/naming/name_key.h"

// Without a compiler's suffix such as ".localalias".
static struct text_span get_c_stem(const char *stored)
{
    return (struct text_span){stored,
                              MIN(strcspn(stored, "."), qualified_name_get_symbol_length(stored))};
}

// A reserved identifier, or a C library's name for a variant with another integer or float type.
static bool has_alias_form(struct text_span stem)
{
    static const char *const suffixes[] = {"64", "64v2", "f32", "f32x", "f64x", "f128"};
    for (size_t i = 0; i < countof(suffixes); i++)
        if (text_span_ends_with(stem, suffixes[i]))
            return true;
    return text_span_starts_with(stem, "_");
}

static identity get_signature_id(const char *stored)
{
    return name_key_get_signature(stored, qualified_name_get_symbol_length(stored)).id;
}

bool qualified_name_is_other_function(const char *first, const char *second)
{
    if (demangle_is_mangled(first) && demangle_is_mangled(second))
        return get_signature_id(first) != get_signature_id(second);
    // An alias may also add a prefix, as in "je_malloc".
    struct text_span a = get_c_stem(first), b = get_c_stem(second);
    size_t length = MIN(a.length, b.length);
    return !has_alias_form(a) && !has_alias_form(b) &&
           memcmp(a.text + a.length - length, b.text + b.length - length, length) != 0;
}

struct display_name qualified_name_format(const char *stored, bool demangles, struct arena *strings)
{
    size_t length = qualified_name_get_symbol_length(stored);
    const char *symbol = arena_copy_string(strings, stored, length), *rest = stored + length;
    const char *base_name = demangles ? demangle_name(symbol, strings) : symbol;
    if (!*rest)
        return (struct display_name){base_name, nullptr};
    AUTO_FREE char *name = alloc_string(
        demangles && *rest == QUALIFIER_OVERLOAD ? demangle_signature(symbol, strings) : base_name);
    if (*rest == QUALIFIER_COLLISION || *rest == QUALIFIER_OVERLOAD) {
        length = qualified_name_get_symbol_length(++rest);
        if (length)
            alloc_append(&name, " (%.*s)", (int)length, rest);
        rest += length;
    }
    if (*rest) {
        const char *other = demangles ? demangle_name(rest + 1, strings) : rest + 1;
        if (demangles && strcmp(other, base_name) == 0)
            other = demangle_signature(rest + 1, strings);
        alloc_append(&name, " (or %s%s)", other, *rest == QUALIFIER_FOLDED_MANY ? ", ..." : "");
    }
    return (struct display_name){arena_copy_string(strings, name, strlen(name)), base_name};
}
