#include "sampler/runtime/php/function.h"

#include "base/hash.h"
#include "sampler/runtime/php/layout.h"

static constexpr size_t STRING_LENGTH_MAX = 1023;

// In a string's header, after its reference count.
static constexpr uint64_t TYPE_MASK = UINT64_C(0xf) << 32;
static constexpr uint64_t TYPE_STRING = UINT64_C(6) << 32;
static constexpr uint64_t IS_STR_PERMANENT = UINT64_C(0x100) << 32; // As opcache's strings are.

// A zend_string. Freeing it overwrites its header, and from 8.4 possibly its last bytes.
struct php_string_copy {
    uint64_t header, hash, length;
    char text[STRING_LENGTH_MAX + 1];
};

void php_names_deinit(struct php_names *names)
{
    identity_table_deinit(&names->functions);
    arrfree(names->symbols);
    string_pool_deinit(&names->texts);
}

size_t php_names_get_size(const struct php_names *names)
{
    return identity_table_bytes(&names->functions) +
           arrcap(names->symbols) * sizeof *names->symbols + string_pool_bytes(&names->texts);
}

static uint64_t get_fingerprint(struct php_string string)
{
    return string.hash ?: string.address;
}

identity php_function_get_identity(const struct php_function *function)
{
    uint64_t words[] = {get_fingerprint(function->name), get_fingerprint(function->class_name),
                        get_fingerprint(function->file), function->first_line};
    return XXH3_64bits(words, sizeof words);
}

// PHP hashes plain chars, which are signed on x86-64.
static uint64_t compute_hash(const struct php_string_copy *string, enum machine machine)
{
    uint64_t hash = 5381;
    for (size_t i = 0; i < string->length; i++)
        hash = hash * 33 + (machine == MACHINE_X86_64 ? (uint64_t)(signed char)string->text[i]
                                                      : (unsigned char)string->text[i]);
    return hash | UINT64_C(1) << 63;
}

// An absent string is read as an empty one.
static bool read_string(struct runtime_target *target, struct php_string string,
                        struct php_string_copy *copy)
{
    constexpr size_t TEXT_OFFSET = offsetof(struct php_string_copy, text);
    copy->text[0] = 0;
    if (!string.address)
        return true;
    size_t size = runtime_target_read_some(target, string.address, copy, sizeof *copy);
    if (size <= TEXT_OFFSET || copy->length >= size - TEXT_OFFSET || copy->text[copy->length])
        return false;
    return string.hash ? compute_hash(copy, target->machine) == string.hash
                       : (copy->header & TYPE_MASK) == TYPE_STRING;
}

// The name of an anonymous class has a NUL after "class@anonymous", where it is cut.
static bool read_names(const struct php_function *function, struct runtime_target *target,
                       struct php_names *names)
{
    struct php_string_copy name, class_name, file;
    if (!read_string(target, function->name, &name) ||
        !read_string(target, function->class_name, &class_name) ||
        !read_string(target, function->file, &file))
        return false;
    // Before 8.4 all closures have one name, and since then it can contain a path.
    if (strstr(name.text, "{closure"))
        snprintf(name.text, sizeof name.text, "{closure:%u}", function->first_line);
    snprintf(names->function, sizeof names->function, "%.254s%s%.254s", class_name.text,
             *class_name.text ? "::" : "", function->name.address ? name.text : "{main}");
    memcpy(names->file, file.text, strlen(file.text) + 1);
    if (function->file.address &&
        (file.header & (TYPE_MASK | IS_STR_PERMANENT)) != (TYPE_STRING | IS_STR_PERMANENT)) {
        identity_table_intern(&names->functions, php_function_get_identity(function));
        struct runtime_symbol symbol = {
            .function = string_pool_intern_text(&names->texts, names->function),
            .file = string_pool_intern_text(&names->texts, names->file)};
        arrput(names->symbols, symbol);
    }
    return true;
}

bool php_function_symbolize(const struct php_function *function, struct runtime_target *target,
                            struct php_names *names, struct runtime_symbol *symbol)
{
    uint32_t id = identity_table_find(&names->functions, php_function_get_identity(function));
    if (id < arrlenu(names->symbols)) {
        *symbol = names->symbols[id];
        return true;
    }
    symbol->function = names->function;
    symbol->file = function->file.address ? names->file : nullptr;
    return read_names(function, target, names);
}

bool php_oplines_contain(struct php_oplines oplines, run_address opline)
{
    uint64_t offset = opline - oplines.start;
    return offset % PHP_OPLINE_SIZE == 0 && offset / PHP_OPLINE_SIZE < oplines.count;
}
