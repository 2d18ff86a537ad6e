// Symbols are packed in blocks. Each is three LEB128 numbers (its distance from the previous start,
// its size, and the length of the name prefix shared with the previous one), then its name's
// suffix.
#include "symbols/table/symbol_table.h"

#include "base/bytes.h"
#include "base/sort.h"
#include "symbols/naming/qualified_name.h"

static constexpr size_t BLOCK_SYMBOLS = 32;

struct symbol_table_block {
    uint64_t start;
    size_t offset; // In `packed`.
};

static void append_uleb128(uint8_t **packed, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        arrput(*packed, (uint8_t)(number | 0x80));
    arrput(*packed, (uint8_t)number);
}

// The base of the next symbol's delta encoding.
struct previous_symbol {
    uint64_t start;
    const char *name; // Of the last named symbol.
};

// Starts must be ascending, and unnamed code has the name "".
static void append_symbol(struct symbol_table *table, struct previous_symbol *previous,
                          uint64_t start, uint32_t size, const char *name)
{
    if (table->count++ % BLOCK_SYMBOLS == 0) {
        arrput(table->blocks, ((struct symbol_table_block){start, arrlenu(table->packed)}));
        *previous = (struct previous_symbol){start, ""};
    }
    size_t length = strlen(name), prefix_length = 0;
    // NOLINTNEXTLINE(clang-analyzer-security.ArrayBound): the previous name's NUL ends the loop.
    while (prefix_length < length && name[prefix_length] == previous->name[prefix_length])
        prefix_length++;
    append_uleb128(&table->packed, start - previous->start);
    append_uleb128(&table->packed, size);
    append_uleb128(&table->packed, prefix_length);
    size_t suffix_size = length + 1 - prefix_length;
    memcpy(arraddnptr(table->packed, suffix_size), name + prefix_length, suffix_size);
    *previous = (struct previous_symbol){start, *name ? name : previous->name};
}

// Decodes the symbols of one block.
struct block_cursor {
    struct bytes bytes;
    size_t remaining_count;
    uint64_t start, size;
    size_t length; // Of `name`. 0 for unnamed code, which leaves `name` unchanged.
    char name[SYMBOL_TABLE_NAME_MAX + 1];
};

static void open_block(struct block_cursor *cursor, const struct symbol_table *table, size_t block)
{
    cursor->bytes =
        bytes_from(bytes_of(table->packed, arrlenu(table->packed)), table->blocks[block].offset);
    cursor->remaining_count = MIN(table->count - block * BLOCK_SYMBOLS, BLOCK_SYMBOLS);
    cursor->start = table->blocks[block].start;
}

static bool decode_next(struct block_cursor *cursor)
{
    if (!cursor->remaining_count)
        return false;
    cursor->remaining_count--;
    cursor->start += bytes_uleb128(&cursor->bytes);
    cursor->size = bytes_uleb128(&cursor->bytes);
    size_t prefix_length = bytes_uleb128(&cursor->bytes);
    const char *suffix = bytes_string(&cursor->bytes);
    cursor->length =
        prefix_length || *suffix ? stpcpy(cursor->name + prefix_length, suffix) - cursor->name : 0;
    return true;
}

// Of the block's symbols that contain the address, the last one is the innermost.
static bool find_in_block(const struct symbol_table *table, size_t block, uint64_t address,
                          struct lookup_symbol *symbol, struct arena *strings)
{
    __attribute__((uninitialized)) struct block_cursor cursor;
    bool is_found = false;
    for (open_block(&cursor, table, block); decode_next(&cursor) && cursor.start <= address;) {
        if (address - cursor.start >= cursor.size)
            continue;
        *symbol = (struct lookup_symbol){
            .name =
                cursor.length ? arena_copy_string(strings, cursor.name, cursor.length) : nullptr,
            .start = cursor.start,
            .size = cursor.size};
        is_found = true;
    }
    return is_found;
}

// A function can contain others, and so start in the previous block.
bool symbol_table_find(const struct symbol_table *table, uint64_t address,
                       struct lookup_symbol *symbol, struct arena *strings)
{
    size_t below = SORT_UPPER_BOUND(table->blocks, address);
    return (below > 0 && find_in_block(table, below - 1, address, symbol, strings)) ||
           (below > 1 && find_in_block(table, below - 2, address, symbol, strings));
}

static bool contains_any(const uint64_t *addresses, uint64_t start, uint64_t size)
{
    size_t below = SORT_UPPER_BOUND(addresses, start + size - 1);
    return below && addresses[below - 1] >= start;
}

void symbol_table_retain(struct symbol_table *table, const uint64_t *addresses)
{
    struct symbol_table retained = {};
    struct previous_symbol previous = {.name = ""};
    AUTO_ARENA struct arena names = {};
    __attribute__((uninitialized)) struct block_cursor cursor;
    uint64_t retained_end = 0;
    for (size_t block = 0; block < arrlenu(table->blocks); block++) {
        for (open_block(&cursor, table, block); decode_next(&cursor);) {
            if (cursor.start >= retained_end && !contains_any(addresses, cursor.start, cursor.size))
                continue;
            retained_end = MAX(retained_end, cursor.start + cursor.size);
            append_symbol(&retained, &previous, cursor.start, cursor.size,
                          arena_copy_string(&names, cursor.name, cursor.length));
        }
    }
    symbol_table_deinit(table);
    *table = retained;
}

size_t symbol_table_get_size(const struct symbol_table *table)
{
    return arrlenu(table->blocks) * sizeof *table->blocks + arrlenu(table->packed);
}

void symbol_table_deinit(struct symbol_table *table)
{
    arrfree(table->blocks);
    arrfree(table->packed);
    *table = (struct symbol_table){0};
}

bool symbol_table_equals(const struct symbol_table *a, const struct symbol_table *b)
{
    if (a->count != b->count || arrlenu(a->packed) != arrlenu(b->packed))
        return false;
    return !a->count || (memcmp(a->packed, b->packed, arrlenu(a->packed)) == 0 &&
                         memcmp(a->blocks, b->blocks, arrlenu(a->blocks) * sizeof *a->blocks) == 0);
}

struct symbol_table_candidate {
    uint32_t size;
    uint32_t name; // An offset in `names`, or 0.
    enum symbol_rank rank;
    bool is_open_ended, may_be_folded;
};

void symbol_table_add(struct symbol_table_builder *builder, struct symbol_table_entry symbol)
{
    size_t count = arrlenu(builder->starts);
    size_t bytes = count * (sizeof *builder->starts + sizeof *builder->candidates);
    builder->is_full = bytes + arrlenu(builder->names) > SYMBOL_TABLE_BYTES_MAX;
    uint32_t size = MIN(MIN(symbol.size, UINT32_MAX), UINT64_MAX - symbol.start);
    if (builder->is_full || !size)
        return;
    // Unnamed code may have a name that a partial table omitted.
    if (builder->is_partial && !symbol.length &&
        !contains_any(builder->requested, symbol.start, size))
        return;
    struct symbol_table_candidate candidate = {size, 0, SYMBOL_RANK_UNNAMED, symbol.is_open_ended,
                                               symbol.may_be_folded};
    if (symbol.length) {
        size_t length = MIN(symbol.length, SYMBOL_TABLE_NAME_MAX);
        const char *qualifier = symbol.qualifier ?: "";
        size_t qualifier_length = strnlen(qualifier, SYMBOL_TABLE_NAME_MAX - length);
        if (!builder->names)
            arrput(builder->names, 0);
        candidate.name = arrlenu(builder->names);
        candidate.rank = symbol.rank;
        char *name = arraddnptr(builder->names, length + qualifier_length + 1);
        *(char *)mempcpy(mempcpy(name, symbol.name, length), qualifier, qualifier_length) = 0;
    }
    builder->is_unsorted |= count && symbol.start < arrlast(builder->starts).key;
    arrput(builder->starts, ((struct sort_item){symbol.start, count}));
    arrput(builder->candidates, candidate);
}

// Chooses among aliases as other tools do, so that names can be compared across them.
static bool has_better_name(const char *names, const struct symbol_table_candidate *a,
                            const struct symbol_table_candidate *b)
{
    if (!a->name || !b->name)
        return a->name;
    if (a->is_open_ended != b->is_open_ended)
        return b->is_open_ended;
    if (a->rank != b->rank)
        return a->rank > b->rank;
    const char *first = names + a->name, *second = names + b->name;
    if (strspn(first, "_") != strspn(second, "_"))
        return strspn(first, "_") < strspn(second, "_");
    size_t length = qualified_name_get_symbol_length(first);
    if (length != qualified_name_get_symbol_length(second))
        return length > qualified_name_get_symbol_length(second);
    // Of one symbol in two tables, the larger table's has the qualifier.
    return memcmp(first, second, length) == 0 && strlen(first) > strlen(second);
}

// Merges the candidates that share a start.
static struct symbol_table_candidate merge_aliases(const struct symbol_table_builder *builder,
                                                   const struct sort_item *aliases, size_t count)
{
    struct symbol_table_candidate best = builder->candidates[aliases->index];
    uint32_t known_size = 0;
    for (size_t i = 0; i < count; i++) {
        const struct symbol_table_candidate *alias = &builder->candidates[aliases[i].index];
        if (!alias->is_open_ended)
            known_size = MAX(known_size, alias->size);
        if (i && has_better_name(builder->names, alias, &best))
            best = *alias;
    }
    if (known_size) {
        best.size = known_size;
        best.is_open_ended = false;
    }
    return best;
}

static bool is_other_function(const char *names, const struct symbol_table_candidate *a,
                              const struct symbol_table_candidate *b)
{
    return a->may_be_folded && b->may_be_folded && a->name != b->name && a->size == b->size &&
           qualified_name_is_other_function(names + a->name, names + b->name);
}

// The name of `best`, with that of another function which was folded into it, if there is one.
static const char *format_name(const struct symbol_table_builder *builder,
                               const struct symbol_table_candidate *best,
                               const struct sort_item *aliases, size_t count, struct arena *strings)
{
    const struct symbol_table_candidate *other = nullptr;
    bool has_more = false;
    for (size_t i = 0; i < count; i++) {
        const struct symbol_table_candidate *alias = &builder->candidates[aliases[i].index];
        if (!is_other_function(builder->names, best, alias))
            continue;
        has_more = has_more || (other && is_other_function(builder->names, other, alias));
        if (!other || has_better_name(builder->names, alias, other))
            other = alias;
    }
    const char *name = best->name ? builder->names + best->name : "";
    if (!other)
        return name;
    const char *other_name = builder->names + other->name;
    AUTO_FREE char *folded =
        alloc_printf("%s%c%.*s", name, has_more ? QUALIFIER_FOLDED_MANY : QUALIFIER_FOLDED,
                     (int)qualified_name_get_symbol_length(other_name), other_name);
    return arena_copy_string(strings, folded, strnlen(folded, SYMBOL_TABLE_NAME_MAX));
}

struct symbol_table symbol_table_finish(struct symbol_table_builder *builder)
{
    struct sort_item *starts = builder->starts;
    size_t count = arrlenu(starts);
    if (builder->is_unsorted) // kallsyms and System.map come sorted.
        sort_by_key(starts, count);
    struct symbol_table table = {0};
    struct previous_symbol previous = {.name = ""};
    AUTO_ARENA struct arena folded_names = {};
    uint64_t covered = 0; // The end of the named functions so far.
    for (size_t first = 0, next; first < count; first = next) {
        uint64_t start = starts[first].key;
        next = first + sort_run_length(starts + first, count - first);
        struct symbol_table_candidate best = merge_aliases(builder, starts + first, next - first);
        // A label or an unwind entry inside a function is a part of it.
        if (start < covered && (best.is_open_ended || !best.name))
            continue;
        if (best.is_open_ended && next < count)
            best.size = MIN(best.size, starts[next].key - start);
        if (best.name)
            covered = MAX(covered, start + best.size);
        append_symbol(&table, &previous, start, best.size,
                      format_name(builder, &best, starts + first, next - first, &folded_names));
    }
    arrfree(builder->starts);
    arrfree(builder->candidates);
    arrfree(builder->names);
    *builder = (struct symbol_table_builder){0};
    return table;
}
