// One frame of a call stack, before symbolization.
#pragma once

#include "base/types.h"

struct object;

// 64 bits wide so that struct frame, which is hashed and compared as bytes, has no padding.
enum frame_kind : uint64_t {
    FRAME_KIND_NATIVE,   // `offset` is in `object`, or is a run-time address if that is nullptr.
    FRAME_KIND_IMPORTED, // A function known only by name. `offset` is its symbol's key in `object`.
    FRAME_KIND_TRUNCATED, // Marker: the outermost frame of a stack that did not reach its root.
    FRAME_KIND_PRUNED,    // Marker, only in files: frames that were dropped to save memory.
    // The values of these are part of the saved format. See also enum frame_mode.
    FRAME_KIND_RUNTIME = 4, // `object` is a source file, and the low half of `offset` is a line.
    FRAME_KIND_INTERPRETER = 5, // A native frame in the interpreter that runs runtime frames.
    FRAME_KIND_REPLACED = 6,    // A native frame in the code that a runtime generated for them.
};

// A caller's offset is its return address minus one, so that all frames are symbolized alike.
// A marker has no object and no offset.
struct frame {
    struct object *object;
    file_offset offset;
    enum frame_kind kind;
};

static_assert(sizeof(struct frame) == 3 * sizeof(uint64_t), "struct frame must have no padding");

#define FRAME_TRUNCATED ((struct frame){.kind = FRAME_KIND_TRUNCATED})
#define FRAME_PRUNED ((struct frame){.kind = FRAME_KIND_PRUNED})

// The names of the markers on the screen and in files.
#define FRAME_TRUNCATED_NAME "[truncated]"
#define FRAME_PRUNED_NAME "[pruned]"

constexpr int STACK_DEPTH_MAX = 8192;

static inline bool frame_is_marker(struct frame frame)
{
    return frame.kind == FRAME_KIND_TRUNCATED || frame.kind == FRAME_KIND_PRUNED;
}
