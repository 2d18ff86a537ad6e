#include "symbols/elf/split_dwarf.h"

#include "base/id_table.h"
#include "symbols/elf/dwarf_sections.h"
#include "symbols/lookup.h"
#include "symbols/object.h"

#include <dwarf.h>

static constexpr size_t RANGE_ENTRIES_MAX = 1 << 16;
static constexpr size_t RANGE_LISTS_HEADER_SIZE = 12;

// The sections to which each unit of a package has its own contribution.
enum unit_section : uint8_t {
    UNIT_INFO,
    UNIT_ABBREV,
    UNIT_STR_OFFSETS,
    UNIT_RNGLISTS,
    UNIT_SECTION_COUNT
};

static const struct {
    const char *name;
    uint32_t column_id; // DW_SECT_*, in a package's index.
} UNIT_SECTIONS[UNIT_SECTION_COUNT] = {
    {".debug_info.dwo", 1},
    {".debug_abbrev.dwo", 3},
    {".debug_str_offsets.dwo", 6},
    {".debug_rnglists.dwo", 8},
};

struct split_file {
    struct elf_file elf;
    struct bytes index;                 // Empty unless it is a package.
    Elf_Data *data[UNIT_SECTION_COUNT]; // What libdw reads. Each may be nullptr.
    Elf_Data complete[UNIT_SECTION_COUNT];
};

struct split_unit {
    struct split_file *file;
    struct split_file own_file; // Closed for a unit of the package.
    struct bytes sections[UNIT_SECTION_COUNT];
    Dwarf *dwarf; // nullptr if the unit was not found.
    Dwarf_Die root;

    // From the skeleton.
    Dwarf_Half version;
    uint8_t address_size;
    elf_address base_address;
    struct bytes addresses, legacy_ranges; // Both start at the unit's base.
};

struct split_dwarf {
    struct object *object;
    struct bytes addresses, legacy_ranges;
    struct split_file package;
    struct identity_table unit_ids; // By the offset of the skeleton.
    struct split_unit **units;
    const char *missing_file;
    size_t size;
};

static bool open_file(struct split_dwarf *split, struct split_file *file, const char *path)
{
    *file = (struct split_file){};
    if (!elf_file_init(&file->elf, object_open_source(split->object, path)))
        return false;
    file->index = elf_file_bytes_of(&file->elf, ".debug_cu_index");
    if (!dwarf_sections_load(&file->elf, &split->size)) {
        elf_file_deinit(&file->elf);
        return false;
    }
    struct elf_section section;
    for (size_t i = 0; i < UNIT_SECTION_COUNT; i++) {
        if (elf_file_find(&file->elf, UNIT_SECTIONS[i].name, &section))
            file->data[i] = elf_file_data(&file->elf, &section);
        if (file->data[i])
            file->complete[i] = *file->data[i];
    }
    elf_file_close_descriptor(&file->elf);
    return true;
}

struct split_dwarf *split_dwarf_create(struct object *object, struct elf_file *file)
{
    struct split_dwarf *split = ALLOC(struct split_dwarf);
    split->object = object;
    split->addresses = elf_file_bytes_of(file, ".debug_addr");
    split->legacy_ranges = elf_file_bytes_of(file, ".debug_ranges");
    return split;
}

void split_dwarf_destroy(struct split_dwarf *split)
{
    if (!split)
        return;
    for (size_t i = 0; i < arrlenu(split->units); i++) {
        dwarf_end(split->units[i]->dwarf);
        elf_file_deinit(&split->units[i]->own_file.elf);
        free(split->units[i]);
    }
    arrfree(split->units);
    identity_table_deinit(&split->unit_ids);
    elf_file_deinit(&split->package.elf);
    free(split);
}

static uint32_t read_u32_at(struct bytes array, uint64_t index)
{
    array = bytes_from(array, index * sizeof(uint32_t));
    return bytes_u32(&array);
}

// Narrows the unit's sections to its contributions. Versions 2 and 5 of the index have one layout.
static bool find_in_package(struct split_unit *unit, uint64_t id)
{
    struct bytes index = bytes_from(unit->file->index, sizeof(uint32_t));
    uint64_t column_count = bytes_u16(&index);
    bytes_u16(&index); // The count's upper half.
    uint64_t row_count = bytes_u32(&index), slot_count = bytes_u32(&index);
    struct bytes ids = bytes_split(&index, slot_count * sizeof id);
    struct bytes rows = bytes_split(&index, slot_count * sizeof(uint32_t));
    struct bytes offsets = bytes_split(&index, (row_count + 1) * column_count * sizeof(uint32_t));
    uint64_t row = 0; // From 1, since the first row of `offsets` has the columns' ids.
    for (uint64_t slot = 0; !row && ids.size; slot++)
        row = bytes_u64(&ids) == id ? read_u32_at(rows, slot) : 0;
    for (uint64_t column = 0; row && column < column_count; column++)
        for (size_t i = 0; i < UNIT_SECTION_COUNT; i++)
            if (read_u32_at(offsets, column) == UNIT_SECTIONS[i].column_id) {
                struct bytes rest = bytes_from(unit->sections[i],
                                               read_u32_at(offsets, row * column_count + column));
                unit->sections[i] =
                    bytes_split(&rest, read_u32_at(index, (row - 1) * column_count + column));
            }
    return row && !index.failed;
}

// All units of a package share its Elf_Data, which libdw dereferences at each access.
static void activate_unit(const struct split_unit *unit)
{
    for (size_t i = 0; i < UNIT_SECTION_COUNT; i++) {
        Elf_Data *data = unit->file->data[i];
        if (!data)
            continue;
        uint8_t *start = unit->file->complete[i].d_buf;
        data->d_buf = unit->sections[i].size ? start + (unit->sections[i].data - start) : start;
        data->d_size = unit->sections[i].size;
    }
}

// A file from another build has another `id`.
static bool begin_unit(struct split_unit *unit, struct split_file *file, uint64_t id)
{
    unit->file = file;
    for (size_t i = 0; i < UNIT_SECTION_COUNT; i++)
        unit->sections[i] = bytes_of(file->complete[i].d_buf, file->complete[i].d_size);
    if (!file->elf.elf || (file->index.size && !find_in_package(unit, id)))
        return false;
    activate_unit(unit);
    unit->dwarf = dwarf_begin_elf(file->elf.elf, DWARF_C_READ, nullptr);
    uint8_t type;
    uint64_t found_id;
    for (Dwarf_CU *next = nullptr;
         unit->dwarf &&
         dwarf_get_units(unit->dwarf, next, &next, nullptr, &type, &unit->root, nullptr) == 0;)
        if (type == DW_UT_split_compile &&
            dwarf_cu_info(next, nullptr, nullptr, nullptr, nullptr, &found_id, nullptr, nullptr) ==
                0 &&
            found_id == id)
            return true;
    dwarf_end(unit->dwarf);
    unit->dwarf = nullptr;
    return false;
}

// Not dwarf_attr_integrate, which would have libdw open the split unit's file.
static Dwarf_Attribute *find_attribute(Dwarf_Die *entry, unsigned name, unsigned gnu_name,
                                       Dwarf_Attribute *attribute)
{
    return dwarf_attr(entry, name, attribute) ?: dwarf_attr(entry, gnu_name, attribute);
}

static void find_unit(struct split_dwarf *split, struct split_unit *unit, Dwarf_Die *skeleton,
                      uint64_t id)
{
    const char *binary = object_get_info(split->object)->path;
    if (!split->units) {
        AUTO_FREE char *package_path = alloc_printf("%s.dwp", binary);
        open_file(split, &split->package, package_path);
    }
    if (begin_unit(unit, &split->package, id))
        return;
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(find_attribute(skeleton, DW_AT_dwo_name, DW_AT_GNU_dwo_name, &attribute))
            ?: "";
    const char *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    int binary_directory_length = (int)(basename(binary) - binary);
    AUTO_FREE char *recorded =
        alloc_printf("%s/%s", *name == '/' || !directory ? "" : directory, name);
    AUTO_FREE char *relative = alloc_printf("%.*s%s", binary_directory_length, binary, name);
    AUTO_FREE char *adjacent =
        alloc_printf("%.*s%s", binary_directory_length, binary, basename(name));
    const char *const paths[] = {recorded, relative, adjacent};
    for (size_t i = 0; i < countof(paths); i++) {
        size_t previous_size = split->size;
        if (open_file(split, &unit->own_file, paths[i]) && begin_unit(unit, &unit->own_file, id))
            return;
        elf_file_deinit(&unit->own_file.elf);
        split->size = previous_size;
    }
    split->missing_file = split->missing_file ?: name;
}

static void read_skeleton(const struct split_dwarf *split, struct split_unit *unit,
                          Dwarf_Die *skeleton)
{
    Dwarf_Attribute attribute;
    Dwarf_Word addresses = 0, ranges = 0;
    dwarf_formudata(find_attribute(skeleton, DW_AT_addr_base, DW_AT_GNU_addr_base, &attribute),
                    &addresses);
    dwarf_formudata(dwarf_attr(skeleton, DW_AT_GNU_ranges_base, &attribute), &ranges);
    dwarf_formaddr(dwarf_attr(skeleton, DW_AT_low_pc, &attribute), &unit->base_address);
    unit->addresses = bytes_from(split->addresses, addresses);
    unit->legacy_ranges = bytes_from(split->legacy_ranges, ranges);
}

struct split_unit *split_dwarf_select_unit(struct split_dwarf *split, Dwarf_Die *skeleton,
                                           Dwarf_Die *root)
{
    Dwarf_Half version;
    uint8_t type, address_size;
    uint64_t id;
    if (dwarf_cu_info(skeleton->cu, &version, &type, nullptr, nullptr, &id, &address_size,
                      nullptr) != 0 ||
        type != DW_UT_skeleton)
        return nullptr;
    uint32_t index = identity_table_intern(&split->unit_ids, dwarf_dieoffset(skeleton));
    if (index == arrlenu(split->units)) {
        struct split_unit *added = ALLOC(struct split_unit);
        added->version = version;
        added->address_size = address_size;
        read_skeleton(split, added, skeleton);
        find_unit(split, added, skeleton, id);
        arrput(split->units, added);
    }
    struct split_unit *unit = split->units[index];
    if (!unit->dwarf)
        return nullptr;
    activate_unit(unit);
    *root = unit->root;
    return unit;
}

const char *split_dwarf_get_missing_file(const struct split_dwarf *split)
{
    return split->missing_file;
}

size_t split_dwarf_get_size(const struct split_dwarf *split)
{
    return split->size;
}

static elf_address read_address(const struct split_unit *unit, struct bytes *bytes)
{
    return unit->address_size == sizeof(uint64_t) ? bytes_u64(bytes) : bytes_u32(bytes);
}

static elf_address get_indexed_address(const struct split_unit *unit, uint64_t index)
{
    struct bytes entry = bytes_from(unit->addresses, index * unit->address_size);
    return read_address(unit, &entry);
}

// An attribute's index or offset, which libdw would resolve in sections that it does not have.
static uint64_t read_raw_value(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
    struct bytes info = unit->sections[UNIT_INFO];
    struct bytes value = bytes_from(info, attribute->valp - info.data);
    uint64_t number = 0;
    if (attribute->form >= DW_FORM_addrx1 && attribute->form <= DW_FORM_addrx4)
        bytes_copy(&value, &number, attribute->form - DW_FORM_addrx1 + 1);
    else
        number = attribute->form == DW_FORM_sec_offset ? bytes_u32(&value) : bytes_uleb128(&value);
    return number;
}

// DWARF 4 leaves the lists in the skeleton's file.
static struct split_range *list_legacy_ranges(const struct split_unit *unit, uint64_t offset)
{
    struct split_range *ranges = nullptr;
    struct bytes list = bytes_from(unit->legacy_ranges, offset);
    elf_address base = unit->base_address;
    elf_address base_selector = unit->address_size == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;
    for (size_t i = 0; i < RANGE_ENTRIES_MAX; i++) {
        elf_address start = read_address(unit, &list), end = read_address(unit, &list);
        if (!start && !end)
            break;
        if (start == base_selector)
            base = end;
        else
            arrput(ranges, ((struct split_range){base + start, base + end}));
    }
    return ranges;
}

static struct split_range *list_ranges(const struct split_unit *unit, struct bytes list)
{
    struct split_range *ranges = nullptr;
    elf_address base = unit->base_address;
    for (size_t i = 0; i < RANGE_ENTRIES_MAX; i++) {
        uint8_t kind = bytes_u8(&list);
        if (kind == DW_RLE_base_addressx) {
            base = get_indexed_address(unit, bytes_uleb128(&list));
            continue;
        }
        // The other kinds need relocations, which a split file cannot have.
        if (kind != DW_RLE_offset_pair && kind != DW_RLE_startx_endx &&
            kind != DW_RLE_startx_length)
            break;
        uint64_t first = bytes_uleb128(&list), second = bytes_uleb128(&list);
        elf_address start =
            kind == DW_RLE_offset_pair ? base + first : get_indexed_address(unit, first);
        elf_address end = kind == DW_RLE_offset_pair   ? base + second
                          : kind == DW_RLE_startx_endx ? get_indexed_address(unit, second)
                                                       : start + second;
        arrput(ranges, ((struct split_range){start, end}));
    }
    return ranges;
}

struct split_range *split_unit_list_ranges(const struct split_unit *unit, Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    if (dwarf_attr(entry, DW_AT_ranges, &attribute)) {
        uint64_t value = read_raw_value(unit, &attribute);
        if (unit->version < 5)
            return list_legacy_ranges(unit, value);
        struct bytes lists = unit->sections[UNIT_RNGLISTS];
        if (attribute.form == DW_FORM_rnglistx) {
            lists = bytes_from(lists, RANGE_LISTS_HEADER_SIZE);
            value = read_u32_at(lists, value);
        }
        return list_ranges(unit, bytes_from(lists, value));
    }
    struct split_range *ranges = nullptr;
    Dwarf_Word size;
    if (dwarf_formudata(dwarf_attr(entry, DW_AT_high_pc, &attribute), &size) == 0 &&
        dwarf_attr(entry, DW_AT_low_pc, &attribute)) {
        elf_address start = get_indexed_address(unit, read_raw_value(unit, &attribute));
        arrput(ranges, ((struct split_range){start, start + size}));
    }
    return ranges;
}
