// The colours of a flame graph, on the screen and in files. All are light enough for black text.
#pragma once

#include "agg/query/call_tree/call_tree.h"
#include "ui/present/style.h"

enum { FLAME_MATCH_COLOR = 213 };

// The largest change from the baseline in either direction; NAN without a baseline.
double flame_largest_change(const struct call_tree *tree);

// Without a baseline, a function's colour follows its name, so that it is the same every time.
// With one, growth is red and shrinkage blue, the deeper the nearer to `largest_change`.
style_color flame_color(const struct call_tree *tree, call_index node, double largest_change);

uint32_t flame_color_rgb(style_color shade); // 0xRRGGBB
