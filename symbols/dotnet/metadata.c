#include "symbols/dotnet/metadata.h"

#include "base/alloc.h"

#define TABLE(index) ((uint64_t)1 << (index))

static constexpr uint32_t ROOT_SIGNATURE = 0x424a5342;
static constexpr size_t NAME_LENGTH_MAX = 1024;
static constexpr size_t NESTING_MAX = 8;

enum {
    TYPE_NAME_COLUMN = 1, // In both METADATA_TYPE_DEF and METADATA_TYPE_REF.
    TYPE_NAMESPACE_COLUMN = 2,
    TYPE_FIRST_METHOD_COLUMN = 5,
    METHOD_NAME_COLUMN = 3,
    METHOD_SIGNATURE_COLUMN = 4,
    NESTED_TYPE_COLUMN = 0,
    ENCLOSING_TYPE_COLUMN = 1,
};

// The columns of each table. A digit is a size in bytes; 's', 'g' and 'b' index the string, GUID
// and blob heaps; other letters are in INDEX_KINDS.
static const char *const SCHEMAS[METADATA_NESTED_CLASS + 1] = {
    "2sggg", "Rss", "4ssYFM",    "F",   "2sb",  "M",   "422sbP", "P",    "22s", "TY",  "Nsb",
    "2Cb",   "AKb", "Hb",        "2Db", "24T",  "4F",  "b",      "TE",   "E",   "2sY", "TO",
    "O",     "2sb", "2MS",       "TXX", "s",    "b",   "2WsU",   "4F",   "44",  "4",   "422224bss",
    "4",     "444", "22224bssb", "4L",  "444L", "4sb", "44ssI",  "44sI", "TT",
};

// An index into one of `tables`, which `tag_bits` select.
static const struct {
    uint8_t tag_bits;
    uint64_t tables;
} INDEX_KINDS['Z' + 1] = {
    ['T'] = {0, TABLE(2)},                                               // TypeDef
    ['F'] = {0, TABLE(4)},                                               // Field
    ['M'] = {0, TABLE(6)},                                               // MethodDef
    ['P'] = {0, TABLE(8)},                                               // Param
    ['E'] = {0, TABLE(20)},                                              // Event
    ['O'] = {0, TABLE(23)},                                              // Property
    ['U'] = {0, TABLE(26)},                                              // ModuleRef
    ['L'] = {0, TABLE(35)},                                              // AssemblyRef
    ['Y'] = {2, TABLE(1) | TABLE(2) | TABLE(27)},                        // TypeDefOrRef
    ['C'] = {2, TABLE(4) | TABLE(8) | TABLE(23)},                        // HasConstant
    ['H'] = {1, TABLE(4) | TABLE(8)},                                    // HasFieldMarshal
    ['D'] = {2, TABLE(2) | TABLE(6) | TABLE(32)},                        // HasDeclSecurity
    ['N'] = {3, TABLE(1) | TABLE(2) | TABLE(6) | TABLE(26) | TABLE(27)}, // MemberRefParent
    ['S'] = {1, TABLE(20) | TABLE(23)},                                  // HasSemantics
    ['X'] = {1, TABLE(6) | TABLE(10)},                                   // MethodDefOrRef
    ['W'] = {1, TABLE(4) | TABLE(6)},                                    // MemberForwarded
    ['I'] = {2, TABLE(35) | TABLE(38) | TABLE(39)},                      // Implementation
    ['K'] = {3, TABLE(6) | TABLE(10)},                                   // CustomAttributeType
    ['R'] = {2, TABLE(0) | TABLE(1) | TABLE(26) | TABLE(35)},            // ResolutionScope
    // HasCustomAttribute
    ['A'] = {5, TABLE(0) | TABLE(1) | TABLE(2) | TABLE(4) | TABLE(6) | TABLE(8) | TABLE(9) |
                    TABLE(10) | TABLE(14) | TABLE(17) | TABLE(20) | TABLE(23) | TABLE(26) |
                    TABLE(27) | TABLE(32) | TABLE(35) | TABLE(38) | TABLE(39) | TABLE(40) |
                    TABLE(42) | TABLE(43) | TABLE(44)},
};

// Bit N of `large_heaps` is set if heap N has 4-byte indexes.
static uint8_t get_column_size(const struct metadata *metadata, uint8_t kind, uint8_t large_heaps)
{
    static const char HEAPS[] = "sgb";
    if (kind <= '9')
        return kind - '0';
    if (kind > 'Z')
        return large_heaps >> (strchr(HEAPS, kind) - HEAPS) & 1 ? 4 : 2;
    for (size_t i = 0; i < METADATA_TABLE_COUNT; i++)
        if (INDEX_KINDS[kind].tables & TABLE(i) &&
            metadata->tables[i].count >> (16 - INDEX_KINDS[kind].tag_bits))
            return 4;
    return 2;
}

static bool parse_tables(struct metadata *metadata, struct bytes stream)
{
    bytes_take(&stream, 6); // Reserved, and the version.
    uint8_t large_heaps = bytes_u8(&stream);
    bytes_u8(&stream);
    uint64_t present = bytes_u64(&stream);
    bytes_u64(&stream); // Which tables are sorted.
    for (size_t i = 0; i < METADATA_TABLE_COUNT; i++)
        metadata->tables[i].count = present & TABLE(i) ? bytes_u32(&stream) : 0;
    for (size_t i = 0; i < countof(SCHEMAS); i++) {
        struct metadata_rows *rows = &metadata->tables[i];
        for (size_t column = 0; SCHEMAS[i][column]; column++)
            rows->offsets[column + 1] = rows->row_size +=
                get_column_size(metadata, SCHEMAS[i][column], large_heaps);
        rows->data = bytes_split(&stream, (uint64_t)rows->count * rows->row_size);
    }
    return !stream.failed;
}

bool metadata_parse(struct metadata *metadata, struct bytes root)
{
    *metadata = (struct metadata){};
    struct bytes header = root, tables = {};
    if (bytes_u32(&header) != ROOT_SIGNATURE)
        return false;
    bytes_u64(&header);                      // The version, and a reserved field.
    bytes_take(&header, bytes_u32(&header)); // The runtime's version.
    bytes_u16(&header);                      // Flags.
    for (size_t count = bytes_u16(&header); count--;) {
        struct bytes rest = bytes_from(root, bytes_u32(&header));
        struct bytes stream = bytes_split(&rest, bytes_u32(&header));
        const char *name = bytes_string(&header);
        bytes_take(&header, 3 - strlen(name) % 4); // Padding.
        if (strcmp(name, "#~") == 0)
            tables = stream;
        else if (strcmp(name, "#Strings") == 0)
            metadata->strings = stream;
        else if (strcmp(name, "#Blob") == 0)
            metadata->blobs = stream;
    }
    return parse_tables(metadata, tables);
}

// 0 for a row that does not exist.
static uint32_t get_cell(const struct metadata_rows *rows, uint32_t row, size_t column)
{
    struct bytes cell =
        bytes_from(rows->data, (uint64_t)(row - 1) * rows->row_size + rows->offsets[column]);
    return rows->offsets[column + 1] - rows->offsets[column] == 4 ? bytes_u32(&cell)
                                                                  : bytes_u16(&cell);
}

static const char *get_string(const struct metadata *metadata, enum metadata_table table,
                              uint32_t row, size_t column)
{
    struct bytes rest =
        bytes_from(metadata->strings, get_cell(&metadata->tables[table], row, column));
    rest.size = MIN(rest.size, NAME_LENGTH_MAX);
    return bytes_string(&rest);
}

// The last row whose `column`, by which the table is sorted, is at most `value`. Otherwise 0.
static uint32_t find_row(const struct metadata_rows *rows, size_t column, uint32_t value)
{
    uint32_t low = 0, high = rows->count;
    while (low < high) {
        uint32_t middle = high - (high - low) / 2;
        if (get_cell(rows, middle, column) <= value)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

const char *metadata_get_type_name(const struct metadata *metadata, enum metadata_table table,
                                   uint32_t row)
{
    return get_string(metadata, table, row, TYPE_NAME_COLUMN);
}

static char *format_type(const struct metadata *metadata, uint32_t type, size_t depth)
{
    const struct metadata_rows *nested = &metadata->tables[METADATA_NESTED_CLASS];
    const char *name = metadata_get_type_name(metadata, METADATA_TYPE_DEF, type);
    uint32_t row = find_row(nested, NESTED_TYPE_COLUMN, type);
    if (row && get_cell(nested, row, NESTED_TYPE_COLUMN) == type && depth < NESTING_MAX) {
        AUTO_FREE char *outer =
            format_type(metadata, get_cell(nested, row, ENCLOSING_TYPE_COLUMN), depth + 1);
        return alloc_printf("%s+%s", outer, name);
    }
    const char *scope = get_string(metadata, METADATA_TYPE_DEF, type, TYPE_NAMESPACE_COLUMN);
    return alloc_printf("%s%s%s", scope, *scope ? "." : "", name);
}

char *metadata_format_method(const struct metadata *metadata, uint32_t row)
{
    AUTO_FREE char *type = format_type(
        metadata, find_row(&metadata->tables[METADATA_TYPE_DEF], TYPE_FIRST_METHOD_COLUMN, row), 0);
    return alloc_printf("%s.%s", type,
                        get_string(metadata, METADATA_METHOD_DEF, row, METHOD_NAME_COLUMN));
}

struct bytes metadata_get_signature(const struct metadata *metadata, uint32_t row)
{
    struct bytes blob = bytes_from(metadata->blobs, get_cell(&metadata->tables[METADATA_METHOD_DEF],
                                                             row, METHOD_SIGNATURE_COLUMN));
    uint32_t size = metadata_read_integer(&blob);
    return bytes_split(&blob, size);
}

uint32_t metadata_read_integer(struct bytes *bytes)
{
    uint32_t first = bytes_u8(bytes);
    if (first < 0x80)
        return first;
    uint32_t value = (first & 0x3f) << 8 | bytes_u8(bytes);
    return first < 0xc0 ? value : value << 16 | be16toh(bytes_u16(bytes));
}
