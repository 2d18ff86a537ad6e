// How soon after a sample the memory of language runtimes must be read.
#pragma once

#include "base/types.h"

enum runtime_activity : uint8_t {
    RUNTIME_ACTIVITY_NONE,
    RUNTIME_ACTIVITY_KNOWN_CODE, // A runtime was sampled, and all its frames were cached.
    RUNTIME_ACTIVITY_NEW_CODE,   // A runtime was mapped, or a frame had to be read.
};
