#include "agg/formats/pprof/code_reader.h"

#include "symbols/lookup.h"
#include "symbols/object.h"

static constexpr uint32_t MAPPINGS_MAX = 1 << 18;
static constexpr uint32_t ENTRIES_MAX = 1 << 24;

struct code_reader_mapping {
    struct object *object;
    uint64_t bias; // Added to a run-time address, it gives a file offset.
};

struct code_reader_function {
    int64_t name, file;
};

struct code_reader_location {
    uint32_t first_frame, frame_count;
    bool is_stacktop;
};

static bool add_id(struct decoder *decoder, struct identity_table *ids, uint64_t id, uint32_t limit,
                   const char *kind)
{
    uint32_t next_index = ids->index.count;
    if (next_index == limit)
        return decoder_fail_limit(decoder, limit, kind);
    return (id && identity_table_intern(ids, id) == next_index) ||
           decoder_fail_corrupt(decoder, "a zero or duplicate id");
}

// Go's own build ids are not hexadecimal, and are ignored.
static struct build_id parse_build_id(const char *text)
{
    struct build_id build_id = {0};
    size_t length = strlen(text);
    if (length > 2 * BUILD_ID_MAX || strspn(text, "0123456789abcdefABCDEF") != length)
        return build_id;
    for (; text[0] && text[1]; text += 2)
        build_id.bytes[build_id.size++] = strtoul((char[]){text[0], text[1], 0}, nullptr, 16);
    return build_id;
}

static void read_mapping(struct code_reader *reader, const Pprof__Mapping *mapping)
{
    struct decoder *decoder = reader->decoder;
    if (!add_id(decoder, &reader->mapping_ids, mapping->id, MAPPINGS_MAX, "mappings"))
        return;
    const char *path = decoder_get_string(decoder, mapping->path);
    struct build_id build_id = parse_build_id(decoder_get_string(decoder, mapping->build_id));
    bool is_kernel = strncmp(path, "[kernel", strlen("[kernel")) == 0;
    bool in_kernel =
        is_kernel || mapping->in_kernel || (mapping->start >> 63 && strstr(path, ".ko"));
    path = is_kernel ? IMPORT_KERNEL : *path ? path : IMPORT_UNKNOWN;
    struct objects *objects = decoder->import->sink->objects;
    enum language language = language_parse(decoder_get_string(decoder, mapping->runtime));
    struct code_reader_mapping entry = {
        language ? objects_create_source(objects, path, language, nullptr)
                 : objects_create_defined(objects, path, &build_id, in_kernel),
        mapping->offset - mapping->start,
    };
    arrput(reader->mappings, entry);
}

static void read_function(struct code_reader *reader, const Pprof__Function *function)
{
    struct code_reader_function entry = {function->name ?: function->mangled_name, function->file};
    if (add_id(reader->decoder, &reader->function_ids, function->id, ENTRIES_MAX, "functions"))
        arrput(reader->functions, entry);
}

static struct lookup_frame read_line(struct code_reader *reader, const Pprof__Line *line)
{
    uint32_t index = identity_table_find(&reader->function_ids, line->function);
    if (index == ID_NONE) {
        if (line->function)
            decoder_fail_corrupt(reader->decoder, "a reference to a missing function");
        return (struct lookup_frame){0};
    }
    const char *name = decoder_get_string(reader->decoder, reader->functions[index].name);
    const char *file = decoder_get_string(reader->decoder, reader->functions[index].file);
    return (struct lookup_frame){*name ? name : nullptr, *file ? file : nullptr, line->number};
}

// stacktop's own locations have enough to rebuild the frame as it was sampled, with its inlined
// calls.
static void define_symbol(struct code_reader *reader, const Pprof__Location *location,
                          struct frame frame)
{
    const Pprof__Symbol *saved = location->symbol;
    Pprof__Line **lines = saved->n_inlined ? saved->inlined : location->lines;
    struct lookup_source source = {.depth = saved->n_inlined ?: location->n_lines};
    for (size_t i = 0; i < source.depth; i++) {
        source.frames[i] = read_line(reader, lines[i]);
        source.frames[i].function = source.frames[i].function ?: IMPORT_UNKNOWN;
    }
    struct lookup_frame *outermost = &source.frames[source.depth ? source.depth - 1 : 0];
    struct lookup_symbol symbol = {
        .name = saved->is_unnamed ? nullptr : outermost->function,
        .start = frame.offset - MIN(saved->displacement, frame.offset),
        .size = saved->size,
        .is_lump = saved->is_lump,
        .base_name =
            saved->base_name ? decoder_get_string(reader->decoder, saved->base_name) : nullptr,
    };
    outermost->function = nullptr;
    bool has_source = source.depth > 1 || outermost->file;
    object_define(frame.object, frame.offset, &symbol, has_source ? &source : nullptr);
}

// pprof shows each inlined call as a function, so each is a frame of its own.
static void append_imported_frames(struct code_reader *reader, const Pprof__Location *location,
                                   struct object *object)
{
    struct import *import = reader->decoder->import;
    for (size_t i = 0; i < location->n_lines; i++) {
        struct lookup_frame line = read_line(reader, location->lines[i]);
        if (line.function)
            arrput(reader->frames,
                   import_intern_frame(
                       import, object ?: import_intern_object(import, IMPORT_UNKNOWN, false),
                       line.function, line.file, line.line));
    }
}

static void read_location(struct code_reader *reader, const Pprof__Location *location)
{
    if (!add_id(reader->decoder, &reader->location_ids, location->id, ENTRIES_MAX, "locations"))
        return;
    struct code_reader_location entry = {
        .first_frame = arrlenu(reader->frames),
        .is_stacktop = location->symbol &&
                       MAX(location->n_lines, location->symbol->n_inlined) <= INLINE_DEPTH_MAX,
    };
    struct frame frame = {.offset = location->address};
    uint32_t mapping = identity_table_find(&reader->mapping_ids, location->mapping);
    if (mapping != ID_NONE) {
        frame.object = reader->mappings[mapping].object;
        frame.offset += entry.is_stacktop ? 0 : reader->mappings[mapping].bias;
    }
    if (frame.object && frame.offset - IMPORT_FIRST_SYMBOL_KEY <= UINT32_MAX)
        frame.kind = FRAME_KIND_IMPORTED;
    uint32_t kind = entry.is_stacktop ? location->symbol->frame_kind : 0;
    if (kind >= FRAME_KIND_RUNTIME && kind <= FRAME_KIND_REPLACED)
        frame.kind = kind;
    if (!entry.is_stacktop)
        append_imported_frames(reader, location, frame.object);
    else if (frame.object)
        define_symbol(reader, location, frame);
    if (arrlenu(reader->frames) == entry.first_frame)
        arrput(reader->frames, frame);
    entry.frame_count = arrlenu(reader->frames) - entry.first_frame;
    arrput(reader->locations, entry);
    if (arrlenu(reader->frames) > ENTRIES_MAX)
        decoder_fail_limit(reader->decoder, ENTRIES_MAX, "locations");
}

bool code_reader_init(struct code_reader *reader, struct decoder *decoder)
{
    *reader = (struct code_reader){.decoder = decoder};
    const void *message;
    for (struct bytes rest = decoder->content;
         (message = decoder_read_message(decoder, &rest, DECODER_MAPPINGS));)
        read_mapping(reader, message);
    for (struct bytes rest = decoder->content;
         (message = decoder_read_message(decoder, &rest, DECODER_FUNCTIONS));)
        read_function(reader, message);
    for (struct bytes rest = decoder->content;
         (message = decoder_read_message(decoder, &rest, DECODER_LOCATIONS));)
        read_location(reader, message);
    return !decoder->has_failed;
}

void code_reader_deinit(struct code_reader *reader)
{
    for (size_t i = 0; i < arrlenu(reader->mappings); i++)
        object_unref(reader->mappings[i].object);
    arrfree(reader->mappings);
    arrfree(reader->functions);
    arrfree(reader->locations);
    arrfree(reader->frames);
    identity_table_deinit(&reader->mapping_ids);
    identity_table_deinit(&reader->function_ids);
    identity_table_deinit(&reader->location_ids);
}

// Ids are usually consecutive from 1, which saves a hash lookup for each frame of each stack.
static const struct code_reader_location *find_location(const struct code_reader *reader,
                                                        uint64_t id)
{
    if (id - 1 < arrlenu(reader->locations) && reader->location_ids.keys[id - 1] == id)
        return &reader->locations[id - 1];
    uint32_t index = identity_table_find(&reader->location_ids, id);
    return index == ID_NONE ? nullptr : &reader->locations[index];
}

void code_reader_append_frames(struct code_reader *reader, const uint64_t *locations, size_t count,
                               struct frame **stack)
{
    for (const uint64_t *id = locations; count--; id++) {
        const struct code_reader_location *entry = find_location(reader, *id);
        if (!entry)
            decoder_fail_corrupt(reader->decoder, "a reference to a missing location");
        for (size_t i = 0; entry && i < entry->frame_count && arrlenu(*stack) <= STACK_DEPTH_MAX;
             i++)
            arrput(*stack, reader->frames[entry->first_frame + i]);
    }
}

const struct frame *code_reader_get_address(const struct code_reader *reader, uint64_t location)
{
    const struct code_reader_location *entry = find_location(reader, location);
    return entry && entry->is_stacktop ? &reader->frames[entry->first_frame] : nullptr;
}

const char *code_reader_get_program(const struct code_reader *reader)
{
    return reader->mappings ? object_get_info(reader->mappings[0].object)->name : nullptr;
}
