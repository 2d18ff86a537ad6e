#include "sampler/runtime/v8/maglev.h"

#include "base/sort.h"
#include "sampler/runtime/v8/translation.h"

// Indexes in the deoptimization data, and in each of its entries.
enum : uint32_t {
    DATA_TRANSLATIONS = 0,
    DATA_PROTECTED_LITERALS = 2,
    DATA_FIRST_ENTRY = 12,
    ENTRY_TRANSLATION = 1,
    ENTRY_EXIT_OFFSET = 2,
    ENTRY_SIZE = 3,
};

static constexpr uint32_t ENTRY_COUNT_MAX = 8192;
static constexpr size_t LITERAL_COUNT_MAX = 256; // Of those that frames refer to.
static constexpr uint32_t BRANCH_SIZE = 6;

// A deoptimization exit, or the end of an instruction that leads to one.
struct anchor {
    uint64_t offset;
    struct v8_position position;
};

struct maglev_reader {
    struct v8_functions *functions;
    struct v8_code *code;
    struct v8_object literals, protected_literals;
    struct literal_function {
        uint32_t function_index;
        identity function;
        struct v8_position_table positions;
    } *literal_functions;         // An stb_ds array.
    struct anchor *exits, *sites; // stb_ds arrays.
};

// nullptr if there are too many.
static const struct literal_function *get_function(struct maglev_reader *reader,
                                                   struct v8_translated_frame frame)
{
    struct v8_heap *heap = reader->functions->heap;
    for (size_t i = 0; i < arrlenu(reader->literal_functions); i++)
        if (reader->literal_functions[i].function_index == frame.function_index)
            return &reader->literal_functions[i];
    if (arrlenu(reader->literal_functions) == LITERAL_COUNT_MAX)
        return nullptr;
    struct v8_object bytecode;
    struct literal_function added = {
        frame.function_index, .function = v8_functions_add_element(
                                  reader->functions, &reader->literals, frame.function_index)};
    if (v8_heap_read_object(
            heap, v8_heap_read_element(heap, &reader->protected_literals, frame.bytecode_index),
            &bytecode) == V8_TYPE_BYTECODE)
        v8_position_table_read_bytecode(&added.positions, heap, &bytecode);
    arrput(reader->literal_functions, added);
    return &arrlast(reader->literal_functions);
}

// Returns its inlining id.
static uint32_t intern_inlining(struct v8_code *code, struct v8_inlining inlining)
{
    for (size_t id = arrlenu(code->inlinings); id; id--)
        if (memcmp(&code->inlinings[id - 1], &inlining, sizeof inlining) == 0)
            return id;
    arrput(code->inlinings, inlining);
    return arrlenu(code->inlinings);
}

static bool decode_position(struct maglev_reader *reader, struct bytes translations, uint32_t index,
                            struct v8_position *position)
{
    struct v8_translated_frame frames[V8_TRANSLATED_FRAME_COUNT_MAX];
    size_t frame_count = v8_translation_decode(translations, index, frames);
    for (size_t i = 0; i < frame_count; i++) {
        const struct literal_function *function = get_function(reader, frames[i]);
        if (!function || arrlenu(reader->code->inlinings) == V8_INLINING_ID_MAX ||
            (!i && function->function != reader->code->function))
            return false;
        position->inlining_id =
            i ? intern_inlining(reader->code, (struct v8_inlining){function->function, *position})
              : 0;
        position->script_offset =
            v8_position_table_find(&function->positions, frames[i].bytecode_offset).script_offset;
    }
    return frame_count;
}

static void read_exits(struct maglev_reader *reader, const struct v8_object *data)
{
    struct v8_heap *heap = reader->functions->heap;
    uint32_t count =
        MIN((v8_object_get_length(data) - DATA_FIRST_ENTRY) / ENTRY_SIZE, ENTRY_COUNT_MAX);
    AUTO_ARRAY uint8_t *translations =
        v8_heap_read_bytes(heap, v8_heap_read_element(heap, data, DATA_TRANSLATIONS));
    AUTO_FREE v8_value *entries = ALLOC_BUFFER(v8_value, (size_t)count * ENTRY_SIZE + 1);
    if (!v8_heap_read_body(heap, data, V8_ARRAY_DATA + DATA_FIRST_ENTRY * V8_WORD_SIZE, entries,
                           count * V8_WORD_SIZE * ENTRY_SIZE))
        return;
    for (size_t i = 0; i < count; i++) {
        const v8_value *entry = &entries[i * ENTRY_SIZE];
        struct anchor exit = {.offset = (uint32_t)v8_value_get_smi(entry[ENTRY_EXIT_OFFSET])};
        if (decode_position(reader, bytes_of(translations, arrlenu(translations)),
                            v8_value_get_smi(entry[ENTRY_TRANSLATION]), &exit.position))
            arrput(reader->exits, exit);
    }
    arrsort(reader->exits, sort_compare_keys);
}

// Adds a site that ends at `offset`, if there is an exit at `exit_offset`.
static void add_site(struct maglev_reader *reader, uint32_t offset, uint32_t exit_offset)
{
    size_t count = SORT_UPPER_BOUND(reader->exits, exit_offset);
    if (count && reader->exits[count - 1].offset == exit_offset && offset >= BRANCH_SIZE &&
        offset <= reader->exits[0].offset)
        arrput(reader->sites, ((struct anchor){offset, reader->exits[count - 1].position}));
}

// A failed check takes a conditional jump, 0f 8x, with a 32-bit displacement.
static void find_branches(struct maglev_reader *reader)
{
    uint32_t size = MIN(reader->exits[0].offset, reader->code->size);
    AUTO_FREE uint8_t *code = alloc_bytes(size + 1);
    size =
        runtime_target_read_some(reader->functions->heap->target, reader->code->start, code, size);
    for (uint32_t end = BRANCH_SIZE; end <= size; end++) {
        struct bytes branch = bytes_of(code + end - BRANCH_SIZE, BRANCH_SIZE);
        if ((bytes_u16(&branch) & 0xf0ff) == 0x800f)
            add_site(reader, end, end + bytes_u32(&branch));
    }
}

static uint32_t take_integer(struct bytes *bytes, size_t size)
{
    uint64_t value = 0;
    bytes_copy(bytes, &value, size);
    return value;
}

// The safepoint table follows the instructions, and has the exit of each call's return address.
static void find_calls(struct maglev_reader *reader)
{
    struct runtime_target *target = reader->functions->heap->target;
    run_address address = reader->code->start + reader->code->size;
    struct {
        uint32_t slot_count, entry_count, format, tagged_slot_count;
    } header;
    if (!runtime_target_read(target, address, &header, sizeof header) || !(header.format & 1))
        return;
    size_t registers_size = header.format >> 1 & 7, pc_size = header.format >> 4 & 7;
    size_t index_size = header.format >> 7 & 7;
    size_t size =
        MIN(header.entry_count, ENTRY_COUNT_MAX) * (2 * pc_size + index_size + 1 + registers_size);
    AUTO_FREE uint8_t *table = alloc_bytes(size + 1);
    struct bytes rest =
        bytes_of(table, runtime_target_read_some(target, address + sizeof header, table, size));
    while (rest.size) {
        uint32_t offset = take_integer(&rest, pc_size);
        bytes_take(&rest, index_size);
        add_site(reader, offset, take_integer(&rest, pc_size) - 1);
        bytes_take(&rest, 1 + registers_size);
    }
}

// Moves `position` out to the innermost function that also contains `other`.
static struct v8_position find_common_position(const struct v8_code *code,
                                               struct v8_position position,
                                               struct v8_position other)
{
    while (position.inlining_id != other.inlining_id) {
        struct v8_position *deeper = position.inlining_id > other.inlining_id ? &position : &other;
        *deeper = code->inlinings[deeper->inlining_id - 1].call_position;
    }
    return position;
}

static void build_table(struct maglev_reader *reader)
{
    struct v8_code *code = reader->code;
    struct anchor previous = {};
    bool is_valid = true;
    arrsort(reader->sites, sort_compare_keys);
    for (size_t i = 0; i < arrlenu(reader->sites); previous = reader->sites[i++]) {
        struct anchor site = reader->sites[i];
        is_valid &=
            v8_position_table_append(&code->positions, previous.offset,
                                     find_common_position(code, site.position, previous.position));
        is_valid &= v8_position_table_append(
            &code->positions, MAX(site.offset - BRANCH_SIZE, previous.offset), site.position);
    }
    if (!is_valid ||
        !v8_position_table_append(&code->positions, previous.offset, (struct v8_position){}))
        v8_position_table_deinit(&code->positions);
}

void v8_maglev_read_positions(struct v8_functions *functions, struct v8_code *code,
                              const struct v8_object *data)
{
    struct v8_heap *heap = functions->heap;
    struct maglev_reader reader = {.functions = functions, .code = code};
    v8_heap_read_object(
        heap, v8_heap_read_element(heap, data, heap->layout->deoptimization_index.literals),
        &reader.literals);
    v8_heap_read_object(heap, v8_heap_read_element(heap, data, DATA_PROTECTED_LITERALS),
                        &reader.protected_literals);
    read_exits(&reader, data);
    if (reader.exits) {
        find_branches(&reader);
        find_calls(&reader);
        build_table(&reader);
    }
    for (size_t i = 0; i < arrlenu(reader.literal_functions); i++)
        v8_position_table_deinit(&reader.literal_functions[i].positions);
    arrfree(reader.literal_functions);
    arrfree(reader.exits);
    arrfree(reader.sites);
}
