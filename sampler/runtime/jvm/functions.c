#include "sampler/runtime/jvm/functions.h"

#include "sampler/runtime/jvm/encoding.h"
#include "symbols/jit/java_name.h"

static constexpr size_t SYMBOL_SIZE_MAX = 1024;
static constexpr uint32_t HAS_LINE_TABLE_FLAG = 1;

void jvm_functions_deinit(struct jvm_functions *functions)
{
    jvm_address_table_deinit(&functions->method_addresses);
    arrfree(functions->methods);
    jvm_function_table_deinit(&functions->table);
    string_pool_deinit(&functions->names);
}

size_t jvm_functions_get_size(const struct jvm_functions *functions)
{
    return jvm_function_table_bytes(&functions->table) + string_pool_bytes(&functions->names) +
           jvm_address_table_bytes(&functions->method_addresses) +
           arrcap(functions->methods) * sizeof *functions->methods;
}

// A longer name is truncated to SYMBOL_SIZE_MAX - 1 bytes.
static bool read_symbol(struct jvm_reader *reader, run_address symbol,
                        char out[static SYMBOL_SIZE_MAX])
{
    size_t length = MIN(jvm_read_field(reader, symbol, JVM_SYMBOL_LENGTH), SYMBOL_SIZE_MAX - 1);
    if (!length || symbol % sizeof(run_address) ||
        jvm_read_bytes(reader, symbol + reader->layout->offsets[JVM_SYMBOL_BODY], out, length) !=
            length)
        return false;
    out[length] = 0;
    for (size_t i = 0; i < length; i++)
        if ((uint8_t)out[i] < ' ')
            return false;
    return true;
}

static bool read_pool_symbol(struct jvm_reader *reader, run_address pool, uint64_t index,
                             char out[static SYMBOL_SIZE_MAX])
{
    run_address slot = pool + reader->layout->offsets[JVM_SIZEOF_POOL] + index * sizeof slot;
    return index && index < jvm_read_field(reader, pool, JVM_POOL_LENGTH) &&
           read_symbol(reader, jvm_read_pointer(reader, slot), out);
}

// A class file has only the base name of its source. The directory is that of its package.
static const char *read_source_path(struct jvm_functions *functions, struct jvm_reader *reader,
                                    run_address pool, const char *class_name)
{
    uint64_t index = jvm_read_field(reader, pool, JVM_POOL_FILE_INDEX)
                         ?: jvm_read_field(reader, jvm_read_field(reader, pool, JVM_POOL_HOLDER),
                                           JVM_CLASS_FILE_INDEX);
    const char *last_slash = strrchr(class_name, '/');
    size_t directory_length = last_slash ? last_slash + 1 - class_name : 0;
    char path[2 * SYMBOL_SIZE_MAX];
    memcpy(path, class_name, directory_length);
    return read_pool_symbol(reader, pool, index, path + directory_length)
               ? string_pool_intern_text(&functions->names, path)
               : nullptr;
}

static jvm_function_id read_method(struct jvm_functions *functions, struct jvm_reader *reader,
                                   run_address method)
{
    run_address const_method = jvm_read_field(reader, method, JVM_METHOD_CONST_METHOD);
    run_address pool = jvm_read_field(reader, const_method, JVM_CONST_METHOD_POOL);
    run_address holder = jvm_read_field(reader, pool, JVM_POOL_HOLDER);
    char name[2 * SYMBOL_SIZE_MAX], method_name[SYMBOL_SIZE_MAX];
    if (!read_symbol(reader, jvm_read_field(reader, holder, JVM_CLASS_NAME), name) ||
        !read_pool_symbol(reader, pool,
                          jvm_read_field(reader, const_method, JVM_CONST_METHOD_NAME_INDEX),
                          method_name))
        return ID_NONE;
    struct jvm_function function = {
        .file = read_source_path(functions, reader, pool, name),
        .bytecode = const_method + reader->layout->offsets[JVM_SIZEOF_CONST_METHOD],
        .bytecode_size = jvm_read_field(reader, const_method, JVM_CONST_METHOD_CODE_SIZE),
        .has_line_table =
            jvm_read_field(reader, const_method, JVM_CONST_METHOD_FLAGS) & HAS_LINE_TABLE_FLAG,
    };
    java_name_normalize_class(name);
    stpcpy(stpcpy(strchr(name, 0), "."), method_name);
    function.name = string_pool_intern_text(&functions->names, name);
    return jvm_function_table_intern(&functions->table, function);
}

// nullptr if `method` is not a Method*.
static struct jvm_cache_entry *find_entry(struct jvm_functions *functions,
                                          struct jvm_reader *reader, run_address method,
                                          bool is_stale)
{
    uint32_t index = jvm_address_table_find(&functions->method_addresses, method);
    if (!is_stale && index < arrlenu(functions->methods) &&
        functions->methods[index].generation == functions->generation)
        return &functions->methods[index];
    jvm_function_id id =
        method && method % sizeof method == 0 ? read_method(functions, reader, method) : ID_NONE;
    if (id == ID_NONE)
        return nullptr;
    index = jvm_address_table_intern(&functions->method_addresses, method);
    arrfit(functions->methods, index + 1);
    jvm_cache_entry_update(&functions->methods[index], id, functions->generation,
                           reader->target->drain_count);
    return &functions->methods[index];
}

jvm_function_id jvm_functions_find_method(struct jvm_functions *functions,
                                          struct jvm_reader *reader, run_address method)
{
    const struct jvm_cache_entry *entry = find_entry(functions, reader, method, false);
    return entry ? entry->value : ID_NONE;
}

jvm_function_id jvm_functions_find_sampled_method(struct jvm_functions *functions,
                                                  struct jvm_reader *reader, run_address method,
                                                  run_address bytecode)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        struct jvm_cache_entry *entry = find_entry(functions, reader, method, attempt);
        if (!entry || !jvm_cache_entry_use(entry, reader->target->drain_count))
            break;
        if (!bytecode ||
            jvm_function_contains(jvm_functions_get(functions, entry->value), bytecode))
            return entry->value;
    }
    return ID_NONE;
}

jvm_function_id jvm_functions_intern_stub(struct jvm_functions *functions, const char *name)
{
    return jvm_function_table_intern(
        &functions->table,
        (struct jvm_function){.name = string_pool_intern_text(&functions->names, name)});
}

// The table follows the bytecode, and its size is not recorded. It rarely has more bytes than that.
uint32_t jvm_function_read_line(const struct jvm_function *function, struct runtime_target *target,
                                uint32_t version, uint32_t bytecode_index)
{
    if (!function->has_line_table || bytecode_index >= function->bytecode_size)
        return 0;
    size_t size = 2 * MIN(function->bytecode_size, UINT16_MAX) + 64;
    AUTO_FREE uint8_t *table = alloc_bytes(size);
    size =
        runtime_target_read_some(target, function->bytecode + function->bytecode_size, table, size);
    return jvm_find_line(bytes_of(table, size), version, bytecode_index);
}
