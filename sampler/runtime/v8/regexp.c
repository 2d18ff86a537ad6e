#include "sampler/runtime/v8/regexp.h"

static constexpr size_t STACK_WORD_COUNT = 16;
static constexpr size_t PATTERN_SIZE = 80;
static constexpr size_t REGEXP_DATA = 24;

// RegExp data has the code for one-byte subjects, and then that for two-byte subjects.
static bool owns_code(struct v8_heap *heap, const struct v8_object *data,
                      const struct v8_code *code)
{
    constexpr size_t CODE_WRAPPER = 24;
    v8_value expected =
        heap->layout->regexp.has_code_wrappers
            ? runtime_target_read_u64(heap->target, code->descriptor - 1 + CODE_WRAPPER)
            : code->descriptor;
    size_t offset = heap->layout->regexp.code;
    return v8_object_get_word(data, offset) == expected ||
           v8_object_get_word(data, offset + V8_WORD_SIZE) == expected;
}

void v8_regexp_resolve(struct v8_functions *functions, struct v8_code *code, struct bytes stack)
{
    struct v8_heap *heap = functions->heap;
    for (size_t i = 0; i < STACK_WORD_COUNT; i++) {
        struct v8_object data;
        char pattern[PATTERN_SIZE];
        if (v8_heap_read_object(heap, bytes_u64(&stack), &data) == V8_TYPE_REGEXP)
            v8_heap_read_child(heap, &data, REGEXP_DATA, &data);
        if ((data.type == V8_TYPE_ARRAY || data.type == V8_TYPE_REGEXP_DATA) &&
            owns_code(heap, &data, code) &&
            v8_heap_read_text(heap, v8_object_get_word(&data, heap->layout->regexp.source), pattern,
                              sizeof pattern)) {
            AUTO_FREE char *name = alloc_printf("RegExp /%s/", pattern);
            code->function = v8_functions_add_stub(functions, name);
            return;
        }
    }
}
