#include "symbols/elf/collisions.h"

#include "symbols/naming/name_key.h"
#include "symbols/naming/qualified_name.h"

// Counts, up to 2, the functions whose name has each hash. Most names are unique, so this excludes
// them at a cost of 12 bytes a symbol.
struct name_filter {
    uint32_t *slots; // By symbol index: an index in `counts`, or 0 unless it is a function.
    uint8_t *counts;
    size_t slot_count;
};

// An STT_FILE symbol, which precedes the local symbols of its translation unit.
struct file_symbol {
    uint32_t index; // 0 if unknown.
    uint32_t name;
    identity name_id;
};

struct collision_candidate {
    identity name_id, signature_id;
    struct file_symbol file; // Unknown unless the function is static.
    uint32_t index;
};

static bool is_defined_function(const GElf_Sym *symbol)
{
    return GELF_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF;
}

static void count_names(struct name_filter *filter, struct symtab_reader *reader)
{
    GElf_Sym symbol;
    for (size_t i = 1; symtab_reader_get_symbol(reader, i, &symbol); i++) {
        if (!is_defined_function(&symbol))
            continue;
        struct symtab_name name = symtab_reader_get_name(reader, symbol.st_name);
        uint64_t hash = (uint32_t)name_key_hash_name(name.text, name.length);
        uint32_t slot = filter->slots[i] = 1 + (hash * filter->slot_count >> 32);
        filter->counts[slot] += filter->counts[slot] < 2;
    }
}

// GNU ld puts the symbols that it made local under an empty name, and GCC's LTO under
// "<artificial>".
static struct file_symbol read_file_symbol(struct symtab_reader *reader, size_t index,
                                           const GElf_Sym *symbol)
{
    struct symtab_name name = symtab_reader_get_name(reader, symbol->st_name);
    if (!name.length || name.text[0] == '<')
        return (struct file_symbol){};
    const char *slash = memrchr(name.text, '/', name.length);
    size_t skipped = slash ? slash + 1 - name.text : 0;
    return (struct file_symbol){index, symbol->st_name + skipped,
                                XXH3_64bits(name.text + skipped, name.length - skipped)};
}

// gold puts hidden symbols after the last file's. ThinLTO hides a static function that it renames.
static bool is_file_local(const GElf_Sym *symbol, struct symtab_name name)
{
    return GELF_ST_BIND(symbol->st_info) == STB_LOCAL &&
           (GELF_ST_VISIBILITY(symbol->st_other) == STV_DEFAULT ||
            memmem(name.text, name.length, ".llvm.", strlen(".llvm.")));
}

static struct collision_candidate *list_candidates(struct symtab_reader *reader)
{
    struct name_filter filter = {.slot_count = 8 * reader->count};
    AUTO_FREE uint32_t *slots = filter.slots = ALLOC_ARRAY(uint32_t, reader->count);
    AUTO_FREE uint8_t *counts = filter.counts = ALLOC_ARRAY(uint8_t, filter.slot_count + 1);
    count_names(&filter, reader);
    struct collision_candidate *candidates = nullptr;
    struct file_symbol file = {};
    GElf_Sym symbol;
    for (size_t i = 1; symtab_reader_get_symbol(reader, i, &symbol); i++) {
        if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
            file = read_file_symbol(reader, i, &symbol);
        if (counts[slots[i]] < 2)
            continue;
        struct symtab_name name = symtab_reader_get_name(reader, symbol.st_name);
        struct name_signature signature = name_key_get_signature(name.text, name.length);
        bool is_static = signature.may_be_static && is_file_local(&symbol, name);
        arrput(candidates, ((struct collision_candidate){
                               name_key_hash_name(name.text, name.length), signature.id,
                               is_static ? file : (struct file_symbol){}, i}));
    }
    return candidates;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct collision_candidate *a = left, *b = right;
    return COMPARE(a->name_id, b->name_id)                ?: COMPARE(a->signature_id, b->signature_id)
               ?: COMPARE(a->file.name_id, b->file.name_id) ?: COMPARE(a->file.index, b->file.index);
}

// `group` is sorted, and has one signature.
static void add_signature_group(struct name_collision **collisions,
                                const struct collision_candidate *group, size_t count,
                                bool is_overloaded)
{
    bool needs_file = group->file.index != group[count - 1].file.index;
    for (size_t first = 0, end = 0; first < count && (needs_file || is_overloaded); first = end) {
        while (end < count && group[end].file.name_id == group[first].file.name_id)
            end++;
        uint32_t ordinal = group[first].file.index != group[end - 1].file.index;
        for (size_t i = first; i < end; i++) {
            ordinal += i > first && group[i].file.index != group[i - 1].file.index;
            arrput(*collisions,
                   ((struct name_collision){group[i].index, needs_file ? group[i].file.name : 0,
                                            ordinal, is_overloaded}));
        }
    }
}

// `group` is sorted, and has one name.
static void add_name_group(struct name_collision **collisions, struct identity_table *overloads,
                           const struct collision_candidate *group, size_t count)
{
    bool is_overloaded = group->signature_id != group[count - 1].signature_id;
    if (is_overloaded)
        identity_table_intern(overloads, group->name_id);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && group[end].signature_id == group[first].signature_id)
            end++;
        add_signature_group(collisions, group + first, end - first, is_overloaded);
    }
}

static int compare_indexes(const void *left, const void *right)
{
    const struct name_collision *a = left, *b = right;
    return COMPARE(a->index, b->index);
}

struct name_collision *collisions_list(struct symtab_reader *reader,
                                       struct identity_table *overloads)
{
    AUTO_ARRAY struct collision_candidate *candidates = list_candidates(reader);
    arrsort(candidates, compare_candidates);
    struct name_collision *collisions = nullptr;
    for (size_t first = 0, end = 0; first < arrlenu(candidates); first = end) {
        while (end < arrlenu(candidates) && candidates[end].name_id == candidates[first].name_id)
            end++;
        add_name_group(&collisions, overloads, candidates + first, end - first);
    }
    arrsort(collisions, compare_indexes);
    return collisions;
}

char *collisions_format_qualifier(struct symtab_reader *reader,
                                  const struct name_collision *collision)
{
    char marker = collision->is_overloaded ? QUALIFIER_OVERLOAD : QUALIFIER_COLLISION;
    if (!collision->file_name)
        return alloc_substring(&marker, 1);
    struct symtab_name file = symtab_reader_get_name(reader, collision->file_name);
    char *qualifier = alloc_printf("%c%.*s", marker, (int)file.length, file.text);
    if (collision->file_ordinal)
        alloc_append(&qualifier, " #%u", collision->file_ordinal);
    return qualifier;
}
