#include "sampler/runtime/python/qualified_name.h"

static constexpr size_t SCANNED_OBJECTS_MAX = 20000; // For one module.
static constexpr size_t CONTAINER_LENGTH_MAX = 8192;
static constexpr unsigned SCAN_DEPTH_MAX = 8;
// A class is taken to be imported once it has this many functions, all from other modules.
static constexpr size_t FOREIGN_FUNCTIONS_MAX = 6;
static constexpr size_t ACCESSOR_COUNT = 3;        // A property's getter, setter and deleter.
static constexpr uint32_t CODE_FLAG_OPTIMIZED = 1; // Set for all but class bodies and modules.

// A code object, with the function that holds it or the code whose constant it is.
struct code_definition {
    run_address code;
    run_address reference; // Of the pointer to `code` in that function or those constants.
    uint32_t parent_index; // ID_NONE for a function's.
};

struct python_module {
    uint64_t global_count;               // At the time of the scan.
    struct code_definition *definitions; // An stb_ds array.
};

struct module_scan {
    struct python_heap *heap;
    run_address globals;
    struct code_definition *definitions;
    struct identity_table visited;
    size_t foreign_function_count;
};

void python_module_index_clear(struct python_module_index *index)
{
    for (size_t i = 0; i < arrlenu(index->modules); i++)
        arrfree(index->modules[i].definitions);
    arrfree(index->modules);
    identity_table_deinit(&index->module_ids);
    index->definition_bytes = 0;
}

size_t python_module_index_get_size(const struct python_module_index *index)
{
    return identity_table_bytes(&index->module_ids) +
           arrcap(index->modules) * sizeof *index->modules + index->definition_bytes;
}

// Returns an stb_ds array of `count` pointers, one from every `stride` words at `address`.
static run_address *read_pointers(struct runtime_target *target, run_address address,
                                  uint64_t count, size_t stride)
{
    if (!count || count > CONTAINER_LENGTH_MAX)
        return nullptr;
    size_t word_count = (count - 1) * stride + 1;
    AUTO_FREE run_address *words = ALLOC_BUFFER(run_address, word_count);
    if (!runtime_target_read(target, address, words, word_count * sizeof *words))
        return nullptr;
    run_address *pointers = nullptr;
    for (size_t i = 0; i < word_count; i += stride)
        arrput(pointers, words[i]);
    return pointers;
}

static run_address *read_tuple_items(struct python_heap *heap, run_address address)
{
    struct python_object tuple = python_heap_read_object(heap, address);
    if (tuple.kind != PYTHON_KIND_TUPLE)
        return nullptr;
    return read_pointers(heap->target, address + PYTHON_TUPLE_ITEMS,
                         python_heap_get_field(heap, &tuple, PYTHON_OBJECT_LENGTH), 1);
}

static run_address *read_dict_values(struct python_heap *heap, run_address address)
{
    // A hash table of `slot_count` indexes follows, and then the entries: hash, key and value.
    struct {
        uint64_t reference_count, slot_count, lookup_function, usable_count, entry_count;
    } keys;
    struct python_object dict = python_heap_read_object(heap, address);
    run_address keys_address = python_object_get_u64(&dict, PYTHON_DICT_KEYS);
    if (dict.kind != PYTHON_KIND_DICT ||
        !runtime_target_read(heap->target, keys_address, &keys, sizeof keys))
        return nullptr;
    run_address split_values = python_object_get_u64(&dict, PYTHON_DICT_VALUES);
    if (split_values)
        return read_pointers(heap->target, split_values, keys.entry_count, 1);
    size_t index_size = keys.slot_count <= UINT8_MAX ? 1 : keys.slot_count <= UINT16_MAX ? 2 : 4;
    run_address entries = keys_address + sizeof keys + keys.slot_count * index_size;
    return read_pointers(heap->target, entries + 2 * sizeof(run_address), keys.entry_count, 3);
}

// The object has no kind if it was visited before, or a limit is reached.
static struct python_object visit_object(struct module_scan *scan, run_address address,
                                         unsigned depth)
{
    uint32_t visited_count = scan->visited.index.count;
    bool is_new = depth < SCAN_DEPTH_MAX && visited_count < SCANNED_OBJECTS_MAX &&
                  identity_table_intern(&scan->visited, address) == visited_count;
    return python_heap_read_object(scan->heap, is_new ? address : 0);
}

// NOLINTBEGIN(misc-no-recursion): SCAN_DEPTH_MAX bounds it.

// Adds the code that is nested in the last definition's.
static void scan_constants(struct module_scan *scan, const struct python_object *code,
                           unsigned depth)
{
    uint32_t parent_index = arrlenu(scan->definitions) - 1;
    run_address tuple = python_object_get_u64(code, PYTHON_CODE_CONSTANTS);
    AUTO_ARRAY run_address *constants = read_tuple_items(scan->heap, tuple);
    for (size_t i = 0; i < arrlenu(constants); i++) {
        struct python_object constant = visit_object(scan, constants[i], depth);
        if (constant.kind != PYTHON_KIND_CODE)
            continue;
        run_address reference = tuple + PYTHON_TUPLE_ITEMS + i * sizeof *constants;
        arrput(scan->definitions,
               ((struct code_definition){constants[i], reference, parent_index}));
        scan_constants(scan, &constant, depth + 1);
    }
}

static void scan_object(struct module_scan *scan, run_address address, unsigned depth);

// A decorated function is in the closure of its wrapper.
static void scan_function(struct module_scan *scan, const struct python_object *function,
                          unsigned depth)
{
    auto offsets = scan->heap->layout->function;
    if (python_object_get_u64(function, offsets.globals) == scan->globals) {
        // It is not marked as visited, since it may also be among another function's constants.
        struct python_object code =
            python_heap_read_object(scan->heap, python_object_get_u64(function, offsets.code));
        arrput(scan->definitions,
               ((struct code_definition){code.address, function->address + offsets.code, ID_NONE}));
        if (code.kind == PYTHON_KIND_CODE)
            scan_constants(scan, &code, 0);
    } else {
        scan->foreign_function_count++;
    }
    AUTO_ARRAY run_address *cells =
        read_tuple_items(scan->heap, python_object_get_u64(function, offsets.closure));
    for (size_t i = 0; i < arrlenu(cells); i++)
        scan_object(scan, cells[i], depth);
}

static void scan_attributes(struct module_scan *scan, run_address dict, unsigned depth)
{
    AUTO_ARRAY run_address *values = read_dict_values(scan->heap, dict);
    size_t definition_count = arrlenu(scan->definitions);
    size_t foreign_limit = scan->foreign_function_count + FOREIGN_FUNCTIONS_MAX;
    for (size_t i = 0; i < arrlenu(values); i++) {
        if (dict != scan->globals && scan->foreign_function_count >= foreign_limit &&
            arrlenu(scan->definitions) == definition_count)
            return;
        scan_object(scan, values[i], depth);
    }
}

// A descriptor such as lru_cache's or cached_property has its function among its attributes.
static void scan_descriptor(struct module_scan *scan, const struct python_object *object,
                            unsigned depth)
{
    struct runtime_target *target = scan->heap->target;
    run_address type = python_heap_get_field(scan->heap, object, PYTHON_OBJECT_TYPE);
    if (!type || !runtime_target_read_u64(target, type + PYTHON_TYPE_DESCRIPTOR_GET))
        return;
    uint64_t dict_offset = runtime_target_read_u64(target, type + PYTHON_TYPE_DICT_OFFSET);
    if (dict_offset && dict_offset <= sizeof object->data - sizeof(run_address))
        scan_attributes(scan, python_object_get_u64(object, dict_offset), depth);
}

static void scan_object(struct module_scan *scan, run_address address, unsigned depth)
{
    struct python_object object = visit_object(scan, address, depth++);
    if (object.kind == PYTHON_KIND_FUNCTION) {
        scan_function(scan, &object, depth);
    } else if (object.kind == PYTHON_KIND_TYPE) {
        scan_attributes(
            scan, runtime_target_read_u64(scan->heap->target, address + PYTHON_TYPE_DICT), depth);
    } else if (object.kind == PYTHON_KIND_WRAPPER || object.kind == PYTHON_KIND_PROPERTY) {
        for (size_t i = 0; i < (object.kind == PYTHON_KIND_PROPERTY ? ACCESSOR_COUNT : 1); i++)
            scan_object(scan,
                        python_object_get_u64(&object, PYTHON_WRAPPED_OBJECT + i * sizeof address),
                        depth);
    } else if (object.kind == PYTHON_KIND_OTHER) {
        scan_descriptor(scan, &object, depth);
    }
}

static char *derive_name(struct python_heap *heap, const struct code_definition *definitions,
                         run_address code, unsigned depth);

// As the compiler does, this puts "<locals>" after a function or a lambda, but not after a class
// or a comprehension.
static char *derive_nested_name(struct python_heap *heap, const struct code_definition *definitions,
                                run_address parent, const char *name, unsigned depth)
{
    AUTO_FREE char *parent_name = derive_name(heap, definitions, parent, depth + 1);
    if (!parent_name)
        return nullptr;
    const char *last_part = strrchr(parent_name, '.');
    last_part = last_part ? last_part + 1 : parent_name;
    bool has_locals =
        runtime_target_read_u32(heap->target, parent + PYTHON_CODE_FLAGS) & CODE_FLAG_OPTIMIZED &&
        (*last_part != '<' || strcmp(last_part, "<lambda>") == 0);
    return alloc_printf("%s%s%s", parent_name, has_locals ? ".<locals>." : ".", name);
}

// A function's __qualname__ is used only if it ends with the code's name: functools.wraps replaces
// it with that of another function.
static char *read_function_name(struct python_heap *heap, run_address address, const char *name)
{
    struct python_object function = python_heap_read_object(heap, address);
    if (function.kind != PYTHON_KIND_FUNCTION)
        return nullptr;
    AUTO_FREE char *qualified_name = python_heap_read_string(
        heap, python_object_get_u64(&function, heap->layout->function.qualified_name));
    if (!qualified_name)
        return nullptr;
    const char *dot = strrchr(qualified_name, '.');
    return strcmp(dot ? dot + 1 : qualified_name, name) == 0 ? alloc_string(qualified_name)
                                                             : nullptr;
}

// Prefers the definition among constants to a function's. Either must still refer to `code`.
static char *derive_name(struct python_heap *heap, const struct code_definition *definitions,
                         run_address code, unsigned depth)
{
    const struct code_definition *best = nullptr;
    for (size_t i = 0; i < arrlenu(definitions); i++)
        if (definitions[i].code == code && (!best || definitions[i].parent_index != ID_NONE))
            best = &definitions[i];
    if (!best || depth > SCAN_DEPTH_MAX ||
        runtime_target_read_u64(heap->target, best->reference) != code)
        return nullptr;
    AUTO_FREE char *name = python_heap_read_string(
        heap, runtime_target_read_u64(heap->target, code + heap->layout->code.name));
    if (!name)
        return nullptr;
    if (best->parent_index == ID_NONE)
        return read_function_name(heap, best->reference - heap->layout->function.code, name);
    return derive_nested_name(heap, definitions, definitions[best->parent_index].code, name, depth);
}

// NOLINTEND(misc-no-recursion)

char *python_module_index_find_name(struct python_module_index *index, struct python_heap *heap,
                                    run_address globals, run_address code)
{
    uint32_t module_id = identity_table_intern(&index->module_ids, globals);
    arrfit(index->modules, module_id + 1);
    struct python_module *module = &index->modules[module_id];
    char *name = derive_name(heap, module->definitions, code, 0);
    if (name)
        return name;
    // A module is scanned again if it has gained globals, as it does while it is imported.
    uint64_t global_count = runtime_target_read_u64(heap->target, globals + PYTHON_DICT_USED);
    if (global_count == module->global_count)
        return nullptr;
    struct module_scan scan = {.heap = heap, .globals = globals};
    scan_attributes(&scan, globals, 0);
    identity_table_deinit(&scan.visited);
    index->definition_bytes +=
        (arrcap(scan.definitions) - arrcap(module->definitions)) * sizeof *scan.definitions;
    arrfree(module->definitions);
    *module = (struct python_module){global_count, scan.definitions};
    return derive_name(heap, module->definitions, code, 0);
}
