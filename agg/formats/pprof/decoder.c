#include "agg/formats/pprof/decoder.h"

#include <inttypes.h>

static constexpr size_t MESSAGE_BYTES_MAX = 1 << 20;
static constexpr size_t STRING_COUNT_MAX = 1 << 24;
static constexpr size_t STRING_BYTES_MAX = 1 << 24;

struct decoded_string {
    const char *text;
    uint32_t length;
    bool has_key; // Whether `key` has been looked up.
    enum pprof_key key;
};

struct wire_field {
    uint64_t number;
    struct bytes encoded, payload;
};

bool decoder_fail_corrupt(struct decoder *decoder, const char *defect)
{
    if (!decoder->has_failed)
        error_fail(decoder->import->error,
                   "%s is damaged or not a profile (as pprof, it has %s); copy or save it again",
                   decoder->import->input->name, defect);
    decoder->has_failed = true;
    return false;
}

bool decoder_fail_limit(struct decoder *decoder, uint64_t limit, const char *unit)
{
    if (!decoder->has_failed)
        error_fail(decoder->import->error,
                   "%s is over the limit of %" PRIu64 " %s; save a shorter or narrower profile",
                   decoder->import->input->name, limit, unit);
    decoder->has_failed = true;
    return false;
}

bool decoder_charge_budget(struct decoder *decoder, uint64_t amount)
{
    if (amount > decoder->budget)
        return decoder_fail_limit(decoder, IMPORT_BUDGET_PER_BYTE,
                                  "times its size in names and frames");
    decoder->budget -= amount;
    return !decoder->has_failed;
}

// Finds only where a field ends, which protobuf-c cannot do without unpacking all the others.
static bool read_field(struct bytes *rest, struct wire_field *field)
{
    struct bytes start = *rest;
    uint64_t key = bytes_uleb128(rest);
    *field = (struct wire_field){.number = key >> 3};
    switch (key & 7) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        bytes_uleb128(rest);
        break;
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        bytes_u64(rest);
        break;
    case PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED:
        field->payload = bytes_split(rest, bytes_uleb128(rest));
        break;
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        bytes_u32(rest);
        break;
    default:
        field->number = 0;
    }
    field->encoded = bytes_of(start.data, start.size - rest->size);
    return field->number && !rest->failed;
}

static bool read_next_field(struct decoder *decoder, struct bytes *rest, struct wire_field *field)
{
    if (decoder->has_failed || !rest->size)
        return false;
    return read_field(rest, field) ||
           decoder_fail_corrupt(decoder, rest->failed ? "a truncated field" : "an invalid field");
}

bool decoder_is_valid_prefix(struct bytes prefix)
{
    for (struct wire_field field; prefix.size > STRING_BYTES_MAX + MESSAGE_BYTES_MAX;)
        if (!read_field(&prefix, &field))
            return false;
    return true;
}

static void *allocate_in_arena(void *arena, size_t size)
{
    return arena_allocate(arena, size);
}

static void ignore_free(void *, void *)
{
}

static void *unpack_message(struct decoder *decoder, const ProtobufCMessageDescriptor *type,
                            struct bytes message, struct arena *arena)
{
    if (message.size > MESSAGE_BYTES_MAX) {
        decoder_fail_limit(decoder, MESSAGE_BYTES_MAX, "bytes in one message");
        return nullptr;
    }
    ProtobufCAllocator allocator = {allocate_in_arena, ignore_free, arena};
    void *unpacked = protobuf_c_message_unpack(type, &allocator, message.size, message.data);
    if (!unpacked)
        decoder_fail_corrupt(decoder, "an invalid message");
    return unpacked;
}

static void add_string(struct decoder *decoder, struct bytes text)
{
    if (text.size > STRING_BYTES_MAX) {
        decoder_fail_limit(decoder, STRING_BYTES_MAX, "bytes in one string");
    } else if (arrlenu(decoder->strings) == STRING_COUNT_MAX) {
        decoder_fail_limit(decoder, STRING_COUNT_MAX, "strings");
    } else {
        const char *copy = text.size ? arena_copy_string(&decoder->header_arena,
                                                         (const char *)text.data, text.size)
                                     : "";
        arrput(decoder->strings, ((struct decoded_string){.text = copy, .length = text.size}));
    }
}

bool decoder_init(struct decoder *decoder, struct import *import, struct bytes content)
{
    *decoder = (struct decoder){.import = import, .content = content};
    decoder->budget = (content.size + MIB) * IMPORT_BUDGET_PER_BYTE;

    AUTO_ARRAY uint8_t *header = nullptr;
    for (struct wire_field field;
         arrlenu(header) <= MESSAGE_BYTES_MAX && read_next_field(decoder, &content, &field);) {
        if (field.number == DECODER_STRINGS)
            add_string(decoder, field.payload);
        else if (field.number < DECODER_SAMPLES || field.number > DECODER_STRINGS)
            memcpy(arraddnptr(header, field.encoded.size), field.encoded.data, field.encoded.size);
    }
    decoder->header = unpack_message(decoder, &pprof__profile__descriptor,
                                     bytes_of(header, arrlenu(header)), &decoder->header_arena);
    if (!decoder->strings || decoder->strings[0].length)
        decoder_fail_corrupt(decoder, "no string table");
    return !decoder->has_failed;
}

void decoder_deinit(struct decoder *decoder)
{
    arrfree(decoder->strings);
    arena_deinit(&decoder->header_arena);
    arena_deinit(&decoder->message_arena);
}

const void *decoder_read_message(struct decoder *decoder, struct bytes *rest,
                                 enum decoder_field number)
{
    static const ProtobufCMessageDescriptor *const types[] = {
        [DECODER_SAMPLES] = &pprof__sample__descriptor,
        [DECODER_MAPPINGS] = &pprof__mapping__descriptor,
        [DECODER_LOCATIONS] = &pprof__location__descriptor,
        [DECODER_FUNCTIONS] = &pprof__function__descriptor,
    };
    arena_reset(&decoder->message_arena);
    for (struct wire_field field; read_next_field(decoder, rest, &field);)
        if (field.number == number)
            return unpack_message(decoder, types[number], field.payload, &decoder->message_arena);
    return nullptr;
}

static struct decoded_string *find_string(struct decoder *decoder, int64_t index)
{
    if ((uint64_t)index < arrlenu(decoder->strings))
        return &decoder->strings[index];
    decoder_fail_corrupt(decoder, "a reference to a missing string");
    return decoder->strings;
}

const char *decoder_get_string(struct decoder *decoder, int64_t index)
{
    const struct decoded_string *string = find_string(decoder, index);
    return decoder_charge_budget(decoder, string->length) ? string->text : "";
}

enum pprof_key decoder_get_key(struct decoder *decoder, int64_t index)
{
    struct decoded_string *string = find_string(decoder, index);
    if (!string->has_key)
        while (string->key < PPROF_KEY_COUNT &&
               strcmp(pprof_get_key_name(string->key), string->text) != 0)
            string->key++;
    string->has_key = true;
    return string->key;
}
