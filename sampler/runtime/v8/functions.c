#include "sampler/runtime/v8/functions.h"

#include "base/file_url.h"
#include "base/text.h"
#include "sampler/runtime/v8/line_index.h"
#include "sampler/runtime/v8/name_index.h"

static constexpr size_t NAME_SIZE = 256;
static constexpr size_t PATH_SIZE = 1024;
static constexpr uint32_t SOURCE_LENGTH_MAX = 64 * MIB;

// A large index is discarded if it would exceed this total. Otherwise it could make the whole cache
// be cleared, and be rebuilt for every sample.
static constexpr size_t INDEX_TOTAL_SIZE_MAX = 3 * MIB;
static constexpr size_t LARGE_INDEX_SIZE = 64 * KIB;

enum : size_t {
    SCRIPT_SOURCE = 8,
    SCRIPT_NAME = 16,
    SCRIPT_LINE_OFFSET = 24,
    SCRIPT_ID = 64,
    SCRIPT_EVAL_POSITION = 80, // In the script that evaluated it.
    DEBUG_INFO_SCRIPT = 24,
    SCOPE_FLAGS = 8,
    SCOPE_LOCAL_COUNT = 24,
};

// The flags of a SharedFunctionInfo.
enum : uint32_t {
    FUNCTION_KIND_MASK = 0x1f,
    FUNCTION_KIND_FIRST_CONSTRUCTOR = 3,
    FUNCTION_KIND_LAST_CONSTRUCTOR = 6,
    // One bit for each kind of accessor, arrow function and method.
    FUNCTION_KINDS_OF_MEMBERS = 0xf << 7 | 0x3 << 11 | 0xf << 14 | 0xf << 20,
    FUNCTION_SYNTAX_MASK = 7 << 7,
    FUNCTION_SYNTAX_WRAPPED = 4 << 7, // The body of a CommonJS module.
    FUNCTION_IS_TOP_LEVEL = 1 << 27,
};

// The flags of a ScopeInfo.
enum : uint32_t {
    SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    SCOPE_HAS_FUNCTION_NAME = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
};

static constexpr uint32_t SCOPE_INLINE_LOCAL_LIMIT = 75; // From here on, names are in one table.

struct v8_script {
    const char *path;
    int32_t line_offset;
    struct v8_line_index lines;
    struct v8_name_index name_index;
    bool is_evaluated;
    bool has_name_index; // They are indexed when first needed.
};

struct v8_function {
    const char *name;
    uint32_t script_id; // ID_NONE for a stub.
};

// What a function's ScopeInfo says of it.
struct function_scope {
    v8_value name, inferred_name;
    uint32_t start_offset; // Of its parameter list.
};

struct heap_source {
    struct v8_source base;
    struct v8_heap *heap;
    struct v8_object string;
};

void v8_functions_clear(struct v8_functions *functions)
{
    for (size_t i = 0; i < arrlenu(functions->scripts); i++) {
        v8_line_index_deinit(&functions->scripts[i].lines);
        v8_name_index_deinit(&functions->scripts[i].name_index);
    }
    arrfree(functions->scripts);
    arrfree(functions->functions);
    identity_table_deinit(&functions->script_ids);
    identity_table_deinit(&functions->function_ids);
    string_pool_deinit(&functions->names);
    *functions = (struct v8_functions){.heap = functions->heap};
}

size_t v8_functions_get_size(const struct v8_functions *functions)
{
    return functions->index_size + string_pool_bytes(&functions->names) +
           identity_table_bytes(&functions->script_ids) +
           identity_table_bytes(&functions->function_ids) +
           arrcap(functions->scripts) * sizeof *functions->scripts +
           arrcap(functions->functions) * sizeof *functions->functions;
}

static bool read_source(const struct v8_source *base, uint32_t start, uint32_t count, char16_t *out)
{
    const struct heap_source *source = (const struct heap_source *)base;
    return v8_heap_read_characters(source->heap, &source->string, start, count, out);
}

static bool open_source(struct heap_source *source, struct v8_heap *heap,
                        const struct v8_object *script)
{
    source->heap = heap;
    v8_heap_read_child(heap, script, SCRIPT_SOURCE, &source->string);
    source->base = (struct v8_source){v8_string_get_length(&source->string), read_source};
    return source->string.type != V8_TYPE_INVALID;
}

// False if the name is a string that cannot be read. A script from eval has none.
static bool read_script_path(struct v8_heap *heap, const struct v8_object *script,
                             char path[static PATH_SIZE])
{
    const size_t offsets[] = {SCRIPT_NAME, heap->layout->script_source_url};
    *path = '\0';
    for (size_t i = 0; i < countof(offsets) && !*path; i++)
        if (!v8_heap_read_text(heap, v8_object_get_word(script, offsets[i]), path, PATH_SIZE))
            return false;
    file_url_convert_to_path(path); // An ECMAScript module is named by its URL.
    return true;
}

// Counts an index of `size` bytes, unless it must be discarded.
static bool reserve_index_size(struct v8_functions *functions, size_t size)
{
    if (size >= LARGE_INDEX_SIZE && functions->index_size + size > INDEX_TOTAL_SIZE_MAX)
        return false;
    functions->index_size += size;
    return true;
}

// Returns the script's id, or ID_NONE. Each isolate numbers its scripts from the same start.
static uint32_t add_script(struct v8_functions *functions, const struct v8_object *script)
{
    identity header = XXH3_64bits_withSeed(script->data, SCRIPT_ID + V8_WORD_SIZE, script->pointer);
    if (functions->scripts && header == functions->last_script_header)
        return functions->last_script_id;
    char path[PATH_SIZE];
    struct heap_source source;
    if (!read_script_path(functions->heap, script, path) ||
        !open_source(&source, functions->heap, script))
        return ID_NONE;
    identity key = identity_join(identity_of_text(path),
                                 v8_object_get_word(script, SCRIPT_ID) | source.base.length);
    uint32_t id = identity_table_find(&functions->script_ids, key);
    if (id == ID_NONE) {
        struct v8_script added = {
            .path = string_pool_intern_text(&functions->names, *path ? path : "[eval]"),
            .line_offset = v8_value_get_smi(v8_object_get_word(script, SCRIPT_LINE_OFFSET)),
            .is_evaluated =
                v8_value_get_smi(v8_object_get_word(script, SCRIPT_EVAL_POSITION)) != 0 || !*path,
            .has_name_index = !source.base.length || source.base.length > SOURCE_LENGTH_MAX,
        };
        if (!added.has_name_index && !v8_line_index_init(&added.lines, &source.base))
            return ID_NONE;
        if (!reserve_index_size(functions, v8_line_index_get_size(&added.lines)))
            v8_line_index_deinit(&added.lines);
        id = identity_table_intern(&functions->script_ids, key);
        arrput(functions->scripts, added);
    }
    functions->last_script_header = header;
    return functions->last_script_id = id;
}

static bool index_names(struct v8_functions *functions, struct v8_script *script,
                        const struct v8_object *script_object)
{
    struct heap_source source;
    if (!script->has_name_index && open_source(&source, functions->heap, script_object) &&
        source.base.length <= SOURCE_LENGTH_MAX) {
        script->has_name_index = v8_name_index_init(&script->name_index, &source.base);
        if (!reserve_index_size(functions, v8_name_index_get_size(&script->name_index)))
            v8_name_index_deinit(&script->name_index);
    }
    return script->has_name_index;
}

static struct v8_source_location find_location(const struct v8_script *script, uint32_t offset)
{
    struct v8_source_location location = v8_line_index_find(&script->lines, offset);
    if (location.line)
        location.line = MAX((int64_t)location.line + script->line_offset, 0);
    return location;
}

static bool read_scope(struct v8_heap *heap, const struct v8_object *function,
                       struct function_scope *out)
{
    struct v8_object scope;
    if (v8_heap_read_child(heap, function, heap->layout->function.scope, &scope) != V8_TYPE_SCOPE)
        return false;
    // The flags are a Smi, or a 32-bit field with zero padding.
    v8_value flags_word = v8_object_get_word(&scope, SCOPE_FLAGS);
    uint32_t flags = (uint32_t)flags_word ?: flags_word >> 32;
    size_t local_count = v8_object_get_word(&scope, SCOPE_LOCAL_COUNT) >> 32;
    size_t word_count = (local_count < SCOPE_INLINE_LOCAL_LIMIT ? local_count : 1) + local_count +
                        !!(flags & SCOPE_HAS_CLASS_VARIABLE);
    size_t offset = heap->layout->scope.optional_fields + word_count * V8_WORD_SIZE;
    if (flags & SCOPE_HAS_FUNCTION_NAME) {
        out->name = v8_heap_read_field(heap, &scope, offset);
        offset += 2 * V8_WORD_SIZE;
    }
    if (flags & SCOPE_HAS_INFERRED_NAME) {
        out->inferred_name = v8_heap_read_field(heap, &scope, offset);
        offset += V8_WORD_SIZE;
    }
    v8_value start = v8_heap_read_field(heap, &scope, heap->layout->scope.start_position ?: offset);
    out->start_offset = v8_value_get_smi(start);
    return v8_value_is_smi(start);
}

// Returns nullptr on failure. The caller frees the result.
static char *format_function_name(struct v8_functions *functions, struct v8_script *script,
                                  const struct v8_object *script_object,
                                  const struct function_scope *scope, uint32_t kind)
{
    char name[NAME_SIZE];
    bool is_constructor =
        kind >= FUNCTION_KIND_FIRST_CONSTRUCTOR && kind <= FUNCTION_KIND_LAST_CONSTRUCTOR;
    if (!v8_heap_read_text(functions->heap, scope->name, name, sizeof name))
        return nullptr;
    if (*name && is_constructor)
        return alloc_printf("%s.constructor", name);
    if (*name && FUNCTION_KINDS_OF_MEMBERS >> kind & 1) {
        if (!index_names(functions, script, script_object))
            return nullptr;
        const char *class_name = v8_name_index_find(&script->name_index, scope->start_offset);
        if (class_name)
            return alloc_printf("%s.%s", class_name, name);
    }
    if (!*name && !v8_heap_read_text(functions->heap, scope->inferred_name, name, sizeof name))
        return nullptr;
    if (!*name && !(FUNCTION_KINDS_OF_MEMBERS >> kind & 1) && !is_constructor &&
        index_names(functions, script, script_object))
        TEXT_COPY(name, v8_name_index_find(&script->name_index, scope->start_offset) ?: "");
    struct v8_source_location start = find_location(script, scope->start_offset);
    return *name        ? alloc_string(name)
           : start.line ? alloc_printf("(anonymous:%u:%u)", start.line, start.column)
                        : alloc_printf("(anonymous:+%u)", scope->start_offset);
}

static identity add_function(struct v8_functions *functions, identity key, const char *name,
                             uint32_t script_id)
{
    if (identity_table_intern(&functions->function_ids, key) == arrlenu(functions->functions))
        arrput(functions->functions,
               ((struct v8_function){string_pool_intern_text(&functions->names, name), script_id}));
    return key;
}

// The closure's map is not checked: a moved object keeps its fields until its memory is reused.
bool v8_closure_read_function(struct v8_heap *heap, v8_value closure, struct v8_object *function)
{
    v8_value pointer =
        v8_value_is_pointer(closure)
            ? runtime_target_read_u64(heap->target, closure - 1 + heap->layout->closure_function)
            : 0;
    return v8_heap_read_object(heap, pointer, function) == V8_TYPE_FUNCTION;
}

// Sparkplug code or an InterpreterData may come before it.
bool v8_function_read_bytecode(struct v8_heap *heap, const struct v8_object *function,
                               struct v8_object *bytecode)
{
    if (v8_heap_read_child(heap, function, V8_FIRST_FIELD, bytecode) == V8_TYPE_CODE)
        v8_heap_read_child(heap, bytecode, heap->layout->code.data, bytecode);
    if (bytecode->type == V8_TYPE_INTERPRETER_DATA)
        v8_heap_read_child(heap, bytecode, V8_FIRST_FIELD, bytecode);
    return bytecode->type == V8_TYPE_BYTECODE;
}

static bool read_script(struct v8_heap *heap, const struct v8_object *function,
                        struct v8_object *script)
{
    if (v8_heap_read_child(heap, function, heap->layout->function.script, script) ==
        V8_TYPE_DEBUG_INFO)
        v8_heap_read_child(heap, script, DEBUG_INFO_SCRIPT, script);
    return script->type == V8_TYPE_SCRIPT;
}

identity v8_functions_add(struct v8_functions *functions, const struct v8_object *function)
{
    struct v8_heap *heap = functions->heap;
    struct v8_object script;
    if (function->type != V8_TYPE_FUNCTION || !read_script(heap, function, &script))
        return V8_FUNCTION_UNKNOWN;
    uint32_t script_id = add_script(functions, &script);
    if (script_id == ID_NONE)
        return V8_FUNCTION_UNKNOWN;
    // The function's number in its script follows the flags.
    uint32_t flags = v8_object_get_u32(function, heap->layout->function.flags);
    identity key = identity_join(functions->script_ids.keys[script_id],
                                 v8_object_get_u32(function, heap->layout->function.flags + 4));
    if (identity_table_find(&functions->function_ids, key) != ID_NONE)
        return key;
    if (flags & FUNCTION_IS_TOP_LEVEL || (flags & FUNCTION_SYNTAX_MASK) == FUNCTION_SYNTAX_WRAPPED)
        return add_function(functions, key, "(top level)", script_id);

    struct function_scope scope = {};
    if (!read_scope(heap, function, &scope))
        return V8_FUNCTION_UNKNOWN;
    AUTO_FREE char *name = format_function_name(functions, &functions->scripts[script_id], &script,
                                                &scope, flags & FUNCTION_KIND_MASK);
    return name ? add_function(functions, key, name, script_id) : V8_FUNCTION_UNKNOWN;
}

identity v8_functions_add_element(struct v8_functions *functions, const struct v8_object *array,
                                  uint32_t index)
{
    struct v8_heap *heap = functions->heap;
    struct v8_object function;
    if (v8_heap_read_object(heap, v8_heap_read_element(heap, array, index), &function) ==
        V8_TYPE_FUNCTION_WRAPPER)
        v8_heap_read_child(heap, &function, V8_FIRST_FIELD, &function);
    return v8_functions_add(functions, &function);
}

identity v8_functions_add_stub(struct v8_functions *functions, const char *name)
{
    return add_function(functions, identity_of_text(name), name, ID_NONE);
}

bool v8_functions_is_evaluated(const struct v8_functions *functions, identity function)
{
    uint32_t id = identity_table_find(&functions->function_ids, function);
    uint32_t script_id = id == ID_NONE ? ID_NONE : functions->functions[id].script_id;
    return script_id != ID_NONE && functions->scripts[script_id].is_evaluated;
}

bool v8_functions_symbolize(const struct v8_functions *functions, struct runtime_frame frame,
                            struct runtime_symbol *symbol)
{
    uint32_t id = identity_table_find(&functions->function_ids, frame.function);
    if (id == ID_NONE)
        return false;
    const struct v8_function *function = &functions->functions[id];
    *symbol = (struct runtime_symbol){.function = function->name};
    if (function->script_id != ID_NONE) {
        const struct v8_script *script = &functions->scripts[function->script_id];
        symbol->file = script->path;
        symbol->line = frame.position ? find_location(script, frame.position - 1).line : 0;
    }
    return true;
}
