#include "symbols/dotnet/ready_to_run.h"

#include "base/id_table.h"
#include "symbols/dotnet/signature.h"
#include "symbols/naming/qualified_name.h"

static constexpr uint32_t HEADER_SIGNATURE = 0x00525452;
static constexpr uint32_t FOREIGN_METHOD = UINT32_MAX;

enum {
    CLI_METADATA_OFFSET = 8,
    CLI_NATIVE_HEADER_OFFSET = 64,
    SECTION_RUNTIME_FUNCTIONS = 102,
    SECTION_METHOD_ENTRY_POINTS = 103,
    SECTION_CALL_THUNKS = 106,
    SECTION_INSTANCE_ENTRY_POINTS = 109,
    SECTION_HOT_COLD_MAP = 120,
    ARRAY_BLOCK_SIZE = 16,
    OPEN_ENDED_SIZE_MAX = 1 << 20,
};

struct ready_to_run {
    struct metadata metadata;
    struct bytes functions; // Each starts with its RVA, and on x86-64 has its end next.
    size_t function_size, function_count;
    uint32_t *methods; // By function: its row if it is an entry point, or FOREIGN_METHOD, or 0.
    bool has_all_entry_points; // Any other function is a funclet of the method before it.
    struct identity_table names;
    bool *is_overloaded; // An stb_ds array, by id in `names`.
};

static struct pe_directory find_section(struct bytes header, uint32_t type)
{
    bytes_take(&header, 3 * sizeof(uint32_t)); // The signature, version and flags.
    for (uint32_t count = bytes_u32(&header); count && header.size; count--) {
        bool is_found = bytes_u32(&header) == type;
        struct bytes directory = bytes_split(&header, sizeof(struct pe_directory));
        if (is_found)
            return pe_directory_parse(directory);
    }
    return (struct pe_directory){};
}

// An integer of the native format, whose first byte's trailing ones count the further bytes.
static int64_t read_integer(struct bytes *bytes, bool is_signed)
{
    unsigned size = 1;
    while (size < 5 && bytes->size && *bytes->data >> (size - 1) & 1)
        size++;
    uint64_t value = 0;
    bytes_copy(bytes, &value, size);
    unsigned bit_count = size < 5 ? 7 * size : 32;
    value >>= size < 5 ? size : 8;
    return (int64_t)value - (is_signed && value >> (bit_count - 1) ? (int64_t)1 << bit_count : 0);
}

// Element `index` of an array of offsets of `1 << size_shift` bytes each.
static uint32_t read_offset(struct bytes offsets, uint64_t index, unsigned size_shift)
{
    uint32_t offset = 0;
    offsets = bytes_from(offsets, index << size_shift);
    bytes_copy(&offsets, &offset, MIN((size_t)1 << size_shift, sizeof offset));
    return offset;
}

static void add_entry_point(struct ready_to_run *image, struct bytes entry, uint32_t method)
{
    uint64_t value = read_integer(&entry, false);
    uint64_t function = value >> (value & 1 ? 2 : 1); // The low bits describe its fixups.
    if (!entry.failed && function < image->function_count)
        image->methods[function] = method;
    else
        image->has_all_entry_points = false;
}

// Each block of a sparse array is a binary trie over the index's low bits. A node's bit 0 says that
// its left child follows it, and bit 1 that its other bits are the distance to its right child.
// With neither, it is a leaf, and those bits are its index.
static bool find_in_block(struct bytes *node, uint32_t index)
{
    for (uint32_t bit = ARRAY_BLOCK_SIZE / 2; bit; bit /= 2) {
        struct bytes start = *node;
        uint32_t value = read_integer(node, false);
        if (!(value & (index & bit ? 2 : 1)))
            return value == index << 2;
        if (index & bit)
            *node = bytes_from(start, value >> 2);
    }
    return true;
}

static void read_method_entry_points(struct ready_to_run *image, struct bytes array)
{
    uint32_t header = read_integer(&array, false);
    for (uint32_t i = 0; i < MIN(header >> 2, image->metadata.tables[METADATA_METHOD_DEF].count);
         i++) {
        struct bytes node = bytes_from(array, read_offset(array, i / ARRAY_BLOCK_SIZE, header & 3));
        if (find_in_block(&node, i % ARRAY_BLOCK_SIZE))
            add_entry_point(image, node, i + 1);
    }
}

// A hash table. Its buckets are contiguous lists of a hash byte and a relative offset.
static void read_instance_entry_points(struct ready_to_run *image, struct bytes table)
{
    uint8_t header = bytes_u8(&table);
    struct bytes entries = table;
    entries.size = MIN(entries.size, read_offset(table, (uint64_t)1 << (header >> 2), header & 3));
    for (entries = bytes_from(entries, read_offset(table, 0, header & 3)); entries.size;) {
        bytes_u8(&entries);
        int64_t offset = entries.data - table.data;
        struct bytes entry = bytes_from(table, offset + read_integer(&entries, true));
        uint32_t method = signature_read_instance(&entry);
        add_entry_point(image, entry, method ?: FOREIGN_METHOD);
    }
}

static void find_overloads(struct ready_to_run *image)
{
    for (uint32_t row = 1; row <= image->metadata.tables[METADATA_METHOD_DEF].count; row++) {
        AUTO_FREE char *name = metadata_format_method(&image->metadata, row);
        uint32_t id = identity_table_intern(&image->names, identity_of_text(name));
        if (id == arrlenu(image->is_overloaded))
            arrput(image->is_overloaded, false);
        else
            image->is_overloaded[id] = true;
    }
}

static void add_function(struct symbol_table_builder *builder, const struct ready_to_run *image,
                         size_t index, uint32_t method)
{
    struct bytes function = bytes_from(image->functions, index * image->function_size);
    struct symbol_table_entry symbol = {.start = bytes_u32(&function)};
    symbol.is_open_ended = image->function_size == 2 * sizeof(uint32_t);
    symbol.size = symbol.is_open_ended ? OPEN_ENDED_SIZE_MAX
                                       : (uint32_t)(bytes_u32(&function) - symbol.start);
    AUTO_FREE char *name = nullptr;
    AUTO_FREE char *qualifier = nullptr;
    if (method && method <= image->metadata.tables[METADATA_METHOD_DEF].count) {
        symbol.name = name = metadata_format_method(&image->metadata, method);
        symbol.length = strlen(name);
        if (image->is_overloaded[identity_table_find(&image->names, identity_of_text(name))]) {
            AUTO_FREE char *parameters = signature_format_parameters(&image->metadata, method);
            qualifier = alloc_printf("%c%s", QUALIFIER_COLLISION, parameters);
        }
    }
    symbol.qualifier = qualifier;
    symbol_table_add(builder, symbol);
}

bool ready_to_run_add(struct symbol_table_builder *builder, struct pe_file *file)
{
    struct bytes cli = pe_file_read(file, file->cli_header);
    struct bytes header =
        pe_file_read(file, pe_directory_parse(bytes_from(cli, CLI_NATIVE_HEADER_OFFSET)));
    struct bytes signature = header;
    if (bytes_u32(&signature) != HEADER_SIGNATURE || file->machine == MACHINE_UNKNOWN)
        return false;
    struct ready_to_run image = {
        .functions = pe_file_read(file, find_section(header, SECTION_RUNTIME_FUNCTIONS)),
        .function_size = (file->machine == MACHINE_X86_64 ? 3 : 2) * sizeof(uint32_t),
        .has_all_entry_points = !find_section(header, SECTION_HOT_COLD_MAP).size,
    };
    if (!metadata_parse(&image.metadata, pe_file_read(file, pe_directory_parse(bytes_from(
                                                                cli, CLI_METADATA_OFFSET)))))
        return false;
    image.function_count = image.functions.size / image.function_size;
    AUTO_FREE uint32_t *methods = image.methods = ALLOC_ARRAY(uint32_t, image.function_count + 1);
    read_method_entry_points(&image,
                             pe_file_read(file, find_section(header, SECTION_METHOD_ENTRY_POINTS)));
    read_instance_entry_points(
        &image, pe_file_read(file, find_section(header, SECTION_INSTANCE_ENTRY_POINTS)));
    find_overloads(&image);
    for (size_t i = 0; i < image.function_count && !builder->is_full; i++) {
        if (i && !methods[i] && image.has_all_entry_points)
            methods[i] = methods[i - 1];
        add_function(builder, &image, i, methods[i]);
    }
    struct pe_directory thunks = find_section(header, SECTION_CALL_THUNKS);
    symbol_table_add(builder,
                     (struct symbol_table_entry){"[import thunks]", strlen("[import thunks]"),
                                                 thunks.address, .size = thunks.size});
    identity_table_deinit(&image.names);
    arrfree(image.is_overloaded);
    return true;
}
