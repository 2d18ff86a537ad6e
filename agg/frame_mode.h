// Which frames of a stack a view shows. A stack holds the frames of all modes.
#pragma once

#include "agg/snapshot.h"
#include "base/id_table.h"

enum frame_mode : uint8_t {
    FRAME_MODE_MIXED,  // Runtime frames, in place of the code that runs them.
    FRAME_MODE_ALL,    // The interpreter's own frames too.
    FRAME_MODE_NATIVE, // No runtime frames.
    FRAME_MODE_COUNT,
};

static inline const char *frame_mode_get_name(enum frame_mode mode)
{
    static const char *const names[FRAME_MODE_COUNT] = {"mixed", "all", "native"};
    return names[mode];
}

static inline bool frame_mode_shows(enum frame_mode mode, enum frame_kind kind)
{
    return kind == FRAME_KIND_RUNTIME       ? mode != FRAME_MODE_NATIVE
           : kind == FRAME_KIND_INTERPRETER ? mode != FRAME_MODE_MIXED
           : kind == FRAME_KIND_REPLACED    ? mode == FRAME_MODE_NATIVE
                                            : true;
}

// The innermost frame of `stack` that `mode` shows. If there is none, the leaf is shown anyway.
static inline frame_id frame_mode_find_leaf(enum frame_mode mode, const struct snapshot *snapshot,
                                            stack_id stack)
{
    for (stack_id node = stack; node != ID_NONE; node = snapshot->stacks[node].callers)
        if (frame_mode_shows(mode, snapshot->frames[snapshot->stacks[node].frame].kind))
            return snapshot->stacks[node].frame;
    return snapshot->stacks[stack].frame;
}
