#include "sampler/runtime/python/leaf.h"

#include "sampler/unwind/registers.h"

// A search for new code costs a system call for each register, so only some misses start one.
static constexpr uint32_t MISSES_PER_SEARCH = 4;

struct python_bytecode_range {
    struct runtime_range bytecode;
    run_address code;
    uint64_t serial;
};

struct register_values {
    uint64_t values[UNWIND_REGISTER_COUNT];
    size_t count;
};

void python_leaf_finder_clear(struct python_leaf_finder *finder)
{
    arrfree(finder->ranges);
}

size_t python_leaf_finder_get_size(const struct python_leaf_finder *finder)
{
    return arrcap(finder->ranges) * sizeof *finder->ranges;
}

// The index of the first range that ends after `address`.
static size_t find_range_index(const struct python_leaf_finder *finder, run_address address)
{
    size_t low = 0, high = arrlenu(finder->ranges);
    while (low < high) {
        size_t middle = (low + high) / 2;
        struct runtime_range bytecode = finder->ranges[middle].bytecode;
        if (bytecode.start + bytecode.size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Replaces the ranges that it overlaps.
static void add_range(struct python_leaf_finder *finder, struct python_bytecode_range range)
{
    size_t index = find_range_index(finder, range.bytecode.start);
    while (index < arrlenu(finder->ranges) &&
           finder->ranges[index].bytecode.start < range.bytecode.start + range.bytecode.size)
        arrdel(finder->ranges, index);
    arrins(finder->ranges, index, range);
}

// Takes each register for a frame. That memory is read late, so its code object is only a
// candidate, until a register of a sample points into it.
static void search_frames(struct python_leaf_finder *finder, struct python_code_cache *cache,
                          const struct register_values *registers)
{
    constexpr run_address PAGE_END = 4096;
    constexpr run_address TAG_BITS = 7;
    auto offsets = cache->heap.layout->frame;
    for (size_t i = 0; i < registers->count; i++) {
        struct python_object frame = {.address = registers->values[i]};
        if (frame.address < PAGE_END || frame.address & TAG_BITS ||
            !runtime_target_read_some(cache->heap.target, frame.address, frame.data,
                                      sizeof frame.data))
            continue;
        struct python_code *code = python_code_cache_get_current(
            cache, python_object_get_u64(&frame, offsets.code) & ~TAG_BITS,
            offsets.globals ? python_object_get_u64(&frame, offsets.globals) : 0);
        if (!code || code->is_shim)
            continue;
        run_address start = python_code_cache_find_bytecode(
            cache, code, python_object_get_u64(&frame, offsets.position));
        add_range(finder, (struct python_bytecode_range){
                              {start, code->bytecode.size}, code->address, code->serial});
    }
}

// Returns the number of ranges that the registers point into, up to 2. Gives the first one's index
// and the highest offset in it, since another register may hold the start of the bytecode.
static unsigned match_registers(const struct python_leaf_finder *finder,
                                const struct register_values *registers, size_t *match_index,
                                uint64_t *offset)
{
    unsigned match_count = 0;
    *offset = 0;
    for (size_t i = 0; i < registers->count; i++) {
        run_address address = registers->values[i];
        size_t index = find_range_index(finder, address);
        if (index == arrlenu(finder->ranges) ||
            !runtime_range_contains(finder->ranges[index].bytecode, address))
            continue;
        if (match_count && index != *match_index)
            return 2;
        match_count = 1;
        *match_index = index;
        *offset = MAX(*offset, address - finder->ranges[index].bytecode.start);
    }
    return match_count;
}

const struct python_code *python_leaf_finder_find_code(struct python_leaf_finder *finder,
                                                       struct python_code_cache *cache,
                                                       const struct unwind_input *input,
                                                       uint32_t *line)
{
    const struct unwind_abi *abi = abi_find(input->machine, input->is_32_bit);
    struct register_values registers = {};
    for (unwind_register index = 0; abi && index < abi->pc; index++)
        registers.values[registers.count++] = unwind_input_get_register(input, index);

    size_t index = 0;
    uint64_t offset;
    unsigned match_count = match_registers(finder, &registers, &index, &offset);
    if (!match_count && finder->miss_count++ % MISSES_PER_SEARCH == 0) {
        search_frames(finder, cache, &registers);
        match_count = match_registers(finder, &registers, &index, &offset);
    }
    if (match_count != 1)
        return nullptr;
    const struct python_code *code =
        python_code_cache_get_current(cache, finder->ranges[index].code, 0);
    if (!code || code->serial != finder->ranges[index].serial) { // It has been freed.
        arrdel(finder->ranges, index);
        return nullptr;
    }
    *line =
        offset ? python_line_table_find_line(code->line_ranges, code->line_range_count, offset) : 0;
    return code;
}
