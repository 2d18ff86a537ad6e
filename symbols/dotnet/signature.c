#include "symbols/dotnet/signature.h"

#include "base/alloc.h"

static constexpr size_t SIGNATURE_SIZE_MAX = 1024; // Also bounds the depth of recursion.
static constexpr uint8_t CONVENTION_GENERIC = 0x10;

enum element_type : uint8_t {
    ELEMENT_POINTER = 0x0f,
    ELEMENT_REFERENCE = 0x10,
    ELEMENT_VALUE_TYPE = 0x11,
    ELEMENT_CLASS = 0x12,
    ELEMENT_TYPE_PARAMETER = 0x13,
    ELEMENT_ARRAY = 0x14,
    ELEMENT_GENERIC_INSTANCE = 0x15,
    ELEMENT_FUNCTION_POINTER = 0x1b,
    ELEMENT_VECTOR = 0x1d,
    ELEMENT_METHOD_PARAMETER = 0x1e,
    ELEMENT_REQUIRED_MODIFIER = 0x1f,
    ELEMENT_OPTIONAL_MODIFIER = 0x20,
    ELEMENT_OTHER_MODULE = 0x3f,
};

enum instance_flags : uint8_t {
    INSTANCE_HAS_ARGUMENTS = 0x04,
    INSTANCE_IS_SLOT = 0x08,
    INSTANCE_IS_MEMBER_REF = 0x10,
    INSTANCE_HAS_CONSTRAINT = 0x20,
    INSTANCE_HAS_OWNER = 0x40,
    INSTANCE_HAS_MODULE = 0x80,
};

static const char *const PRIMITIVE_NAMES[UINT8_MAX + 1] = {
    [0x01] = "void",
    "bool",
    "char",
    "sbyte",
    "byte",
    "short",
    "ushort",
    "int",
    "uint",
    "long",
    "ulong",
    "float",
    "double",
    "string",
    [0x16] = "TypedReference",
    [0x18] = "nint",
    "nuint",
    [0x1c] = "object",
    [0x3e] = "__Canon",
};

struct signature_reader {
    struct bytes bytes;
    const struct metadata *metadata; // nullptr while types are only skipped.
    char *text;                      // An stb_ds array.
};

static void append_text(struct signature_reader *reader, const char *text)
{
    size_t length = strlen(text);
    if (reader->metadata && length)
        memcpy(arraddnptr(reader->text, length), text, length);
}

static void read_type(struct signature_reader *reader);

static void read_types(struct signature_reader *reader, uint32_t count)
{
    for (uint32_t i = 0; i < count && !reader->bytes.failed; i++) {
        append_text(reader, i ? ", " : "");
        read_type(reader);
    }
}

static void read_parameters(struct signature_reader *reader)
{
    if (bytes_u8(&reader->bytes) & CONVENTION_GENERIC)
        metadata_read_integer(&reader->bytes);
    uint32_t count = metadata_read_integer(&reader->bytes);
    const struct metadata *metadata = reader->metadata;
    reader->metadata = nullptr;
    read_type(reader); // The return type.
    reader->metadata = metadata;
    read_types(reader, count);
}

static void read_named_type(struct signature_reader *reader)
{
    uint32_t token = metadata_read_integer(&reader->bytes);
    if (reader->metadata)
        append_text(reader, metadata_get_type_name(
                                reader->metadata, token & 3 ? METADATA_TYPE_REF : METADATA_TYPE_DEF,
                                token >> 2));
}

static void skip_array_shape(struct bytes *bytes)
{
    metadata_read_integer(bytes); // The rank. The lists of sizes and of lower bounds follow.
    for (int list = 0; list < 2; list++)
        for (uint32_t count = metadata_read_integer(bytes); count && !bytes->failed; count--)
            metadata_read_integer(bytes);
}

static void read_type(struct signature_reader *reader)
{
    uint8_t element = bytes_u8(&reader->bytes);
    switch (element) {
    case ELEMENT_POINTER:
    case ELEMENT_REFERENCE:
    case ELEMENT_VECTOR:
        read_type(reader);
        append_text(reader, element == ELEMENT_VECTOR    ? "[]"
                            : element == ELEMENT_POINTER ? "*"
                                                         : "&");
        break;
    case ELEMENT_VALUE_TYPE:
    case ELEMENT_CLASS:
        read_named_type(reader);
        break;
    case ELEMENT_TYPE_PARAMETER:
    case ELEMENT_METHOD_PARAMETER:
        char name[16];
        snprintf(name, sizeof name, "%s%u", element == ELEMENT_TYPE_PARAMETER ? "!" : "!!",
                 metadata_read_integer(&reader->bytes));
        append_text(reader, name);
        break;
    case ELEMENT_ARRAY:
        read_type(reader);
        skip_array_shape(&reader->bytes);
        append_text(reader, "[,]");
        break;
    case ELEMENT_GENERIC_INSTANCE:
        read_type(reader);
        append_text(reader, "<");
        read_types(reader, metadata_read_integer(&reader->bytes));
        append_text(reader, ">");
        break;
    case ELEMENT_FUNCTION_POINTER:
        append_text(reader, "delegate*<");
        read_parameters(reader);
        append_text(reader, ">");
        break;
    case ELEMENT_REQUIRED_MODIFIER:
    case ELEMENT_OPTIONAL_MODIFIER:
    case ELEMENT_OTHER_MODULE:
        metadata_read_integer(&reader->bytes);
        read_type(reader);
        break;
    default:
        if (PRIMITIVE_NAMES[element])
            append_text(reader, PRIMITIVE_NAMES[element]);
        else
            bytes_take(&reader->bytes, UINT64_MAX);
    }
}

static struct bytes limit_size(struct bytes bytes)
{
    return bytes_split(&bytes, MIN(bytes.size, SIGNATURE_SIZE_MAX));
}

char *signature_format_parameters(const struct metadata *metadata, uint32_t row)
{
    struct signature_reader reader = {limit_size(metadata_get_signature(metadata, row)),
                                      .metadata = metadata};
    read_parameters(&reader);
    char *text = alloc_substring(reader.text ?: "", arrlenu(reader.text));
    arrfree(reader.text);
    return text;
}

uint32_t signature_read_instance(struct bytes *bytes)
{
    struct signature_reader reader = {.bytes = limit_size(*bytes)};
    uint32_t flags = metadata_read_integer(&reader.bytes);
    bool is_foreign = flags & (INSTANCE_HAS_MODULE | INSTANCE_IS_SLOT | INSTANCE_IS_MEMBER_REF);
    if (flags & INSTANCE_HAS_MODULE)
        metadata_read_integer(&reader.bytes);
    if (flags & INSTANCE_HAS_OWNER) {
        is_foreign |= reader.bytes.size && *reader.bytes.data == ELEMENT_OTHER_MODULE;
        read_type(&reader);
    }
    uint32_t row = metadata_read_integer(&reader.bytes);
    if (flags & INSTANCE_HAS_ARGUMENTS)
        read_types(&reader, metadata_read_integer(&reader.bytes));
    if (flags & INSTANCE_HAS_CONSTRAINT)
        read_type(&reader);
    bytes_take(bytes,
               reader.bytes.failed ? UINT64_MAX : (uint64_t)(reader.bytes.data - bytes->data));
    return is_foreign ? 0 : row;
}
