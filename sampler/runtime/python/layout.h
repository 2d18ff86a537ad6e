// The byte offsets of the fields that are read from each version of CPython. They are the same on
// x86-64 and aarch64, except where noted. tests/workloads/python/check_layout.c compares them with
// the installed headers.
#pragma once

#include "base/types.h"

enum python_line_format : uint8_t {
    PYTHON_LINE_FORMAT_LNOTAB,    // Up to 3.9.
    PYTHON_LINE_FORMAT_RANGES,    // 3.10.
    PYTHON_LINE_FORMAT_LOCATIONS, // From 3.11.
};

// How the outermost frame of one call of _PyEval_EvalFrameDefault (an activation) is marked.
enum python_entry_kind : uint8_t {
    PYTHON_ENTRY_EVERY_FRAME, // An activation has one frame.
    PYTHON_ENTRY_FLAG,        // The byte at `frame.entry` is not 0.
    PYTHON_ENTRY_SHIM, // Its caller is a shim on the C stack, with PYTHON_SHIM_OWNER in that byte.
};

constexpr uint8_t PYTHON_SHIM_OWNER = 3;
constexpr uint64_t PYTHON_GIL_SIZE_MAX = 232;
constexpr size_t PYTHON_CODE_SIZE_MAX = 232; // Without the bytecode.

// An offset that may be absent is 0 in the versions without that field.
struct python_layout {
    uint8_t minor_version;
    bool is_free_threaded;
    enum python_line_format line_format;
    enum python_entry_kind entry_kind;
    uint8_t position_scale; // The bytes in a unit of f_lasti. 0 if the position is a pointer.
    struct {
        uint16_t thread_key, aarch64_thread_key; // Of the pthread key. Absent from 3.15.
        uint16_t gil, collecting;                // May be absent.
        uint16_t debug_gc, debug_collecting;     // In _Py_DebugOffsets, from 3.13.
    } runtime;
    struct {
        uint16_t gil_pointer, collecting; // Absent if `runtime` has them, or their offsets.
    } interpreter;
    struct {
        uint8_t interpreter;
        uint8_t frame, cframe; // A version has one of the two.
    } thread;
    struct {
        uint8_t frame, previous;
    } cframe;
    struct {
        uint8_t code, previous, position;
        uint8_t entry, globals; // A version has one of the two.
    } frame;
    struct {
        uint8_t name, filename, first_line, line_table;
        uint8_t bytecode; // A pointer to a bytes object up to 3.10, and then an inline array.
        uint8_t qualified_name, version, thread_local_bytecode; // May be absent.
    } code;
    struct {
        uint8_t ascii_size, compact_size;
        uint8_t kind_shift; // In `state`. The kind has 3 bits, and `compact` and `ascii` follow.
    } string;
    struct {
        uint8_t code, globals, closure, qualified_name;
    } function; // Only without `code.qualified_name`.
};

// These are relative to the end of the PyObject header.
constexpr int PYTHON_OBJECT_TYPE = -8;
constexpr int PYTHON_OBJECT_LENGTH = 0; // Of a variable-size object or a string.
constexpr int PYTHON_BYTES_DATA = 16;
constexpr int PYTHON_STRING_HASH = 8;
constexpr int PYTHON_STRING_STATE = 16;
constexpr int PYTHON_TYPE_NAME = 8;
constexpr int PYTHON_TYPE_FLAGS = 152;

// These are absolute, and only for the versions without `code.qualified_name`.
constexpr int PYTHON_CODE_FLAGS = 36;
constexpr int PYTHON_CODE_CONSTANTS = 56;
constexpr int PYTHON_TUPLE_ITEMS = 24;
constexpr int PYTHON_WRAPPED_OBJECT = 16; // Of a cell, a staticmethod or a classmethod.
constexpr int PYTHON_TYPE_DICT = 264;
constexpr int PYTHON_TYPE_DESCRIPTOR_GET = 272;
constexpr int PYTHON_TYPE_DICT_OFFSET = 288;
constexpr int PYTHON_DICT_USED = 16;
constexpr int PYTHON_DICT_KEYS = 32;
constexpr int PYTHON_DICT_VALUES = 40;

static inline uint8_t python_layout_get_header_size(const struct python_layout *layout)
{
    return layout->is_free_threaded ? 32 : 16;
}

// For CPython 3.`minor_version`. nullptr if that is not supported.
const struct python_layout *python_layout_find(unsigned minor_version, bool is_free_threaded);
