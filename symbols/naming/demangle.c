#include "symbols/naming/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

// Back-references let a short name expand to gigabytes.
static constexpr size_t DEMANGLED_LENGTH_MAX = 16384;

struct demangle_output {
    size_t length;
    jmp_buf on_overflow;
    char text[DEMANGLED_LENGTH_MAX];
};

typedef int demangler(const char *name, int options, demangle_callbackref append, void *output);

static void append_text(const char *text, size_t length, void *opaque)
{
    struct demangle_output *output = opaque;
    if (length > sizeof output->text - output->length)
        longjmp(output->on_overflow, 1);
    if (length) // The Rust demangler passes nullptr for an empty identifier.
        memcpy(output->text + output->length, text, length);
    output->length += length;
}

static bool try_demangler(demangler *demangle, const char *name, int options,
                          struct demangle_output *output)
{
    output->length = 0;
    if (setjmp(output->on_overflow))
        return false;
    return demangle(name, options, append_text, output) && output->length;
}

static const char *demangle_with_options(const char *name, int options, struct arena *strings)
{
    bool is_mangled = demangle_is_mangled(name);
    const char *suffix = strchrnul(name, is_mangled ? '@' : 0), *hash = strstr(name, ".llvm.");
    size_t length = (hash && hash < suffix ? hash : suffix) - name;
    const char *stem = arena_copy_string(strings, name, length);
    if (!is_mangled)
        return stem;
    __attribute__((uninitialized)) struct demangle_output output;
    // Rust's legacy scheme is valid C++ mangling too, so Rust is tried first.
    if (try_demangler(rust_demangle_callback, stem, DMGL_NO_OPTS, &output) ||
        try_demangler(cplus_demangle_v3_callback, stem, options, &output)) {
        stem = output.text;
        length = output.length;
    }
    char *result = arena_allocate(strings, length + strlen(suffix) + 1);
    memcpy(mempcpy(result, stem, length), suffix, strlen(suffix) + 1);
    return result;
}

const char *demangle_name(const char *name, struct arena *strings)
{
    return demangle_with_options(name, DMGL_NO_OPTS, strings);
}

const char *demangle_signature(const char *name, struct arena *strings)
{
    // No C++ identifier contains a dot, so one starts a clone's suffix. Rust's may contain dots.
    const char *stem = arena_copy_string(strings, name, strcspn(name, "."));
    const char *signature = demangle_with_options(stem, DMGL_PARAMS | DMGL_RET_DROP, strings);
    return strcmp(signature, stem) != 0 ? signature : demangle_name(name, strings);
}
