#include "symbols/elf/symtab.h"

#include "base/sort.h"
#include "symbols/elf/collisions.h"

#include <lzma.h>
#include <sys/mman.h>

#define MINI_DEBUG_INFO_MAX (128 * MIB)

static constexpr size_t SELECTED_MAX = 1 << 20;
static constexpr GElf_Versym VERSION_HIDDEN = 0x8000;

// One table that is being added.
struct symtab_input {
    struct symbol_table_builder *builder;
    struct symtab_reader reader;
    struct bytes versions;                   // May be empty.
    const struct name_collision *collisions; // An stb_ds array.
    size_t next_collision;                   // Symbols are added in the order of their indexes.
};

static enum symbol_rank get_rank(const GElf_Sym *symbol)
{
    int binding = GELF_ST_BIND(symbol->st_info);
    return binding == STB_WEAK    ? SYMBOL_RANK_WEAK
           : binding == STB_LOCAL ? SYMBOL_RANK_LOCAL
                                  : SYMBOL_RANK_GLOBAL;
}

// Arm's mapping symbols, the assembler's local labels, and mold's markers in its tables.
static bool is_marker(const char *name, size_t length)
{
    return !length || name[0] == '$' || (length > 1 && memcmp(name, ".L", 2) == 0) ||
           memmem(name, length, "$plt", 4) || memmem(name, length, "$got", 4);
}

static const struct name_collision *find_collision(struct symtab_input *input, size_t index)
{
    for (; input->next_collision < arrlenu(input->collisions); input->next_collision++) {
        const struct name_collision *collision = &input->collisions[input->next_collision];
        if (collision->index >= index)
            return collision->index == index ? collision : nullptr;
    }
    return nullptr;
}

// Returns whether it was code.
static bool add_symbol(struct symtab_input *input, size_t index, const GElf_Sym *symbol,
                       uint64_t size_limit)
{
    const struct name_collision *collision = find_collision(input, index);
    AUTO_FREE char *qualifier =
        collision ? collisions_format_qualifier(&input->reader, collision) : nullptr;
    struct symtab_name name = symtab_reader_get_name(&input->reader, symbol->st_name);
    struct elf_section section;
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE ||
        is_marker(name.text, name.length) ||
        !elf_file_section_at(input->reader.file, symbol->st_shndx, &section) ||
        !(section.header.sh_flags & SHF_ALLOC))
        return false;
    int type = GELF_ST_TYPE(symbol->st_info);
    bool is_code = type == STT_FUNC || type == STT_GNU_IFUNC ||
                   (type == STT_NOTYPE && section.header.sh_flags & SHF_EXECINSTR);
    uint64_t offset = symbol->st_value - section.header.sh_addr;
    if ((!is_code && (type != STT_OBJECT || !symbol->st_size)) || offset >= section.header.sh_size)
        return false;
    size_limit = MIN(section.header.sh_size - offset, size_limit);
    // An old version exists only for old programs, as cfree does beside free.
    struct bytes version = bytes_from(input->versions, index * sizeof(GElf_Versym));
    bool is_old = name.is_old_version || bytes_u16(&version) & VERSION_HIDDEN;
    enum symbol_rank rank = is_old ? SYMBOL_RANK_WEAK : get_rank(symbol);
    symbol_table_add(input->builder,
                     (struct symbol_table_entry){
                         .name = name.text,
                         .length = name.length,
                         .start = symbol->st_value,
                         .size = symbol->st_size ? MIN(symbol->st_size, size_limit) : size_limit,
                         .is_open_ended = !symbol->st_size,
                         .rank = rank,
                         .qualifier = qualifier,
                         // A weak symbol is an alias in C, and an inline function in C++.
                         .may_be_folded = type == STT_FUNC && symbol->st_size && !is_old &&
                                          (rank != SYMBOL_RANK_WEAK || name.text[0] == '_'),
                     });
    return is_code;
}

struct selected_symbol {
    uint64_t index; // The sort key.
    GElf_Sym symbol;
    size_t gap_index;
};

// The symbols that start after one address, up to and at the next.
struct symtab_gap {
    elf_address first; // Of these and all later ones.
    elf_address last;  // Ignores local labels, which may lie inside a function.
};

struct address_range {
    elf_address start, end;
};

struct symtab_scan {
    const elf_address *addresses;
    struct symtab_gap *gaps; // One before each address, and one after them all.
    struct selected_symbol *selected;
    bool has_code;
};

static bool is_relevant(const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE &&
           (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE ||
            (type == STT_OBJECT && symbol->st_size));
}

static void scan_symbol(struct symtab_scan *scan, size_t index, const GElf_Sym *symbol)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    size_t count = arrlenu(scan->addresses);
    elf_address start = symbol->st_value;
    size_t next = start ? SORT_UPPER_BOUND(scan->addresses, start - 1) : 0;
    struct symtab_gap *gap = &scan->gaps[next];
    scan->has_code |= type == STT_FUNC;
    gap->first = MIN(gap->first, start);
    if (type != STT_NOTYPE || GELF_ST_BIND(symbol->st_info) != STB_LOCAL)
        gap->last = MAX(gap->last, start);
    bool may_contain =
        next < count &&
        (symbol->st_size ? scan->addresses[next] - start < symbol->st_size : start >= gap->last);
    // Stubs are named after the resolvers that they call.
    if ((may_contain || type == STT_GNU_IFUNC) && arrlenu(scan->selected) < SELECTED_MAX)
        arrput(scan->selected, ((struct selected_symbol){index, *symbol, next}));
}

// Streams a table that is too large to load, and selects the symbols around the addresses.
static void scan_table(struct symtab_scan *scan, struct symtab_reader *reader)
{
    for (size_t i = 0; i <= arrlenu(scan->addresses); i++)
        arrput(scan->gaps, ((struct symtab_gap){UINT64_MAX, 0}));
    GElf_Sym symbol;
    for (size_t i = 1; symtab_reader_get_symbol(reader, i, &symbol); i++)
        if (is_relevant(&symbol))
            scan_symbol(scan, i, &symbol);
    for (size_t i = arrlenu(scan->addresses); i--;)
        scan->gaps[i].first = MIN(scan->gaps[i].first, scan->gaps[i + 1].first);
}

// The selected symbols inside which another may start: an stb_ds array, sorted by start. Each end
// is the maximum so far.
static struct address_range *list_enclosing(const struct symtab_scan *scan)
{
    struct address_range *ranges = nullptr;
    for (size_t i = 0; i < arrlenu(scan->selected); i++) {
        const GElf_Sym *symbol = &scan->selected[i].symbol;
        const struct symtab_gap *gap = &scan->gaps[scan->selected[i].gap_index];
        struct address_range range = {symbol->st_value, symbol->st_value + symbol->st_size};
        if (symbol->st_size && gap != &arrlast(scan->gaps) &&
            (gap->last > range.start || gap[1].first < range.end))
            arrput(ranges, range);
    }
    arrsort(ranges, sort_compare_keys);
    for (size_t i = 1; i < arrlenu(ranges); i++)
        ranges[i].end = MAX(ranges[i].end, ranges[i - 1].end);
    return ranges;
}

// A lookup that finds a name is final, so a selected function needs all those nested in it.
static void select_nested(struct symtab_scan *scan, struct symtab_reader *reader)
{
    AUTO_ARRAY struct address_range *ranges = list_enclosing(scan);
    GElf_Sym symbol;
    for (size_t i = 1; ranges && symtab_reader_get_symbol(reader, i, &symbol); i++) {
        size_t below = SORT_UPPER_BOUND(ranges, symbol.st_value);
        if (below && symbol.st_value < ranges[below - 1].end && symbol.st_size &&
            is_relevant(&symbol) && arrlenu(scan->selected) < SELECTED_MAX)
            arrput(scan->selected, ((struct selected_symbol){i, symbol, 0}));
    }
    arrsort(scan->selected, sort_compare_keys);
}

static bool add_partial(struct symtab_input *input)
{
    struct symtab_scan scan = {.addresses = input->builder->requested};
    scan_table(&scan, &input->reader);
    select_nested(&scan, &input->reader);
    input->builder->is_partial = true;
    for (size_t i = 0; i < arrlenu(scan.selected) && !input->builder->is_full; i++) {
        const GElf_Sym *symbol = &scan.selected[i].symbol;
        const struct symtab_gap *gap = &scan.gaps[scan.selected[i].gap_index];
        // A symbol without a size must be the last before an address, and ends at the next symbol.
        if (!symbol->st_size && (gap == &arrlast(scan.gaps) || symbol->st_value < gap->last))
            continue;
        add_symbol(input, scan.selected[i].index, symbol,
                   symbol->st_size ?: gap[1].first - symbol->st_value);
    }
    arrfree(scan.gaps);
    arrfree(scan.selected);
    return scan.has_code;
}

static bool add_complete(struct symtab_input *input)
{
    bool has_code = false;
    GElf_Sym symbol;
    for (size_t i = 1;
         !input->builder->is_full && symtab_reader_get_symbol(&input->reader, i, &symbol); i++)
        has_code |= add_symbol(input, i, &symbol, UINT64_MAX);
    return has_code;
}

size_t symtab_cache_get_size(const struct symtab_cache *cache)
{
    return arrlenu(cache->collisions) * sizeof *cache->collisions +
           identity_table_bytes(&cache->overloads);
}

void symtab_cache_deinit(struct symtab_cache *cache)
{
    arrfree(cache->collisions);
    identity_table_deinit(&cache->overloads);
    cache->symbol_count = 0;
}

bool symtab_add(struct symbol_table_builder *builder, struct elf_file *file, GElf_Word type,
                struct symtab_cache *cache)
{
    struct elf_section section;
    struct symtab_input input = {.builder = builder};
    if (!elf_file_find_type(file, type, &section) ||
        !symtab_reader_init(&input.reader, file, &section, builder->complete_size_max))
        return false;
    if (type == SHT_DYNSYM && elf_file_find_type(file, SHT_GNU_versym, &section))
        input.versions = elf_file_bytes(file, &section);
    [[gnu::cleanup(symtab_cache_deinit)]] struct symtab_cache temporary = {};
    cache = cache ?: &temporary;
    struct symtab_cache *owner = input.reader.is_streamed ? cache : &temporary;
    if (owner->symbol_count != input.reader.count) {
        arrfree(owner->collisions);
        owner->symbol_count = input.reader.count;
        owner->collisions = collisions_list(&input.reader, &cache->overloads);
    }
    input.collisions = owner->collisions;
    bool has_code = input.reader.is_streamed ? add_partial(&input) : add_complete(&input);
    symtab_reader_deinit(&input.reader);
    return has_code;
}

static bool expand_xz(struct bytes packed, int output)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, MINI_DEBUG_INFO_MAX, 0);
    stream.next_in = packed.data;
    stream.avail_in = packed.size;
    while (result == LZMA_OK && stream.total_out < MINI_DEBUG_INFO_MAX) {
        uint8_t chunk[32 * KIB];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        result = lzma_code(&stream, LZMA_FINISH);
        ssize_t size = stream.next_out - chunk;
        if (write(output, chunk, size) != size)
            result = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

bool symtab_add_mini_debug_info(struct symbol_table_builder *builder, struct elf_file *file)
{
    struct bytes packed = elf_file_bytes_of(file, ".gnu_debugdata");
    if (!packed.size)
        return false;
    AUTO_CLOSE int plain = memfd_create("debugdata", MFD_CLOEXEC);
    AUTO_ELF struct elf_file inner = {0};
    if (expand_xz(packed, plain) && elf_file_init(&inner, dup(plain)))
        return symtab_add(builder, &inner, SHT_SYMTAB, nullptr);
    file->fault = "has damaged or oversized MiniDebugInfo";
    return false;
}
