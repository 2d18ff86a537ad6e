// Decodes the frame translations of V8 13.6, which describe the interpreter frames that replace an
// optimized frame at a deoptimization point.
#pragma once

#include "base/bytes.h"

struct v8_translated_frame {
    int32_t bytecode_offset;
    uint32_t function_index; // In the literals.
    uint32_t bytecode_index; // In the protected literals.
};

constexpr size_t V8_TRANSLATED_FRAME_COUNT_MAX = 32;

// Writes the interpreter frames of the translation at `index`, outermost first. Returns their
// count, or 0 if the translation is malformed.
size_t
v8_translation_decode(struct bytes translations, uint32_t index,
                      struct v8_translated_frame frames[static V8_TRANSLATED_FRAME_COUNT_MAX]);
