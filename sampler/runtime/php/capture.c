#include "sampler/runtime/php/capture.h"

enum php_thread_value : uint8_t {
    THREAD_GLOBALS,
    THREAD_FRAME,
    THREAD_SAVED_OPLINE,
    THREAD_FUNCTION,
    THREAD_OPLINE_COUNT,
    THREAD_OPLINES,
    THREAD_VALUE_COUNT,
};

// Loads from one structure are adjacent.
enum php_frame_value : uint8_t {
    VALUE_FRAME,
    VALUE_OPLINE,
    VALUE_FUNCTION,
    VALUE_SCOPE,
    VALUE_HEADER,
    VALUE_NAME,
    VALUE_FILE,
    VALUE_LINE_RANGE,
    VALUE_CALL_INFO,
    VALUE_LINE,
    VALUE_NAME_HASH,
    VALUE_FILE_HASH,
    VALUE_CLASS_NAME,
    VALUE_CLASS_NAME_HASH,
    VALUE_COUNT,
};

static constexpr unsigned OMITTED_COUNT = VALUE_FUNCTION; // The values before it are only bases.

#define LOAD(base, field_offset) {.base_index = (base), .offset = (field_offset)}

void php_capture_describe(const struct php_layout *layout, run_address executor_globals,
                          struct capture_descriptor *descriptor)
{
    *descriptor = (struct capture_descriptor){
        .root = executor_globals,
        .root_kind = CAPTURE_ROOT_ADDRESS,
        .thread_value_count = THREAD_VALUE_COUNT,
        .frame_value_count = VALUE_COUNT,
        .omitted_frame_values = (1 << OMITTED_COUNT) - 1,
        .first_frame_index = THREAD_FRAME,
        .link_offset = PHP_FRAME_CALLER,
        .thread_loads =
            {
                [THREAD_FRAME] = LOAD(THREAD_GLOBALS, layout->current_frame),
                [THREAD_SAVED_OPLINE] = LOAD(THREAD_FRAME, PHP_FRAME_OPLINE),
                [THREAD_FUNCTION] = LOAD(THREAD_FRAME, PHP_FRAME_FUNCTION),
                [THREAD_OPLINE_COUNT] = LOAD(THREAD_FUNCTION, layout->opline_count),
                [THREAD_OPLINES] = LOAD(THREAD_FUNCTION, layout->oplines),
            },
        .frame_loads =
            {
                [VALUE_OPLINE] = LOAD(VALUE_FRAME, PHP_FRAME_OPLINE),
                [VALUE_FUNCTION] = LOAD(VALUE_FRAME, PHP_FRAME_FUNCTION),
                [VALUE_SCOPE] = LOAD(VALUE_FUNCTION, PHP_FUNCTION_SCOPE),
                [VALUE_HEADER] = LOAD(VALUE_FUNCTION, 0),
                [VALUE_NAME] = LOAD(VALUE_FUNCTION, PHP_FUNCTION_NAME),
                [VALUE_FILE] = LOAD(VALUE_FUNCTION, layout->file),
                [VALUE_LINE_RANGE] = LOAD(VALUE_FUNCTION, layout->file + 8),
                [VALUE_CALL_INFO] = LOAD(VALUE_FRAME, PHP_FRAME_CALL_INFO),
                [VALUE_LINE] = LOAD(VALUE_OPLINE, PHP_OPLINE_LINE),
                [VALUE_NAME_HASH] = LOAD(VALUE_NAME, PHP_STRING_HASH),
                [VALUE_FILE_HASH] = LOAD(VALUE_FILE, PHP_STRING_HASH),
                [VALUE_CLASS_NAME] = LOAD(VALUE_SCOPE, PHP_CLASS_NAME),
                [VALUE_CLASS_NAME_HASH] = LOAD(VALUE_CLASS_NAME, PHP_STRING_HASH),
            },
    };
}

struct capture php_capture_parse(struct bytes bytes)
{
    return capture_parse(bytes, VALUE_COUNT - OMITTED_COUNT);
}

struct php_frame php_capture_get_frame(const struct capture *capture, size_t index)
{
    enum { ZEND_INTERNAL_FUNCTION = 1, ZEND_USER_FUNCTION = 2, ZEND_EVAL_CODE = 4 };
    constexpr uint32_t ZEND_CALL_TOP = 1 << 17;
    uint64_t values[VALUE_COUNT];
    memcpy(values + OMITTED_COUNT, capture_get_frame(capture, index),
           (VALUE_COUNT - OMITTED_COUNT) * sizeof *values);
    struct php_frame frame = {};
    struct php_function *function = &frame.function;
    // An included file has the scope of its includer.
    if (values[VALUE_NAME]) {
        function->name = (struct php_string){values[VALUE_NAME], values[VALUE_NAME_HASH]};
        function->class_name =
            (struct php_string){values[VALUE_CLASS_NAME], values[VALUE_CLASS_NAME_HASH]};
    }
    uint8_t type = (uint8_t)values[VALUE_HEADER];
    if (!values[VALUE_FUNCTION]) {
        frame.kind = PHP_FRAME_PLACEHOLDER;
    } else if (type == ZEND_INTERNAL_FUNCTION) {
        frame.kind = values[VALUE_NAME] ? PHP_FRAME_INTERNAL : PHP_FRAME_FIBER_START;
    } else if ((type == ZEND_USER_FUNCTION || type == ZEND_EVAL_CODE) && values[VALUE_FILE]) {
        frame.kind = PHP_FRAME_USER;
        frame.starts_activation = values[VALUE_CALL_INFO] & ZEND_CALL_TOP;
        function->file = (struct php_string){values[VALUE_FILE], values[VALUE_FILE_HASH]};
        function->first_line = (uint32_t)values[VALUE_LINE_RANGE];
        function->last_line = values[VALUE_LINE_RANGE] >> 32;
        uint32_t line = (uint32_t)values[VALUE_LINE];
        frame.line = php_function_has_line(function, line) ? line : 0;
    }
    return frame;
}

struct php_leaf php_capture_get_leaf(const struct capture *capture)
{
    const uint64_t *values = capture->thread_values;
    return (struct php_leaf){{values[THREAD_OPLINES], (uint32_t)values[THREAD_OPLINE_COUNT]},
                             values[THREAD_SAVED_OPLINE]};
}
