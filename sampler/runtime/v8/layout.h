// The object layouts of the supported V8 releases, on x86-64 without pointer compression. Offsets
// are in bytes from the start of an object.
#pragma once

#include "base/types.h"

enum v8_position_encoding : uint8_t {
    V8_POSITION_SIGN_FLAG, // The sign of a code offset's delta is a flag.
    V8_POSITION_BIT_FLAGS, // Its two low bits are flags.
};

struct v8_layout {
    uint8_t major, minor;
    enum v8_position_encoding position_encoding;
    struct {
        uint8_t header_size; // Of the object that holds the instructions.
        // The offsets in a Code object. `stream` is 0 if the instructions are in that object.
        uint8_t stream, data, positions, flags, size;
        uint8_t regexp_kind, baseline_kind; // Maglev and TurboFan follow `baseline_kind`.
    } code;
    struct {
        uint8_t literals, function, inlinings, exit_start;
    } deoptimization_index;
    struct {
        uint8_t positions, data;
    } bytecode;
    uint8_t closure_function; // JSFunction's SharedFunctionInfo.
    struct {
        uint8_t scope, script, flags;
    } function;
    struct {
        uint8_t start_position; // 0 if it follows the optional fields.
        uint8_t optional_fields;
    } scope;
    uint8_t script_source_url;
    bool needs_maglev_translations; // See maglev.h.
    struct {
        uint8_t source, code; // In a RegExp's data.
        bool has_code_wrappers;
    } regexp;
    struct {
        uint8_t description_size; // 0 if no exported function leads to the builtins' tables.
        bool is_indirect;         // The variables for their code and data are pointers.
        bool has_anonymous_copy;  // An isolate copies them, where later releases map the file.
    } builtins;
};

// nullptr for an unsupported release.
const struct v8_layout *v8_layout_find(uint32_t major, uint32_t minor);
