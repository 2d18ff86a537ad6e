// What is known of one piece of V8's machine code or bytecode.
#pragma once

#include "sampler/runtime/v8/functions.h"
#include "sampler/runtime/v8/positions.h"

enum v8_code_kind : uint8_t {
    V8_CODE_BYTECODE,
    V8_CODE_BASELINE,  // Sparkplug.
    V8_CODE_OPTIMIZED, // Maglev or TurboFan.
    V8_CODE_REGEXP,
    V8_CODE_STUB,
};

struct v8_code {
    run_address start; // Of the instructions, or of the whole object for bytecode.
    uint32_t size;
    enum v8_code_kind kind;
    bool is_maglev;
    bool is_evaluated;     // Its function is from eval or `new Function`.
    uint16_t prologue_end; // See v8_frame_rule_find_prologue_end.
    identity fingerprint;  // Of the object's first bytes.
    v8_value descriptor;   // The Code or the BytecodeArray.
    nanos load_time;       // Of the sample for which it was found.
    nanos check_time;      // Of the sample for which the fingerprint was last compared.
    v8_value closure;      // In the frame of that sample.
    v8_value own_closure;  // In the latest frame that was verified to be this code's.

    // These are set by v8_code_resolve.
    identity function;
    struct v8_position_table positions;
    struct v8_inlining {
        identity function;
        struct v8_position call_position;
    } *inlinings; // An stb_ds array, by inlining id less one.
};
