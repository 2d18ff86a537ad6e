// What is captured of PHP's chain of zend_execute_data.
#pragma once

#include "sampler/capture/capture.h"
#include "sampler/runtime/php/function.h"
#include "sampler/runtime/php/layout.h"

enum php_frame_kind : uint8_t {
    PHP_FRAME_INVALID,
    PHP_FRAME_USER,
    PHP_FRAME_INTERNAL,
    PHP_FRAME_PLACEHOLDER, // Has no function, as in `yield from`.
    PHP_FRAME_FIBER_START, // Its callers are on another native stack.
};

struct php_frame {
    enum php_frame_kind kind;
    bool starts_activation; // It is the outermost frame of one call of execute_ex.
    uint32_t line;          // Of its saved opline. 0 if unknown.
    struct php_function function;
};

// The innermost frame's saved opline can be out of date, because the current one is in a register.
struct php_leaf {
    struct php_oplines oplines;
    run_address saved_opline;
};

void php_capture_describe(const struct php_layout *layout, run_address executor_globals,
                          struct capture_descriptor *descriptor);
struct capture php_capture_parse(struct bytes bytes);
struct php_frame php_capture_get_frame(const struct capture *capture, size_t index);
struct php_leaf php_capture_get_leaf(const struct capture *capture);
