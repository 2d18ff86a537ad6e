// Folded stacks have no header, so their conventions are detected from the first block of lines.
#pragma once

#include "agg/formats/import/lines.h"

struct folded_dialect {
    bool has_commands;      // The first name of a stack is a command, not a function.
    bool has_counts;        // Weights are sample counts as well as periods.
    enum language language; // Of the first runtime frame, or LANGUAGE_NATIVE.
};

// Advances `lines` past a title, if there is one, and examines the rest of the block.
[[nodiscard]] bool folded_detect_dialect(struct import_lines *lines,
                                         struct folded_dialect *dialect);
