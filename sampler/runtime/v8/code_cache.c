#include "sampler/runtime/v8/code_cache.h"

#include "base/sort.h"
#include "sampler/runtime/v8/frame_rule.h"
#include "sampler/runtime/v8/resolver.h"

// Code is freed or moved only by a full garbage collection, and its address is reused by a later
// compilation. So it is checked again after a fraction of the time for which it has been valid, and
// at least once a drain unless it runs with the same closure, which other code seldom would.
static constexpr uint64_t CHECK_AGE_DIVISOR = 8;
static constexpr uint64_t CHECK_INTERVAL_MAX = 25 * MILLISECOND;
static constexpr uint64_t SAME_CLOSURE_CHECK_INTERVAL_MAX = 500 * MILLISECOND;

static constexpr size_t CODE_ALIGNMENT = 32;
static constexpr size_t CODE_SIZE_MAX = 4 * MIB;
static constexpr size_t SEARCH_DISTANCE_MAX = 512 * KIB;
static constexpr size_t SEARCH_BLOCK_SIZE = 4 * KIB;
static constexpr uint32_t CODE_KIND_MASK = 0xf;

static size_t get_code_size(const struct v8_code *code)
{
    return sizeof *code + v8_position_table_get_size(&code->positions) +
           arrcap(code->inlinings) * sizeof *code->inlinings;
}

static void remove_entries(struct v8_code_cache *cache, size_t start_index, size_t end_index)
{
    for (size_t i = start_index; i < end_index; i++) {
        struct v8_code *code = cache->entries[i].code;
        cache->code_size -= get_code_size(code);
        v8_position_table_deinit(&code->positions);
        arrfree(code->inlinings);
        free(code);
    }
    if (start_index < end_index)
        arrdeln(cache->entries, start_index, end_index - start_index);
}

void v8_code_cache_clear(struct v8_code_cache *cache)
{
    remove_entries(cache, 0, arrlenu(cache->entries));
    arrfree(cache->entries);
}

size_t v8_code_cache_get_size(const struct v8_code_cache *cache)
{
    return cache->code_size + arrcap(cache->entries) * sizeof *cache->entries;
}

static size_t get_header_size(const struct v8_heap *heap, const struct v8_code *code)
{
    return code->kind == V8_CODE_BYTECODE ? 0 : heap->layout->code.header_size;
}

static identity compute_fingerprint(const struct v8_heap *heap, const struct v8_code *code,
                                    const struct v8_object *object)
{
    return XXH3_64bits(object->data, MIN(object->size, get_header_size(heap, code) + code->size));
}

// Replaces the entries that overlap `code`.
static struct v8_code *insert_code(struct v8_code_cache *cache, struct v8_code code,
                                   const struct v8_object *object)
{
    size_t end_index = SORT_UPPER_BOUND(cache->entries, code.start + code.size - 1);
    size_t index = end_index;
    while (index &&
           cache->entries[index - 1].start + cache->entries[index - 1].code->size > code.start)
        index--;
    remove_entries(cache, index, end_index);
    code.load_time = code.check_time;
    code.fingerprint = compute_fingerprint(cache->functions->heap, &code, object);
    struct v8_code_entry entry = {code.start, alloc_copy(&code, sizeof code, sizeof code)};
    arrins(cache->entries, index, entry);
    cache->code_size += get_code_size(entry.code);
    return entry.code;
}

// Code that is generated from a template can equal its predecessor at that address, byte for byte.
static bool has_same_function(struct v8_code_cache *cache, const struct v8_code *code,
                              v8_value closure)
{
    struct v8_object function;
    return !code->is_evaluated ||
           (v8_closure_read_function(cache->functions->heap, closure, &function) &&
            v8_functions_add(cache->functions, &function) == code->function);
}

struct v8_code *v8_code_cache_find(struct v8_code_cache *cache, run_address address,
                                   v8_value closure, nanos time)
{
    size_t count = SORT_UPPER_BOUND(cache->entries, address);
    struct v8_code *code = count ? cache->entries[count - 1].code : nullptr;
    if (!code || address - code->start >= code->size)
        return nullptr;
    bool is_same_closure = closure && closure == code->closure;
    uint64_t interval = MIN(((uint64_t)code->check_time - code->load_time) / CHECK_AGE_DIVISOR,
                            is_same_closure ? SAME_CLOSURE_CHECK_INTERVAL_MAX : CHECK_INTERVAL_MAX);
    if ((uint64_t)time - code->check_time <= interval)
        return code;
    struct v8_heap *heap = cache->functions->heap;
    struct v8_object object;
    v8_heap_read_object(heap, code->start - get_header_size(heap, code) + 1, &object);
    // Nothing is readable after the process has exited.
    if (object.size ? compute_fingerprint(heap, code, &object) != code->fingerprint ||
                          !has_same_function(cache, code, closure)
                    : !is_same_closure)
        return nullptr;
    code->check_time = MAX(code->check_time, time);
    code->closure = closure;
    return code;
}

static enum v8_code_kind classify_code(const struct v8_layout *layout, uint32_t kind)
{
    if (kind == layout->code.regexp_kind)
        return V8_CODE_REGEXP;
    if (kind == layout->code.baseline_kind)
        return V8_CODE_BASELINE;
    return kind - layout->code.baseline_kind <= 2 ? V8_CODE_OPTIMIZED : V8_CODE_STUB;
}

// False unless there is a code object at `header_address`.
static bool read_machine_code(struct v8_heap *heap, run_address header_address,
                              struct v8_object *header, struct v8_code *code)
{
    const struct v8_layout *layout = heap->layout;
    struct v8_object descriptor;
    v8_heap_read_object(heap, header_address + 1, header);
    if (layout->code.stream)
        v8_heap_read_child(heap, header, V8_FIRST_FIELD, &descriptor);
    else
        descriptor = *header;
    code->start = header_address + layout->code.header_size;
    code->size = v8_object_get_u32(&descriptor, layout->code.size);
    uint32_t kind = v8_object_get_u32(&descriptor, layout->code.flags) & CODE_KIND_MASK;
    code->kind = classify_code(layout, kind);
    code->is_maglev = kind - layout->code.baseline_kind == 1;
    code->descriptor = descriptor.pointer;
    return descriptor.type == V8_TYPE_CODE && code->size && code->size <= CODE_SIZE_MAX &&
           (!layout->code.stream ||
            v8_object_get_word(&descriptor, layout->code.stream) == header->pointer);
}

// Finds the nearest code object whose instructions start at or before `address`.
static bool search_machine_code(struct v8_heap *heap, run_address address, struct v8_object *header,
                                struct v8_code *code)
{
    enum v8_type type = heap->layout->code.stream ? V8_TYPE_INSTRUCTION_STREAM : V8_TYPE_CODE;
    run_address candidate = (address & -CODE_ALIGNMENT) - heap->layout->code.header_size;
    while (address - candidate < SEARCH_DISTANCE_MAX) {
        v8_value block[SEARCH_BLOCK_SIZE / V8_WORD_SIZE];
        run_address block_start = candidate & -SEARCH_BLOCK_SIZE;
        if (!runtime_target_read(heap->target, block_start, block,
                                 candidate - block_start + V8_WORD_SIZE))
            return false;
        for (; candidate - block_start < SEARCH_BLOCK_SIZE; candidate -= CODE_ALIGNMENT)
            if (v8_heap_get_map_type(heap, block[(candidate - block_start) / V8_WORD_SIZE]) ==
                    type &&
                read_machine_code(heap, candidate, header, code))
                return true;
    }
    return false;
}

struct v8_code *v8_code_cache_load_machine_code(struct v8_code_cache *cache, run_address address,
                                                nanos time)
{
    struct v8_heap *heap = cache->functions->heap;
    struct v8_object header;
    struct v8_code code = {.check_time = time};
    if (!search_machine_code(heap, address, &header, &code) || address - code.start >= code.size)
        return nullptr;
    if (code.kind == V8_CODE_BASELINE || code.kind == V8_CODE_OPTIMIZED) {
        struct bytes instructions = v8_object_get_bytes(&header, get_header_size(heap, &code));
        instructions.size = MIN(instructions.size, code.size);
        code.prologue_end =
            v8_frame_rule_find_prologue_end(instructions, code.kind == V8_CODE_BASELINE);
    }
    return insert_code(cache, code, &header);
}

struct v8_code *v8_code_cache_load_bytecode(struct v8_code_cache *cache, v8_value bytecode,
                                            nanos time)
{
    struct v8_heap *heap = cache->functions->heap;
    struct v8_object array;
    if (v8_heap_read_object(heap, bytecode, &array) != V8_TYPE_BYTECODE ||
        v8_object_get_length(&array) > CODE_SIZE_MAX)
        return nullptr;
    struct v8_code code = {bytecode - 1, heap->layout->bytecode.data + v8_object_get_length(&array),
                           V8_CODE_BYTECODE, .descriptor = bytecode, .check_time = time};
    return insert_code(cache, code, &array);
}

void v8_code_cache_resolve(struct v8_code_cache *cache, struct v8_code *code, v8_value closure)
{
    if (code->function != V8_FUNCTION_UNKNOWN)
        return;
    cache->code_size -= get_code_size(code);
    v8_code_resolve(cache->functions, code, closure);
    cache->code_size += get_code_size(code);
    code->closure = closure;
    code->is_evaluated = v8_functions_is_evaluated(cache->functions, code->function);
}
