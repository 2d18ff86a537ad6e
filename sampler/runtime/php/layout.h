// The offsets in PHP's structures, and the detection of its version.
#pragma once

#include "sampler/runtime/target.h"

// The same in all supported versions.
enum : uint8_t {
    PHP_FRAME_OPLINE = 0, // zend_execute_data.
    PHP_FRAME_FUNCTION = 24,
    PHP_FRAME_CALL_INFO = 40,
    PHP_FRAME_CALLER = 48,
    PHP_FUNCTION_NAME = 8, // zend_function.
    PHP_FUNCTION_SCOPE = 16,
    PHP_CLASS_NAME = 8,   // zend_class_entry.
    PHP_STRING_HASH = 8,  // zend_string.
    PHP_OPLINE_LINE = 24, // zend_op.
    PHP_OPLINE_SIZE = 32,
};

struct php_layout {
    uint32_t module_api;    // ZEND_MODULE_API_NO, which identifies a minor version.
    uint16_t current_frame; // In executor_globals.
    // In zend_op_array. The numbers of the first and last lines follow `file`.
    uint8_t opline_count, oplines, file;
};

enum php_detection : uint8_t { PHP_NOT_STARTED, PHP_SUPPORTED, PHP_UNSUPPORTED };

// `registry` is the address of module_registry. Sets `layout` if the build is supported, and posts
// a notice if it is not.
enum php_detection php_layout_detect(struct runtime_target *target, run_address registry,
                                     const struct php_layout **layout);
