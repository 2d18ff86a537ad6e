#include "sampler/runtime/python/code.h"

static constexpr size_t INSTRUCTION_SIZE = 2;
static constexpr size_t BYTECODE_COPIES_MAX = 1024;

void python_code_cache_clear(struct python_code_cache *cache)
{
    for (size_t i = 0; i < arrlenu(cache->codes); i++)
        arrfree(cache->codes[i].bytecode_copies);
    cache->first_serial += arrlenu(cache->codes);
    cache->content_bytes = 0;
    arrfree(cache->codes);
    identity_table_deinit(&cache->code_ids);
    string_pool_deinit(&cache->filenames);
    arena_deinit(&cache->storage);
    python_module_index_clear(&cache->modules);
    python_heap_clear(&cache->heap);
}

size_t python_code_cache_get_size(const struct python_code_cache *cache)
{
    return arrcap(cache->codes) * sizeof *cache->codes + identity_table_bytes(&cache->code_ids) +
           string_pool_bytes(&cache->filenames) + cache->content_bytes +
           python_module_index_get_size(&cache->modules) + python_heap_get_size(&cache->heap);
}

static identity get_code_key(run_address address, struct python_fingerprint fingerprint)
{
    uint64_t words[] = {address, fingerprint.version, fingerprint.filename, fingerprint.name_hash};
    return XXH3_64bits(words, sizeof words);
}

static struct python_fingerprint read_fingerprint(const struct python_heap *heap,
                                                  const struct python_object *code)
{
    auto offsets = heap->layout->code;
    if (offsets.version)
        return (struct python_fingerprint){.version = python_object_get_u32(code, offsets.version)};
    run_address name_fields =
        python_object_get_u64(code, offsets.name) + python_layout_get_header_size(heap->layout);
    return (struct python_fingerprint){
        python_object_get_u32(code, offsets.first_line),
        python_object_get_u64(code, offsets.filename),
        runtime_target_read_u64(heap->target, name_fields + PYTHON_STRING_HASH)};
}

static bool has_key(const struct python_heap *heap, const struct python_object *code, identity key)
{
    return code->kind == PYTHON_KIND_CODE &&
           get_code_key(code->address, read_fingerprint(heap, code)) == key;
}

static struct runtime_range read_bytecode_range(struct python_heap *heap,
                                                const struct python_object *code)
{
    const struct python_layout *layout = heap->layout;
    if (!layout->position_scale)
        return (struct runtime_range){code->address + layout->code.bytecode,
                                      python_heap_get_field(heap, code, PYTHON_OBJECT_LENGTH) *
                                          INSTRUCTION_SIZE};
    run_address fields =
        python_object_get_u64(code, layout->code.bytecode) + python_layout_get_header_size(layout);
    return (struct runtime_range){
        fields + PYTHON_BYTES_DATA,
        runtime_target_read_u64(heap->target, fields + PYTHON_OBJECT_LENGTH)};
}

static char *read_name(struct python_code_cache *cache, const struct python_object *code,
                       run_address globals)
{
    struct python_heap *heap = &cache->heap;
    auto offsets = heap->layout->code;
    if (offsets.qualified_name)
        return python_heap_read_string(heap, python_object_get_u64(code, offsets.qualified_name));
    char *name = python_heap_read_string(heap, python_object_get_u64(code, offsets.name));
    char *qualified_name =
        name && globals && strcmp(name, "<module>") != 0
            ? python_module_index_find_name(&cache->modules, heap, globals, code->address)
            : nullptr;
    if (!qualified_name)
        return name;
    free(name);
    return qualified_name;
}

static void load_lines(struct python_code_cache *cache, struct python_code *code,
                       struct bytes table)
{
    AUTO_ARRAY struct python_line_range *ranges =
        python_line_table_decode(cache->heap.layout->line_format, table, (int32_t)code->first_line);
    size_t size = arrlenu(ranges) * sizeof *ranges;
    code->line_ranges = memcpy(arena_allocate(&cache->storage, size), ranges, size);
    code->line_range_count = arrlenu(ranges);
    cache->content_bytes += size;
}

struct python_code *python_code_cache_get(struct python_code_cache *cache, run_address address,
                                          struct python_fingerprint fingerprint,
                                          run_address globals)
{
    identity key = get_code_key(address, fingerprint);
    uint32_t id = identity_table_find(&cache->code_ids, key);
    if (id < arrlenu(cache->codes))
        return &cache->codes[id];

    struct python_heap *heap = &cache->heap;
    auto offsets = heap->layout->code;
    struct python_object object = python_heap_read_object(heap, address);
    if (!has_key(heap, &object, key))
        return nullptr;
    run_address filename_address = python_object_get_u64(&object, offsets.filename);
    AUTO_FREE char *name = read_name(cache, &object, globals);
    AUTO_FREE char *filename = python_heap_read_string(heap, filename_address);
    size_t table_size;
    AUTO_FREE uint8_t *table = python_heap_read_bytes(
        heap, python_object_get_u64(&object, offsets.line_table), &table_size);
    struct python_code code = {
        .serial = cache->first_serial + arrlenu(cache->codes),
        .address = address,
        .is_shim = offsets.version && !fingerprint.version &&
                   filename_address == python_object_get_u64(&object, offsets.name),
        .first_line = python_object_get_u32(&object, offsets.first_line),
        .bytecode = read_bytecode_range(heap, &object),
    };
    // If the code object is still alive, so were the objects that it refers to.
    object = python_heap_read_object(heap, address);
    if (!name || !has_key(heap, &object, key))
        return nullptr;
    code.name = arena_copy_string(&cache->storage, name, strlen(name));
    cache->content_bytes += strlen(name) + 1;
    code.filename = string_pool_intern_text(&cache->filenames, filename);
    if (table)
        load_lines(cache, &code, bytes_of(table, table_size));
    identity_table_intern(&cache->code_ids, key);
    arrput(cache->codes, code);
    return &arrlast(cache->codes);
}

struct python_code *python_code_cache_get_current(struct python_code_cache *cache,
                                                  run_address address, run_address globals)
{
    struct python_object code = python_heap_read_object(&cache->heap, address);
    if (code.kind != PYTHON_KIND_CODE)
        return nullptr;
    return python_code_cache_get(cache, address, read_fingerprint(&cache->heap, &code), globals);
}

const struct python_code *python_code_cache_find_serial(const struct python_code_cache *cache,
                                                        uint64_t serial)
{
    uint64_t id = serial - cache->first_serial;
    return id < arrlenu(cache->codes) ? &cache->codes[id] : nullptr;
}

// co_tlbc points to a count, which that many pointers follow.
static void read_bytecode_copies(struct python_code_cache *cache, struct python_code *code)
{
    struct runtime_target *target = cache->heap.target;
    run_address array = runtime_target_read_u64(
        target, code->address + cache->heap.layout->code.thread_local_bytecode);
    uint64_t count = runtime_target_read_u64(target, array);
    count = MIN(count, BYTECODE_COPIES_MAX);
    run_address copies[BYTECODE_COPIES_MAX];
    if (!runtime_target_read(target, array + sizeof count, copies, count * sizeof *copies))
        return;
    size_t old_capacity = arrcap(code->bytecode_copies);
    arrclear(code->bytecode_copies);
    for (size_t i = 0; i < count; i++)
        if (copies[i])
            arrput(code->bytecode_copies, copies[i]);
    cache->content_bytes += (arrcap(code->bytecode_copies) - old_capacity) * sizeof *copies;
}

static run_address find_cached_copy(const struct python_code *code, run_address instruction)
{
    for (size_t i = 0; i < arrlenu(code->bytecode_copies); i++)
        if (instruction - code->bytecode_copies[i] < code->bytecode.size)
            return code->bytecode_copies[i];
    return 0;
}

run_address python_code_cache_find_bytecode(struct python_code_cache *cache,
                                            struct python_code *code, run_address instruction)
{
    if (!cache->heap.layout->code.thread_local_bytecode ||
        runtime_range_contains(code->bytecode, instruction))
        return code->bytecode.start;
    if (!find_cached_copy(code, instruction))
        read_bytecode_copies(cache, code);
    return find_cached_copy(code, instruction) ?: code->bytecode.start;
}

uint32_t python_code_cache_find_line(struct python_code_cache *cache, struct python_code *code,
                                     uint64_t position)
{
    int64_t scale = cache->heap.layout->position_scale;
    uint64_t offset = scale ? (uint64_t)((int32_t)position * scale)
                            : position - python_code_cache_find_bytecode(cache, code, position);
    if (offset >= -INSTRUCTION_SIZE) // The frame has not started.
        return code->first_line;
    return offset < code->bytecode.size
               ? python_line_table_find_line(code->line_ranges, code->line_range_count, offset)
               : 0;
}
