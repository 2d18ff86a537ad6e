#include "sampler/runtime/jvm/code_cache.h"

#include "base/hash.h"

static constexpr uint8_t FREE_SEGMENT = 0xff;
static constexpr size_t SEGMENT_HOPS_MAX = 4096;
static constexpr uint32_t SEGMENT_SHIFT_MAX = 16;
static constexpr size_t HEAP_STRUCT_SIZE_MAX = 1024;
static constexpr uint32_t FRAME_WORDS_MAX = 1 << 17;
static constexpr size_t STUBS_MAX = 2048;

static bool add_heap(struct jvm_code_cache *cache, struct jvm_reader *reader, run_address address)
{
    const uint64_t *offsets = reader->layout->offsets;
    run_address start = jvm_read_field(reader, address + offsets[JVM_HEAP_MEMORY], JVM_SPACE_START);
    run_address end = jvm_read_field(reader, address + offsets[JVM_HEAP_MEMORY], JVM_SPACE_END);
    uint64_t shift = jvm_read_field(reader, address, JVM_HEAP_SEGMENT_SHIFT);
    if (start >= end || shift > SEGMENT_SHIFT_MAX || cache->heap_count == JVM_CODE_HEAPS_MAX)
        return false;
    cache->heaps[cache->heap_count++] = (struct jvm_code_heap){
        .address = address,
        .memory = {start, end - start},
        .segment_map =
            jvm_read_field(reader, address + offsets[JVM_HEAP_SEGMENT_MAP], JVM_SPACE_START),
        .segment_shift = shift,
        .generation = 1,
    };
    return true;
}

bool jvm_code_cache_init(struct jvm_code_cache *cache, struct jvm_reader *reader)
{
    *cache = (struct jvm_code_cache){};
    if (jvm_layout_has_field(reader->layout, JVM_CODE_HEAP))
        return add_heap(cache, reader, jvm_read_field(reader, 0, JVM_CODE_HEAP));
    run_address array = jvm_read_field(reader, 0, JVM_CODE_HEAP_ARRAY);
    run_address heaps = jvm_read_field(reader, array, JVM_ARRAY_DATA);
    uint64_t count = jvm_read_field(reader, array, JVM_ARRAY_LENGTH);
    for (uint64_t i = 0; i < count; i++)
        if (!add_heap(cache, reader, jvm_read_pointer(reader, heaps + i * sizeof heaps)))
            return false;
    return count;
}

// A starting JVM frees the unused end of the interpreter's buffer, and other blobs then take it.
static void read_entry_points(struct jvm_code_cache *cache, struct jvm_reader *reader)
{
    run_address queue = jvm_read_field(reader, 0, JVM_INTERPRETER_QUEUE);
    struct runtime_range interpreter = {jvm_read_field(reader, queue, JVM_QUEUE_BUFFER),
                                        jvm_read_field(reader, queue, JVM_QUEUE_LIMIT)};
    if (interpreter.size)
        cache->interpreter = interpreter;
    cache->call_stub_return =
        cache->call_stub_return ?: jvm_read_field(reader, 0, JVM_CALL_STUB_RETURN);
}

// A CodeHeap holds its allocator's state: the high-water mark, the free list and the blob counts.
// That state recurs if a blob is replaced by one of the same size.
void jvm_code_cache_refresh(struct jvm_code_cache *cache, struct jvm_reader *reader,
                            uint64_t compile_count)
{
    size_t size = MIN(reader->layout->offsets[JVM_SIZEOF_HEAP], HEAP_STRUCT_SIZE_MAX);
    for (struct jvm_code_heap *heap = cache->heaps; heap < cache->heaps + cache->heap_count;
         heap++) {
        uint8_t bytes[HEAP_STRUCT_SIZE_MAX];
        if (jvm_read_bytes(reader, heap->address, bytes, size) != size)
            continue;
        identity hash = XXH3_64bits_withSeed(bytes, size, compile_count);
        if (hash == heap->allocator_hash)
            continue;
        heap->generation++;
        heap->allocator_hash = hash;
        if (!cache->interpreter.size ||
            runtime_range_contains(heap->memory, cache->interpreter.start))
            read_entry_points(cache, reader);
    }
}

const struct jvm_code_heap *jvm_code_cache_find_heap(const struct jvm_code_cache *cache,
                                                     run_address address)
{
    for (size_t i = 0; i < cache->heap_count; i++)
        if (runtime_range_contains(cache->heaps[i].memory, address))
            return &cache->heaps[i];
    return nullptr;
}

// The map has a byte for each segment: the distance back to an earlier one of the same block, or 0
// in the first. Returns 0 for a free segment.
static run_address find_block(struct jvm_reader *reader, const struct jvm_code_heap *heap,
                              run_address pc)
{
    uint64_t segment = (pc - heap->memory.start) >> heap->segment_shift;
    for (size_t i = 0; i < SEGMENT_HOPS_MAX; i++) {
        uint8_t distance;
        if (!jvm_read_bytes(reader, heap->segment_map + segment, &distance, 1) ||
            distance == FREE_SEGMENT || distance > segment)
            break;
        if (!distance)
            return heap->memory.start + (segment << heap->segment_shift);
        segment -= distance;
    }
    return 0;
}

bool jvm_code_cache_find_blob(struct jvm_code_cache *cache, struct jvm_reader *reader,
                              run_address pc, struct jvm_blob *blob)
{
    const struct jvm_code_heap *heap = jvm_code_cache_find_heap(cache, pc);
    run_address block = heap ? find_block(reader, heap, pc) : 0;
    if (!jvm_read_field(reader, block, JVM_BLOCK_IS_USED))
        return false;
    run_address address = block + reader->layout->offsets[JVM_SIZEOF_BLOCK];
    run_address start = jvm_read_address_field(reader, address, JVM_BLOB_CODE_START, address);
    run_address end = jvm_read_address_field(reader, address, JVM_BLOB_CODE_END, address);
    uint64_t frame_words = jvm_read_field(reader, address, JVM_BLOB_FRAME_WORDS);
    uint64_t prologue_size = jvm_read_field(reader, address, JVM_BLOB_FRAME_COMPLETE);
    // Both are -1 where they do not apply.
    *blob = (struct jvm_blob){
        .address = address,
        .code = {start, end - start},
        .frame_size = frame_words <= FRAME_WORDS_MAX ? frame_words * sizeof(uint64_t) : 0,
        .frame_complete = prologue_size <= INT16_MAX ? start + prologue_size : 0,
    };
    run_address name = jvm_read_field(reader, address, JVM_BLOB_NAME);
    if (!name || start < address || pc < start || pc >= end ||
        end - address > jvm_read_field(reader, address, JVM_BLOB_SIZE) ||
        (name != cache->nmethod_name &&
         !jvm_read_string(reader, name, blob->name, sizeof blob->name)))
        return false;
    if (strcmp(blob->name, "nmethod") == 0)
        cache->nmethod_name = name;
    blob->is_nmethod = name == cache->nmethod_name || strcmp(blob->name, "native nmethod") == 0;
    return true;
}

uint32_t jvm_read_blob_fingerprint(struct jvm_reader *reader, run_address blob, bool is_nmethod)
{
    uint8_t first_byte;
    if (!jvm_read_bytes(reader, blob, &first_byte, 1))
        return 0;
    uint64_t fields[] = {
        jvm_read_field(reader, blob - reader->layout->offsets[JVM_SIZEOF_BLOCK], JVM_BLOCK_IS_USED),
        jvm_read_field(reader, blob, JVM_BLOB_NAME),
        jvm_read_field(reader, blob, JVM_BLOB_SIZE),
        is_nmethod ? jvm_read_field(reader, blob, JVM_NMETHOD_COMPILE_ID) : 0,
    };
    return (uint32_t)XXH3_64bits(fields, sizeof fields) | 1;
}

// VMStructs does not describe StubCodeDesc. It starts with its successor, group and name, and then
// has its start and end. In JDK 8 an index precedes those.
bool jvm_find_stub(struct jvm_reader *reader, run_address pc, struct runtime_range *code,
                   char name[static JVM_BLOB_NAME_SIZE])
{
    constexpr size_t NAME_OFFSET = 16;
    size_t start_offset = reader->layout->version == 8 ? 32 : 24;
    run_address stub = runtime_target_find_symbol(reader->target, "_ZN12StubCodeDesc5_listE").start;
    for (size_t i = 0; i < STUBS_MAX && (stub = jvm_read_pointer(reader, stub)); i++) {
        run_address start = jvm_read_pointer(reader, stub + start_offset);
        run_address end = jvm_read_pointer(reader, stub + start_offset + sizeof start);
        if (pc < start || pc >= end)
            continue;
        *code = (struct runtime_range){start, end - start};
        return jvm_read_string(reader, jvm_read_pointer(reader, stub + NAME_OFFSET), name,
                               JVM_BLOB_NAME_SIZE);
    }
    return false;
}
