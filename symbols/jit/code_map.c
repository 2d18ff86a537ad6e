#include "symbols/jit/code_map.h"

static constexpr size_t CODE_SIZE_MAX = 64 * MIB;

enum {
    BUCKET_BITS = 10,
    LARGE_BUCKET_BITS = 18, // Large code has buckets of its own, so that it is in few.
    LARGE_SIZE = 16 << BUCKET_BITS,
    CHAIN_MAX = 4096, // Bounds the work that one address can cause.
    NAME_LENGTH_MAX = 1024,
    GENERATION_MAX = 0xfff0,
};

struct code_map_link {
    uint32_t code;
    uint32_t older; // Plus one.
};

// Iterates over the code in an address's two buckets, newest first.
struct bucket_cursor {
    const struct code_map *map;
    uint32_t small, large, steps;
};

static uint64_t get_bucket(run_address address, bool is_large)
{
    return address >> (is_large ? LARGE_BUCKET_BITS : BUCKET_BITS) << 1 | is_large;
}

static uint32_t get_chain(const struct code_map *map, uint64_t bucket)
{
    uint32_t id = bucket_table_find(&map->buckets, bucket);
    return id == ID_NONE ? 0 : map->newest[id];
}

static struct bucket_cursor open_cursor(const struct code_map *map, run_address address)
{
    return (struct bucket_cursor){map, get_chain(map, get_bucket(address, false)),
                                  get_chain(map, get_bucket(address, true)), 0};
}

// The next code that overlaps the range.
static const struct code_map_entry *cursor_next(struct bucket_cursor *cursor, run_address start,
                                                uint64_t size)
{
    while ((cursor->small || cursor->large) && cursor->steps++ < CHAIN_MAX) {
        uint32_t *newer = cursor->small > cursor->large ? &cursor->small : &cursor->large;
        const struct code_map_link *link = &cursor->map->links[*newer - 1];
        const struct code_map_entry *code = &cursor->map->codes[link->code];
        *newer = link->older;
        if (code->start < start + size && start < code->start + code->size)
            return code;
    }
    return nullptr;
}

const struct code_map_entry *code_map_find_address(const struct code_map *map, run_address address,
                                                   nanos time)
{
    struct bucket_cursor cursor = open_cursor(map, address);
    const struct code_map_entry *oldest = nullptr;
    for (const struct code_map_entry *code; (code = cursor_next(&cursor, address, 1));
         oldest = code)
        if (code->start_time <= time)
            return code;
    return oldest;
}

file_offset code_map_get_offset(const struct code_map *map, run_address address, nanos time)
{
    address &= CODE_ADDRESS_MASK;
    const struct code_map_entry *code = code_map_find_address(map, address, time);
    return address | (uint64_t)(code ? code->generation : 0) << CODE_ADDRESS_BITS;
}

const struct code_map_entry *code_map_find_offset(const struct code_map *map, file_offset offset)
{
    run_address address = offset & CODE_ADDRESS_MASK;
    uint16_t generation = offset >> CODE_ADDRESS_BITS;
    struct bucket_cursor cursor = open_cursor(map, address);
    const struct code_map_entry *oldest = nullptr;
    for (const struct code_map_entry *code; (code = cursor_next(&cursor, address, 1));
         oldest = code)
        if (code->generation == generation)
            return code;
    // Generation 0 is also that of a sample that came before any description.
    return generation || !oldest || oldest->replaces_evicted ? nullptr : oldest;
}

const char *code_map_get_name(const struct code_map *map, const struct code_map_entry *code)
{
    return map->names + code->name;
}

static uint16_t next_generation(const struct code_map *map, const struct code_map_entry *added)
{
    uint32_t generation = 0;
    run_address end = added->start + added->size;
    uint64_t step = (uint64_t)1 << (added->size > MIB ? LARGE_BUCKET_BITS : BUCKET_BITS);
    for (run_address at = added->start & -step; at < end; at += step) {
        struct bucket_cursor cursor = open_cursor(map, at);
        for (const struct code_map_entry *old;
             (old = cursor_next(&cursor, added->start, added->size));) {
            generation = MAX(generation, old->generation + 1U);
            // All that is older and overlaps was replaced by this one already.
            if (old->start <= added->start && end <= old->start + old->size)
                break;
        }
    }
    return generation > GENERATION_MAX ? 1 : generation;
}

static void insert_code(struct code_map *map, struct code_map_entry code, const char *name,
                        size_t length)
{
    code.name = arrlenu(map->names);
    *(char *)mempcpy(arraddnptr(map->names, length + 1), name, length) = 0;
    bool is_large = code.size > LARGE_SIZE;
    uint64_t last = get_bucket(code.start + code.size - 1, is_large);
    for (uint64_t bucket = get_bucket(code.start, is_large); bucket <= last; bucket += 2) {
        uint32_t id = bucket_table_intern(&map->buckets, bucket);
        arrfit(map->newest, id + 1);
        arrput(map->links, ((struct code_map_link){arrlenu(map->codes), map->newest[id]}));
        map->newest[id] = arrlenu(map->links);
    }
    arrput(map->codes, code);
}

static bool is_current(const struct code_map *map, const struct code_map_entry *code)
{
    return code_map_find_address(map, code->start, INT64_MAX) == code;
}

static bool is_same(const struct code_map *map, const struct code_map_entry *known,
                    const struct code_map_entry *code, const char *name, size_t length)
{
    const char *known_name = code_map_get_name(map, known);
    return known->start == code->start && known->size == code->size &&
           strncmp(known_name, name, length) == 0 && !known_name[length];
}

// A JVM writes its whole map again each time. Other runtimes may write a map and a dump, and the
// dump, being buffered, comes later: it may describe replaced code, and adds its offsets to it.
static bool merge_duplicate(struct code_map *map, const struct code_map_entry *code,
                            const char *name, size_t length)
{
    struct bucket_cursor cursor = open_cursor(map, code->start);
    const struct code_map_entry *known = cursor_next(&cursor, code->start, 1);
    if (!code->code_offset)
        return known && is_same(map, known, code, name, length);
    for (; known && !known->code_offset; known = cursor_next(&cursor, code->start, 1))
        if (is_same(map, known, code, name, length)) {
            map->codes[known - map->codes].code_offset = code->code_offset;
            map->codes[known - map->codes].lines_offset = code->lines_offset;
            return true;
        }
    return false;
}

void code_map_add(struct code_map *map, struct code_map_entry code, const char *name, size_t length)
{
    length = strnlen(name, MIN(length, NAME_LENGTH_MAX));
    if (!length || !code.size || code.size > CODE_SIZE_MAX ||
        code.start > CODE_ADDRESS_MASK - code.size || merge_duplicate(map, &code, name, length))
        return;
    code.generation = code.start_time ? next_generation(map, &code) : 0;
    insert_code(map, code, name, length);
}

size_t code_map_get_size(const struct code_map *map)
{
    return arrlenu(map->codes) * sizeof *map->codes + arrlenu(map->names) +
           bucket_table_bytes(&map->buckets) + arrlenu(map->newest) * sizeof *map->newest +
           arrlenu(map->links) * sizeof *map->links;
}

void code_map_shrink(struct code_map *map, size_t bytes)
{
    size_t count = arrlenu(map->codes);
    if (!count)
        return;
    size_t capacity = bytes / (code_map_get_size(map) / count);
    size_t first = count;
    for (; first && capacity; first--)
        capacity -= is_current(map, &map->codes[first - 1]);
    struct code_map retained = {0};
    for (const struct code_map_entry *code = map->codes + first; code < map->codes + count;
         code++) {
        const char *name = code_map_get_name(map, code);
        struct code_map_entry copy = *code;
        copy.replaces_evicted = code->generation;
        if (is_current(map, code))
            insert_code(&retained, copy, name, strlen(name));
    }
    code_map_deinit(map);
    *map = retained;
}

void code_map_deinit(struct code_map *map)
{
    arrfree(map->codes);
    arrfree(map->names);
    bucket_table_deinit(&map->buckets);
    arrfree(map->newest);
    arrfree(map->links);
}
