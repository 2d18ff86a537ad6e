#include "agg/formats/pprof/code_writer.h"

#include "base/text.h"
#include "symbols/lookup.h"
#include "symbols/object.h"

struct function_key {
    int64_t name, file;
};

ID_TABLE(function_table, struct function_key)
ID_TABLE(address_table, struct frame)

// Innermost first.
struct line_list {
    size_t count;
    Pprof__Line lines[INLINE_DEPTH_MAX];
    Pprof__Line *pointers[INLINE_DEPTH_MAX];
};

struct code_writer {
    struct encoder *encoder;
    struct symbol_cache *symbols;
    uint32_t *frames; // The location of each frame_id, or 0 until it is written.
    uint32_t location_count;
    struct address_table addresses;
    uint32_t *address_locations; // By id in `addresses`.
    struct function_table functions;
    struct identity_table serials;
    Pprof__Mapping *mappings; // By id in `serials`.
    struct arena names;       // Of the current location.
};

static int64_t intern_clean_string(struct encoder *encoder, const char *raw)
{
    AUTO_FREE char *text = text_clean(raw);
    return encoder_intern_string(encoder, text);
}

static int64_t intern_build_id(struct encoder *encoder, const struct build_id *build_id)
{
    char text[2 * BUILD_ID_MAX + 1] = "";
    for (size_t i = 0; i < build_id->size; i++)
        sprintf(text + 2 * i, "%02x", build_id->bytes[i]);
    return encoder_intern_string(encoder, text);
}

// Locations have the addresses that nm and objdump show, whatever process they were sampled in.
static elf_address get_address(struct frame frame)
{
    elf_address address;
    bool is_known = frame.object && object_offset_to_address(frame.object, frame.offset, &address);
    return is_known ? address : frame.offset;
}

static Pprof__Mapping *intern_mapping(struct code_writer *writer, struct frame frame)
{
    const struct object_info *info = object_get_info(frame.object);
    uint32_t index = identity_table_intern(&writer->serials, info->serial);
    if (index == arrlenu(writer->mappings)) {
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        bool path_has_name = info->path && strcmp(basename(info->path), info->name) == 0;
        mapping.id = index + 1;
        mapping.start = get_address(frame) - MIN(get_address(frame), frame.offset);
        mapping.path =
            intern_clean_string(writer->encoder, path_has_name ? info->path : info->name);
        mapping.build_id = intern_build_id(writer->encoder, &info->build_id);
        mapping.has_functions = true;
        mapping.in_kernel = info->in_kernel;
        if (info->language)
            mapping.runtime =
                encoder_intern_string(writer->encoder, language_get_name(info->language));
        arrput(writer->mappings, mapping);
    }
    return &writer->mappings[index];
}

static uint64_t intern_function(struct code_writer *writer, struct function_key key)
{
    uint32_t next_index = writer->functions.index.count;
    uint32_t index = function_table_intern(&writer->functions, key);
    if (index == next_index) {
        // With no mangled name, pprof shows the name as it is and does not shorten it.
        Pprof__Function function = PPROF__FUNCTION__INIT;
        function.id = index + 1;
        function.name = key.name;
        function.file = key.file;
        ENCODER_WRITE_ELEMENT(writer->encoder, functions, &function);
    }
    return index + 1;
}

static struct lookup_symbol find_function(struct code_writer *writer, struct frame frame)
{
    struct lookup_symbol symbol = {.start = frame.offset};
    if (frame.object)
        object_find_symbol(frame.object, frame.offset, &symbol, &writer->names);
    return symbol;
}

static void add_line(struct code_writer *writer, struct line_list *lines,
                     struct function_key function, uint32_t number)
{
    Pprof__Line *line = lines->pointers[lines->count] = &lines->lines[lines->count];
    lines->count++;
    pprof__line__init(line);
    line->function = intern_function(writer, function);
    line->number = number;
}

// `inlined` may be nullptr.
static uint32_t write_location(struct code_writer *writer, struct frame frame,
                               struct lookup_symbol function, struct line_list *lines,
                               struct line_list *inlined)
{
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = ++writer->location_count;
    location.lines = lines->pointers;
    location.n_lines = lines->count;

    Pprof__Symbol symbol = PPROF__SYMBOL__INIT;
    symbol.displacement = frame.offset - function.start;
    symbol.size = function.size;
    symbol.is_unnamed = !function.name;
    symbol.is_lump = function.is_lump;
    symbol.base_name =
        function.base_name ? intern_clean_string(writer->encoder, function.base_name) : 0;
    symbol.frame_kind = frame.kind >= FRAME_KIND_RUNTIME ? (uint32_t)frame.kind : 0;
    symbol.inlined = inlined ? inlined->pointers : nullptr;
    symbol.n_inlined = inlined ? inlined->count : 0;
    if (!frame_is_marker(frame)) {
        location.address = get_address(frame);
        location.symbol = &symbol;
    }
    if (frame.object) {
        Pprof__Mapping *mapping = intern_mapping(writer, frame);
        location.mapping = mapping->id;
        mapping->end = MAX(mapping->end, location.address + 1);
        mapping->has_files = mapping->has_lines |= lines->count && lines->lines[0].number;
        mapping->has_inlines |= lines->count > 1;
    }
    ENCODER_WRITE_ELEMENT(writer->encoder, locations, &location);
    arena_reset(&writer->names);
    return location.id;
}

// pprof shows inlined calls as functions, which stacktop does only on request. So they are saved in
// an extension field.
static void add_inlined(struct code_writer *writer, struct line_list *lines, struct frame frame,
                        const char *outer_name)
{
    __attribute__((uninitialized)) struct lookup_source source;
    source.depth = 0;
    if (frame.object)
        object_find_source(frame.object, frame.offset, &source, &writer->names);
    for (size_t i = 0; source.depth > 1 && i < source.depth; i++) {
        const struct lookup_frame *call = &source.frames[i];
        const char *name = i + 1 < source.depth ? call->function : outer_name;
        struct function_key key = {.name =
                                       intern_clean_string(writer->encoder, name ?: "[inlined]")};
        key.file = call->file ? intern_clean_string(writer->encoder, call->file) : 0;
        add_line(writer, lines, key, call->line);
    }
}

static uint32_t write_frame(struct code_writer *writer, frame_id id)
{
    struct frame frame = writer->symbols->snapshot->frames[id];
    struct frame_locations locations = symbol_cache_get_locations(writer->symbols, id);
    __attribute__((uninitialized)) struct line_list lines, inlined;
    lines.count = inlined.count = 0;
    for (size_t i = 0; i < locations.count; i++) {
        struct source_location location = writer->symbols->locations.keys[locations.ids[i]];
        const char *name = writer->symbols->functions[location.function].name;
        struct function_key key = {.name = encoder_intern_string(writer->encoder, name)};
        key.file = encoder_intern_string(writer->encoder, location.file);
        add_line(writer, &lines, key, location.line);
        if (locations.count == 1)
            add_inlined(writer, &inlined, frame, name);
    }
    return write_location(writer, frame, find_function(writer, frame), &lines, &inlined);
}

uint64_t code_writer_intern_frame(struct code_writer *writer, frame_id frame)
{
    if (!writer->frames[frame])
        writer->frames[frame] = write_frame(writer, frame);
    return writer->frames[frame];
}

static struct lookup_symbol find_function_or_variable(struct code_writer *writer,
                                                      struct frame frame)
{
    struct lookup_symbol symbol = find_function(writer, frame);
    if (!frame.object || symbol.name)
        return symbol;
    struct lookup_symbol variable;
    elf_address address = get_address(frame);
    object_find_name(frame.object, address, &variable, &writer->names);
    if (variable.name && variable.start != address)
        symbol = (struct lookup_symbol){.start = frame.offset - (address - variable.start)};
    symbol.name = variable.name;
    return symbol;
}

uint64_t code_writer_intern_address(struct code_writer *writer, struct frame frame)
{
    uint32_t index = address_table_intern(&writer->addresses, frame);
    if (index == arrlenu(writer->address_locations)) {
        struct lookup_symbol symbol = find_function_or_variable(writer, frame);
        struct line_list lines = {0};
        if (symbol.name)
            add_line(writer, &lines,
                     (struct function_key){intern_clean_string(writer->encoder, symbol.name), 0},
                     0);
        arrput(writer->address_locations, write_location(writer, frame, symbol, &lines, nullptr));
    }
    return writer->address_locations[index];
}

// A frame of the executable that has the most frames in the profile's samples, or one without an
// object.
static struct frame find_main_program(const struct profile *profile)
{
    const struct snapshot *snapshot = profile->snapshot;
    AUTO_FREE float *by_stack = ALLOC_ARRAY(float, snapshot->stack_count);
    AUTO_FREE float *by_frame = ALLOC_ARRAY(float, snapshot->frame_count);
    for (entry_id id = 0; id < profile->entry_count; id++)
        by_stack[snapshot->cells[profile->entries[id].cell].stack] +=
            (float)profile->entries[id].samples;
    for (stack_id stack = snapshot->stack_count; stack--;) {
        by_frame[snapshot->stacks[stack].frame] += by_stack[stack];
        if (snapshot->stacks[stack].callers != ID_NONE)
            by_stack[snapshot->stacks[stack].callers] += by_stack[stack];
    }
    struct identity_table objects = {};
    AUTO_FREE float *by_object = ALLOC_ARRAY(float, snapshot->frame_count);
    struct frame program = {};
    float maximum = 0;
    for (frame_id id = 0; id < snapshot->frame_count; id++) {
        struct frame frame = snapshot->frames[id];
        const char *name = frame_get_object_name(frame);
        float sum = by_object[identity_table_intern(&objects, (uintptr_t)frame.object)] +=
            by_frame[id];
        if (sum > maximum && *name != '[' && !strstr(name, ".so") &&
            frame.kind != FRAME_KIND_RUNTIME) {
            program = frame;
            maximum = sum;
        }
    }
    identity_table_deinit(&objects);
    return program;
}

// pprof takes the first mapping for the main program, and Parca requires ids in the order of the
// file.
struct code_writer *code_writer_create(struct encoder *encoder, const struct profile *profile,
                                       struct symbol_cache *symbols)
{
    struct code_writer *writer = ALLOC(struct code_writer);
    writer->encoder = encoder;
    writer->symbols = symbols;
    writer->frames = ALLOC_ARRAY(uint32_t, profile->snapshot->frame_count);
    struct frame program = find_main_program(profile);
    if (program.object)
        intern_mapping(writer, program);
    return writer;
}

void code_writer_finish(struct code_writer *writer)
{
    for (size_t i = 0; i < arrlenu(writer->mappings); i++)
        ENCODER_WRITE_ELEMENT(writer->encoder, mappings, &writer->mappings[i]);
    arrfree(writer->mappings);
    identity_table_deinit(&writer->serials);
    function_table_deinit(&writer->functions);
    address_table_deinit(&writer->addresses);
    arrfree(writer->address_locations);
    arena_deinit(&writer->names);
    free(writer->frames);
    free(writer);
}
