#include "agg/formats/folded/frames.h"

#include "agg/formats/folded/syntax.h"

#include <inttypes.h>

// async-profiler marks a method as interpreted, compiled by C1 or C2, or inlined.
static const char *const TIER_SUFFIXES[] = {"_[0]", "_[1]", "_[j]", "_[i]"};

// The language of a stack, which is found on first use.
struct stack_language {
    struct text_span names;
    bool is_found;
    enum language language;
};

void folded_frames_deinit(struct folded_frames *parser)
{
    identity_table_deinit(&parser->name_ids);
    arrfree(parser->frames);
    arrfree(parser->names);
    arrfree(parser->name_hashes);
    arrfree(parser->stack);
}

static bool remove_suffix(struct text_span *name, const char *suffix)
{
    bool has_suffix = name->length > strlen(suffix) && text_span_ends_with(*name, suffix);
    name->length -= has_suffix ? strlen(suffix) : 0;
    return has_suffix;
}

// Parses "[OBJECT+0xSTART]", which is how unnamed code is written.
static bool parse_unnamed(struct import *import, const char *name, bool in_kernel,
                          struct frame *frame)
{
    const char *plus = strrchr(name, '+');
    if (*name != '[' || !plus || plus == name + 1 || strchr(name, '/'))
        return false;
    file_offset start = strtoull(plus, nullptr, 16);
    char suffix[sizeof "+0xffffffffffffffff]"];
    snprintf(suffix, sizeof suffix, "+0x%" PRIx64 "]", start);
    if (strcmp(plus, suffix) != 0)
        return false;
    AUTO_FREE char *object = alloc_substring(name + 1, plus - name - 1);
    *frame = import_define_unnamed(import_intern_object(import, object, in_kernel), start, false);
    return true;
}

// Scripts and node's built-in modules have no extension, and take the language of their stack.
static enum language get_language(const struct folded_frames *parser, struct text_span file,
                                  struct stack_language *stack)
{
    enum language language = folded_get_file_language(file);
    if (language || isdigit((uint8_t)file.text[0]))
        return language;
    for (size_t i = 0; i < file.length; i++)
        if (!isalnum((uint8_t)file.text[i]) && file.text[i] != '_' && file.text[i] != '-')
            return LANGUAGE_NATIVE;
    if (!stack->is_found)
        stack->language = folded_find_language(stack->names) ?: parser->default_language;
    stack->is_found = true;
    return stack->language;
}

// Parses "FUNCTION (FILE)", which is how a runtime's frame is written.
static bool parse_runtime_frame(struct folded_frames *parser, struct text_span escaped_name,
                                struct stack_language *stack, struct frame *frame)
{
    struct text_span escaped_function, escaped_file;
    if (!folded_split_source_name(escaped_name, &escaped_function, &escaped_file))
        return false;
    enum language language = get_language(parser, escaped_file, stack);
    if (!language)
        return false;
    AUTO_FREE char *function = folded_unescape_name(escaped_function);
    AUTO_FREE char *file = folded_unescape_name(escaped_file);
    *frame =
        source_objects_get_frame(&parser->import->sources, language, nullptr, function, file, 0);
    return true;
}

static struct frame parse_frame(struct folded_frames *parser, struct text_span escaped_name,
                                struct stack_language *stack)
{
    struct import *import = parser->import;
    bool in_kernel = remove_suffix(&escaped_name, FOLDED_KERNEL_SUFFIX);
    for (size_t i = 0; i < countof(TIER_SUFFIXES) && !in_kernel; i++)
        remove_suffix(&escaped_name, TIER_SUFFIXES[i]);
    struct frame frame;
    if (!in_kernel && parse_runtime_frame(parser, escaped_name, stack, &frame))
        return frame;
    AUTO_FREE char *name = folded_unescape_name(escaped_name);
    if (parse_unnamed(import, name, in_kernel, &frame))
        return frame;
    struct object *object =
        import_intern_object(import, in_kernel ? IMPORT_KERNEL : IMPORT_UNKNOWN, in_kernel);
    return import_intern_frame(import, object, *name ? name : IMPORT_UNKNOWN, nullptr, 0);
}

void folded_frames_parse(struct folded_frames *parser, struct text_span names)
{
    struct stack_language language = {.names = names};
    arrclear(parser->names);
    arrclear(parser->name_hashes);
    arrclear(parser->stack);
    while (names.length && arrlenu(parser->names) <= STACK_DEPTH_MAX) {
        const char *separator = memrchr(names.text, ';', names.length);
        const char *start = separator ? separator + 1 : names.text;
        struct text_span name = {start, names.text + names.length - start};
        arrput(parser->names, name);
        arrput(parser->name_hashes, XXH3_64bits(name.text, name.length));
        names.length = separator ? (size_t)(separator - names.text) : 0;
    }
    // With all hashes known, the cache misses of the lookups can overlap.
    identity_table_prefetch_all(&parser->name_ids, parser->name_hashes, arrlenu(parser->names));
    for (size_t i = 0; i < arrlenu(parser->names); i++) {
        uint32_t id = identity_table_intern(&parser->name_ids, parser->name_hashes[i]);
        if (id == arrlenu(parser->frames))
            arrput(parser->frames, parse_frame(parser, parser->names[i], &language));
        arrput(parser->stack, parser->frames[id]);
    }
}
