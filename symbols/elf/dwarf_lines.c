#include "symbols/elf/dwarf_lines.h"

#include "base/id_table.h"
#include "base/sort.h"
#include "symbols/build_id.h"
#include "symbols/elf/dwarf_sections.h"
#include "symbols/elf/split_dwarf.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    NESTING_MAX = 128,
    RANGES_MAX = 1 << 22,
    OVERLAPS_MAX = 16,
    LINE_ROW_SIZE = 48, // What libdw keeps for a row of a line table, about.
};

struct dwarf_range {
    elf_address start, end;
    Dwarf_Off owner; // The offset of its entry.
};

// An entry, by its offset in a split unit or, with nullptr, in the main file.
struct scope_key {
    const struct split_unit *split_unit;
    Dwarf_Off offset;
};

ID_TABLE(scope_table, struct scope_key)

struct dwarf_lines {
    Dwarf *dwarf, *shared;
    struct split_dwarf *split;
    struct dwarf_range *unit_ranges;
    struct scope_table scopes;
    struct dwarf_range **inner_scopes; // By scope id: its functions, blocks or inlined calls.
    size_t bytes;
    char *paths[INLINE_DEPTH_MAX];
};

bool dwarf_lines_are_in(struct elf_file *file)
{
    return elf_file_has(file, ".debug_info") || elf_file_has(file, ".zdebug_info");
}

bool dwarf_lines_shared_file(struct elf_file *file, struct build_id *id, const char **path)
{
    struct bytes link = elf_file_bytes_of(file, ".gnu_debugaltlink");
    *path = bytes_string(&link);
    *id = build_id_from_bytes(link.data, link.size);
    return id->size;
}

static Dwarf *begin_dwarf(struct elf_file *file, size_t *bytes)
{
    return dwarf_sections_load(file, bytes) ? dwarf_begin_elf(file->elf, DWARF_C_READ, nullptr)
                                            : nullptr;
}

static void add_range(struct dwarf_range **ranges, struct dwarf_range range)
{
    // Linkers move the code that they discard to 0 or 1.
    if (range.start > 1 && range.start < range.end && arrlenu(*ranges) < RANGES_MAX)
        arrput(*ranges, range);
}

// Here and below, `split_unit` is nullptr for an entry of the main file.
static void add_ranges(struct dwarf_range **ranges, const struct split_unit *split_unit,
                       Dwarf_Die *entry)
{
    if (split_unit) {
        AUTO_ARRAY struct split_range *list = split_unit_list_ranges(split_unit, entry);
        for (size_t i = 0; i < arrlenu(list); i++)
            add_range(ranges,
                      (struct dwarf_range){list[i].start, list[i].end, dwarf_dieoffset(entry)});
        return;
    }
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; arrlenu(*ranges) < RANGES_MAX &&
                             (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;)
        add_range(ranges, (struct dwarf_range){start, end, dwarf_dieoffset(entry)});
}

static int compare_ranges(const void *left, const void *right)
{
    const struct dwarf_range *a = left, *b = right;
    // Owners are descending, so that the first one is found.
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->owner, a->owner);
}

static bool find_scope(Dwarf *dwarf, const struct dwarf_range *ranges, elf_address address,
                       Dwarf_Die *scope)
{
    size_t low = SORT_UPPER_BOUND(ranges, address);
    for (size_t back = 1; back <= MIN(low, OVERLAPS_MAX); back++)
        if (address < ranges[low - back].end)
            return dwarf_offdie(dwarf, ranges[low - back].owner, scope);
    return false;
}

// Not by .debug_aranges, which clang leaves out. Returns whether there is any unit.
static bool index_units(struct dwarf_lines *lines)
{
    bool has_units = false;
    Dwarf_Die unit;
    for (Dwarf_CU *next = nullptr;
         dwarf_get_units(lines->dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0;
         has_units = true)
        add_ranges(&lines->unit_ranges, nullptr, &unit);
    arrsort(lines->unit_ranges, compare_ranges);
    return has_units;
}

struct dwarf_lines *dwarf_lines_create(struct elf_file *file, struct elf_file *shared,
                                       struct object *object)
{
    struct dwarf_lines *lines = ALLOC(struct dwarf_lines);
    lines->dwarf = begin_dwarf(file, &lines->bytes);
    if (lines->dwarf && shared->elf)
        lines->shared = begin_dwarf(shared, &lines->bytes);
    if (lines->shared)
        dwarf_setalt(lines->dwarf, lines->shared);
    if (lines->dwarf && object)
        lines->split = split_dwarf_create(object, file);
    if (lines->dwarf && index_units(lines))
        return lines;
    dwarf_lines_destroy(lines);
    return nullptr;
}

void dwarf_lines_destroy(struct dwarf_lines *lines)
{
    if (!lines)
        return;
    for (size_t i = 0; i < INLINE_DEPTH_MAX; i++)
        free(lines->paths[i]);
    for (size_t i = 0; i < arrlenu(lines->inner_scopes); i++)
        arrfree(lines->inner_scopes[i]);
    arrfree(lines->inner_scopes);
    scope_table_deinit(&lines->scopes);
    arrfree(lines->unit_ranges);
    split_dwarf_destroy(lines->split);
    dwarf_end(lines->dwarf);
    dwarf_end(lines->shared);
    free(lines);
}

size_t dwarf_lines_bytes(const struct dwarf_lines *lines)
{
    return lines->bytes + (lines->split ? split_dwarf_get_size(lines->split) : 0);
}

const char *dwarf_lines_get_missing_file(const struct dwarf_lines *lines)
{
    return lines->split ? split_dwarf_get_missing_file(lines->split) : nullptr;
}

// A function may be defined inside a namespace, a type or another function.
static void add_functions(struct dwarf_range **ranges, const struct split_unit *split_unit,
                          Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die child;
    if (depth == NESTING_MAX || dwarf_child(parent, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_subprogram)
            add_ranges(ranges, split_unit, &child);
        if (tag != DW_TAG_inlined_subroutine && tag != DW_TAG_enumeration_type)
            add_functions(ranges, split_unit, &child, depth + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static void add_blocks(struct dwarf_range **ranges, const struct split_unit *split_unit,
                       Dwarf_Die *parent)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block ||
            tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            add_ranges(ranges, split_unit, &child);
    }
}

// Indexed once, since annotating a function looks up each of its instructions.
// `skeleton` is the unit with the line table if `scope` is a unit, and otherwise nullptr.
static const struct dwarf_range *get_inner_scopes(struct dwarf_lines *lines,
                                                  const struct split_unit *split_unit,
                                                  Dwarf_Die *scope, Dwarf_Die *skeleton)
{
    uint32_t id =
        scope_table_intern(&lines->scopes, (struct scope_key){split_unit, dwarf_dieoffset(scope)});
    if (id < arrlenu(lines->inner_scopes))
        return lines->inner_scopes[id];
    struct dwarf_range *ranges = nullptr;
    size_t row_count = 0;
    if (skeleton) {
        dwarf_getsrclines(skeleton, &(Dwarf_Lines *){}, &row_count);
        add_functions(&ranges, split_unit, scope, 0);
    } else {
        add_blocks(&ranges, split_unit, scope);
    }
    arrsort(ranges, compare_ranges);
    arrput(lines->inner_scopes, ranges);
    lines->bytes += row_count * LINE_ROW_SIZE + (arrlenu(ranges) + 1) * sizeof *ranges;
    return ranges;
}

// The inlined calls that contain the address, outermost first.
static size_t find_calls(struct dwarf_lines *lines, Dwarf_Die *unit, elf_address address,
                         Dwarf_Die calls[NESTING_MAX])
{
    Dwarf_Die root = *unit;
    const struct split_unit *split_unit =
        lines->split ? split_dwarf_select_unit(lines->split, unit, &root) : nullptr;
    Dwarf *dwarf = dwarf_cu_getdwarf(root.cu);
    const struct dwarf_range *ranges = get_inner_scopes(lines, split_unit, &root, unit);
    size_t count = 0;
    for (Dwarf_Die scope; count < NESTING_MAX && find_scope(dwarf, ranges, address, &scope);) {
        if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
            calls[count++] = scope;
        ranges = get_inner_scopes(lines, split_unit, &scope, nullptr);
    }
    return count;
}

static const char *get_string_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static const char *get_function_name(Dwarf_Die *call)
{
    static const unsigned names[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t i = 0; i < countof(names); i++) {
        const char *name = get_string_attribute(call, names[i]);
        if (name)
            return name;
    }
    return "[inlined]";
}

static struct lookup_frame get_call_location(Dwarf_Die *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line = 0;
    Dwarf_Files *files;
    struct lookup_frame frame = {0};
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_getsrcfiles(unit, &files, nullptr) == 0)
        frame.file = dwarf_filesrc(files, file, nullptr, nullptr);
    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line);
    frame.line = line;
    return frame;
}

static struct lookup_frame get_address_location(Dwarf_Die *unit, elf_address address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct lookup_frame){0};
    return (struct lookup_frame){.file = dwarf_linesrc(row, nullptr, nullptr), .line = line};
}

// libdw joins only the unit's first directory to the one where it was compiled.
static void complete_paths(struct dwarf_lines *lines, Dwarf_Die *unit, struct lookup_source *source)
{
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    for (size_t i = 0; directory && i < source->depth; i++) {
        const char *file = source->frames[i].file;
        if (!file || file[0] == '/' || strncmp(file, directory, strlen(directory)) == 0)
            continue;
        free(lines->paths[i]);
        source->frames[i].file = lines->paths[i] = alloc_printf("%s/%s", directory, file);
    }
}

void dwarf_lines_find(struct dwarf_lines *lines, elf_address address, struct lookup_source *source)
{
    Dwarf_Die unit, calls[NESTING_MAX];
    source->depth = 0;
    if (!find_scope(lines->dwarf, lines->unit_ranges, address, &unit))
        return;
    size_t count = find_calls(lines, &unit, address, calls);
    struct lookup_frame frame = get_address_location(&unit, address);
    if (!frame.file && !count)
        return;
    while (count--) {
        frame.function = get_function_name(&calls[count]);
        // Of too deep a nest, the innermost calls and the symbol itself are kept.
        if (source->depth < INLINE_DEPTH_MAX - 1)
            source->frames[source->depth++] = frame;
        frame = get_call_location(&unit, &calls[count]);
    }
    source->frames[source->depth++] = frame;
    complete_paths(lines, &unit, source);
}
