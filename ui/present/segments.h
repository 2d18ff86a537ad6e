// A line of short facts. Those of the lowest priority are dropped when it is too wide.
#pragma once

#include "ui/present/line.h"

enum { SEGMENT_RANK_ALWAYS = 100 }; // Goes to a further line rather than give way.

struct segment_entry {
    struct line_buffer line;
    int rank;
};

// The zero value is empty.
struct segments {
    struct segment_entry *all; // stb_ds array.
};

// Returns the new segment's line, to fill before the next call.
struct line_buffer *segments_add(struct segments *segments, int rank);

void segments_add_hint(struct segments *segments, int rank, const char *key, const char *hint);

// Adds one line or more to `lines`, and empties `segments`.
void segments_flow(struct segments *segments, int width, struct line_buffer **lines);
