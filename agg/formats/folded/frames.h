// Converts the names of a folded stack to frames.
#pragma once

#include "agg/formats/import/import.h"
#include "base/text_span.h"

// Set the first two members, and leave the rest zero.
struct folded_frames {
    struct import *import;
    enum language default_language; // For a stack none of whose source files implies one.

    struct identity_table name_ids;
    struct frame *frames; // By id in name_ids.

    // Of the current stack, leaf first. All are stb_ds arrays.
    struct text_span *names;
    identity *name_hashes;
    struct frame *stack;
};

void folded_frames_deinit(struct folded_frames *parser);

// Fills `parser->stack`, with at most STACK_DEPTH_MAX + 1 frames.
void folded_frames_parse(struct folded_frames *parser, struct text_span names);
