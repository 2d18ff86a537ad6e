// What is captured of a thread at the instant of a sample.
#pragma once

#include "sampler/capture/descriptor.h"
#include "sampler/runtime/python/layout.h"
#include "sampler/runtime/target.h"

// The indexes of the values. One is 0 in the versions that lack it.
enum python_thread_value : uint8_t {
    PYTHON_THREAD_STATE,
    PYTHON_THREAD_INTERPRETER,
    PYTHON_THREAD_COLLECTING,
    PYTHON_THREAD_GIL,
    PYTHON_THREAD_CFRAME,
    PYTHON_THREAD_FRAME,
    PYTHON_THREAD_VALUE_COUNT,
};

enum python_frame_value : uint8_t {
    PYTHON_FRAME_ADDRESS,
    PYTHON_FRAME_CODE, // May have PYTHON_CODE_TAG_BITS.
    PYTHON_FRAME_POSITION,
    PYTHON_FRAME_ENTRY_OR_GLOBALS,
    PYTHON_FRAME_VERSION, // This and the rest make the python_fingerprint.
    PYTHON_FRAME_FILENAME,
    PYTHON_FRAME_NAME,
    PYTHON_FRAME_NAME_HASH,
};

constexpr uint8_t PYTHON_CODE_TAG_BITS = 3;

static inline uint8_t python_descriptor_get_frame_value_count(const struct python_layout *layout)
{
    return 1 + (layout->code.version ? PYTHON_FRAME_VERSION : PYTHON_FRAME_NAME_HASH);
}

// As runtime_ops.describe_capture.
[[nodiscard]] bool python_descriptor_init(struct capture_descriptor *descriptor,
                                          struct runtime_target *target,
                                          const struct python_layout *layout);
