#include "sampler/runtime/v8/heap.h"

#include "base/alloc.h"
#include "sampler/runtime/v8/utf16.h"

static constexpr size_t BYTE_ARRAY_SIZE_MAX = 2 * MIB;
static constexpr size_t TEXT_LENGTH_MAX = 1024;
static constexpr int STRING_PART_COUNT_MAX = 32;
static constexpr size_t MAP_INSTANCE_TYPE = 12;
// The maps of JavaScript objects can be freed. Those of V8's internal objects are read-only.
static constexpr uint16_t FIRST_JS_OBJECT_TYPE = 1024;

// The bits of a string's instance type.
enum : uint16_t {
    STRING_SEQUENTIAL = 0,
    STRING_CONCATENATED = 1,
    STRING_EXTERNAL = 2,
    STRING_SLICED = 3,
    STRING_REPRESENTATION_MASK = 7,
    STRING_ONE_BYTE = 8,
    STRING_UNCACHED = 16,
    FIRST_NON_STRING_TYPE = 128,
};

static constexpr size_t STRING_FIRST_FIELD = 16;
static constexpr size_t STRING_SECOND_FIELD = 24;

#define TYPE_SYMBOL(class, constant) "v8dbg_type_" #class "__" #constant "_TYPE"

static const struct {
    enum v8_type type;
    const char *symbol;
} TYPE_SYMBOLS[] = {
    {V8_TYPE_MAP, TYPE_SYMBOL(Map, MAP)},
    {V8_TYPE_BYTE_ARRAY, TYPE_SYMBOL(ByteArray, BYTE_ARRAY)},
    {V8_TYPE_BYTE_ARRAY, TYPE_SYMBOL(TrustedByteArray, TRUSTED_BYTE_ARRAY)},
    {V8_TYPE_ARRAY, TYPE_SYMBOL(FixedArray, FIXED_ARRAY)},
    {V8_TYPE_ARRAY, TYPE_SYMBOL(WeakFixedArray, WEAK_FIXED_ARRAY)},
    {V8_TYPE_ARRAY, TYPE_SYMBOL(TrustedFixedArray, TRUSTED_FIXED_ARRAY)},
    {V8_TYPE_ARRAY, TYPE_SYMBOL(TrustedWeakFixedArray, TRUSTED_WEAK_FIXED_ARRAY)},
    {V8_TYPE_ARRAY, TYPE_SYMBOL(ProtectedFixedArray, PROTECTED_FIXED_ARRAY)},
    {V8_TYPE_CODE, TYPE_SYMBOL(Code, CODE)},
    {V8_TYPE_INSTRUCTION_STREAM, TYPE_SYMBOL(InstructionStream, INSTRUCTION_STREAM)},
    {V8_TYPE_BYTECODE, TYPE_SYMBOL(BytecodeArray, BYTECODE_ARRAY)},
    {V8_TYPE_INTERPRETER_DATA, TYPE_SYMBOL(InterpreterData, INTERPRETER_DATA)},
    {V8_TYPE_FUNCTION, TYPE_SYMBOL(SharedFunctionInfo, SHARED_FUNCTION_INFO)},
    {V8_TYPE_FUNCTION_WRAPPER,
     TYPE_SYMBOL(SharedFunctionInfoWrapper, SHARED_FUNCTION_INFO_WRAPPER)},
    {V8_TYPE_SCOPE, TYPE_SYMBOL(ScopeInfo, SCOPE_INFO)},
    {V8_TYPE_SCRIPT, TYPE_SYMBOL(Script, SCRIPT)},
    {V8_TYPE_DEBUG_INFO, TYPE_SYMBOL(DebugInfo, DEBUG_INFO)},
    {V8_TYPE_REGEXP, TYPE_SYMBOL(JSRegExp, JS_REG_EXP)},
    {V8_TYPE_REGEXP_DATA, TYPE_SYMBOL(IrRegExpData, IR_REG_EXP_DATA)},
};

uint32_t v8_read_constant(struct runtime_target *target, const char *name)
{
    run_address address = runtime_target_find_symbol(target, name).start;
    return address ? runtime_target_read_u32(target, address) : 0;
}

void v8_heap_init(struct v8_heap *heap, struct runtime_target *target,
                  const struct v8_layout *layout)
{
    static_assert(countof(TYPE_SYMBOLS) <= countof(heap->instance_types));
    *heap = (struct v8_heap){.target = target, .layout = layout};
    for (size_t i = 0; i < countof(TYPE_SYMBOLS); i++)
        heap->instance_types[i] = v8_read_constant(target, TYPE_SYMBOLS[i].symbol);
    struct runtime_range table = runtime_target_find_symbol(
        target, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
    heap->bytecode_sizes_length = runtime_target_read_some(
        target, table.start, heap->bytecode_sizes, MIN(table.size, sizeof heap->bytecode_sizes));
}

static enum v8_type classify_instance_type(const struct v8_heap *heap, uint16_t instance_type)
{
    if (instance_type < FIRST_NON_STRING_TYPE)
        return V8_TYPE_STRING;
    for (size_t i = 0; i < countof(TYPE_SYMBOLS); i++)
        if (heap->instance_types[i] == instance_type)
            return TYPE_SYMBOLS[i].type;
    return V8_TYPE_OTHER;
}

static uint16_t read_instance_type(const struct v8_heap *heap, v8_value map)
{
    return runtime_target_read_u32(heap->target, map - 1 + MAP_INSTANCE_TYPE);
}

static struct v8_cached_map read_map(struct v8_heap *heap, v8_value map)
{
    if (!v8_value_is_pointer(map))
        return (struct v8_cached_map){};
    struct v8_cached_map *cached = &heap->maps[map / V8_WORD_SIZE % countof(heap->maps)];
    if (cached->map == map)
        return *cached;
    v8_value meta_map = runtime_target_read_u64(heap->target, map - 1);
    if (!v8_value_is_pointer(meta_map) ||
        classify_instance_type(heap, read_instance_type(heap, meta_map)) != V8_TYPE_MAP)
        return (struct v8_cached_map){};
    uint16_t instance_type = read_instance_type(heap, map);
    struct v8_cached_map result = {map, instance_type, classify_instance_type(heap, instance_type)};
    if (instance_type < FIRST_JS_OBJECT_TYPE)
        *cached = result;
    return result;
}

enum v8_type v8_heap_get_map_type(struct v8_heap *heap, v8_value map)
{
    return read_map(heap, map).type;
}

enum v8_type v8_heap_read_object(struct v8_heap *heap, v8_value pointer, struct v8_object *object)
{
    object->pointer = pointer;
    object->size =
        v8_value_is_pointer(pointer)
            ? runtime_target_read_some(heap->target, pointer - 1, object->data, sizeof object->data)
            : 0;
    struct v8_cached_map map = read_map(heap, v8_object_get_word(object, 0));
    object->instance_type = map.instance_type;
    return object->type = map.type;
}

// Beyond the copy, the object's map is read again afterwards: a move overwrites it.
bool v8_heap_read_body(struct v8_heap *heap, const struct v8_object *object, size_t offset,
                       void *out, size_t size)
{
    struct bytes copy = v8_object_get_bytes(object, offset);
    bytes_copy(&copy, out, size);
    return !copy.failed ||
           (runtime_target_read(heap->target, object->pointer - 1 + offset, out, size) &&
            runtime_target_read_u64(heap->target, object->pointer - 1) ==
                v8_object_get_word(object, 0));
}

v8_value v8_heap_read_field(struct v8_heap *heap, const struct v8_object *object, size_t offset)
{
    v8_value value;
    return v8_heap_read_body(heap, object, offset, &value, sizeof value) ? value : 0;
}

v8_value v8_heap_read_element(struct v8_heap *heap, const struct v8_object *array, uint32_t index)
{
    constexpr v8_value WEAK_POINTER_BIT = 2;
    return array->type == V8_TYPE_ARRAY && index < v8_object_get_length(array)
               ? v8_heap_read_field(heap, array, V8_ARRAY_DATA + index * V8_WORD_SIZE) &
                     ~WEAK_POINTER_BIT
               : 0;
}

uint8_t *v8_heap_read_bytes(struct v8_heap *heap, v8_value pointer)
{
    struct v8_object array;
    enum v8_type type = v8_heap_read_object(heap, pointer, &array);
    uint32_t size = v8_object_get_length(&array);
    if ((type != V8_TYPE_BYTE_ARRAY && type != V8_TYPE_BYTECODE) || !size ||
        size > BYTE_ARRAY_SIZE_MAX)
        return nullptr;
    uint8_t *content = nullptr;
    arrsetlen(content, size);
    size_t offset = type == V8_TYPE_BYTECODE ? heap->layout->bytecode.data : V8_ARRAY_DATA;
    if (!v8_heap_read_body(heap, &array, offset, content, size))
        arrfree(content);
    return content;
}

static bool read_flat_characters(struct v8_heap *heap, const struct v8_object *string,
                                 uint32_t start, uint32_t count, char16_t *out)
{
    size_t width = string->instance_type & STRING_ONE_BYTE ? 1 : 2;
    bool is_read;
    if ((string->instance_type & STRING_REPRESENTATION_MASK) == STRING_SEQUENTIAL) {
        is_read =
            v8_heap_read_body(heap, string, STRING_FIRST_FIELD + start * width, out, count * width);
    } else {
        run_address data = v8_object_get_word(string, STRING_SECOND_FIELD);
        is_read = !(string->instance_type & STRING_UNCACHED) &&
                  runtime_target_read(heap->target, data + start * width, out, count * width);
    }
    for (size_t i = count; width == 1 && i--;)
        out[i] = ((const uint8_t *)out)[i];
    return is_read;
}

// Finds the flat string that holds the character at `*start`, and limits `*count` to it.
static bool find_flat_part(struct v8_heap *heap, struct v8_object *string, uint32_t *start,
                           uint32_t *count, int *part_count)
{
    while (++*part_count <= STRING_PART_COUNT_MAX && *start < v8_string_get_length(string)) {
        *count = MIN(*count, v8_string_get_length(string) - *start);
        v8_value second = v8_object_get_word(string, STRING_SECOND_FIELD);
        uint16_t representation = string->instance_type & STRING_REPRESENTATION_MASK;
        if (representation == STRING_SEQUENTIAL || representation == STRING_EXTERNAL)
            return true;
        v8_heap_read_child(heap, string, STRING_FIRST_FIELD, string);
        if (representation == STRING_SLICED) {
            *start += v8_value_get_smi(second);
        } else if (representation == STRING_CONCATENATED &&
                   *start >= v8_string_get_length(string)) {
            *start -= v8_string_get_length(string);
            v8_heap_read_object(heap, second, string);
        }
    }
    return false;
}

bool v8_heap_read_characters(struct v8_heap *heap, const struct v8_object *string, uint32_t start,
                             uint32_t count, char16_t *out)
{
    int part_count = 0;
    for (uint32_t index = 0; index < count;) {
        struct v8_object part = *string;
        uint32_t part_start = start + index, part_length = count - index;
        if (!find_flat_part(heap, &part, &part_start, &part_length, &part_count) ||
            !read_flat_characters(heap, &part, part_start, part_length, out + index))
            return false;
        index += part_length;
    }
    return true;
}

bool v8_heap_read_text(struct v8_heap *heap, v8_value value, char *out, size_t size)
{
    struct v8_object string;
    char16_t characters[TEXT_LENGTH_MAX];
    bool is_read =
        v8_heap_read_object(heap, value, &string) != V8_TYPE_INVALID || v8_value_is_smi(value);
    uint32_t count = MIN(v8_string_get_length(&string), MIN(size, TEXT_LENGTH_MAX));
    is_read = is_read && v8_heap_read_characters(heap, &string, 0, count, characters);
    v8_utf16_convert(characters, is_read ? count : 0, out, size);
    return is_read;
}
