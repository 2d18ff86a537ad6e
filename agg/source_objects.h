// Turns a runtime's symbols into frames. Each source file is an object, in which an offset is a
// function and a line. So queries need no knowledge of runtimes, recompiled code keeps its frames,
// and processes that run the same files share their stacks.
#pragma once

#include "agg/frame.h"
#include "base/id_table.h"
#include "symbols/objects.h"

// Set `objects`, and leave the rest zero.
struct source_objects {
    struct objects *objects;
    struct identity_table file_ids;
    struct object **files; // An stb_ds array of references, by file id.
    struct identity_table function_ids, frame_ids;
    size_t name_bytes;
};

void source_objects_clear(struct source_objects *sources); // Releases every object.
size_t source_objects_get_size(const struct source_objects *sources);

// The frame's object is borrowed until source_objects_clear. `owner` is nullptr for a profile
// read from a file. A `function` of nullptr gives the language's unknown frame, and a `file` that
// is nullptr or empty gives the language's own object. `line` is 0 if unknown.
struct frame source_objects_get_frame(struct source_objects *sources, enum language language,
                                      const struct objects_owner *owner, const char *function,
                                      const char *file, uint32_t line);
