// The function that a frame is in, and its name.
#pragma once

#include "agg/frame.h"
#include "symbols/language.h"
#include "symbols/lookup.h"

struct function {
    identity id;      // Of the object's name and the function's together.
    identity name_id; // KEY_SYMBOL's value: of the name alone, except in a runtime's source file.
    identity dso_id;
    const char *name;      // Clean text, and never nullptr: "[libz.so.1+0x3a40]", "[truncated]".
    const char *base_name; // As in struct lookup_symbol, so usually nullptr.
    const char *dso;
    struct object *object; // One that holds it. nullptr for markers and unmapped addresses.
    file_offset start;
    uint64_t size;
    enum language language;
    bool has_source_file; // A runtime's function, whose `dso` is that file.
    bool in_kernel;
    bool is_named;
    bool is_inlined;
    bool is_marker;       // [truncated] or [pruned].
    bool ignores_callers; // It matches scope.ignore_callees.
    bool matches_parent;  // It matches scope.parent.
};

// As object_find_symbol, also for markers and unmapped addresses.
enum lookup_state frame_find_symbol(struct frame frame, struct lookup_symbol *symbol,
                                    struct arena *strings);

bool frame_is_in_kernel(struct frame frame);
const char *frame_get_object_name(struct frame frame); // Raw bytes.

// The name of code without one: "[libz.so.1+0x3a40]", with the address that nm and objdump would
// show. Raw bytes, to free.
char *frame_format_unnamed(struct frame frame, const struct lookup_symbol *symbol);

// A data address as "variable+0x8" in `*name`: raw bytes, to free.
enum lookup_state frame_format_variable(struct frame address, char **name);
