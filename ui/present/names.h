// Fits the names of functions into few cells.
#pragma once

#include "agg/query/aggregate/profile.h"
#include "ui/present/line.h"

// Adds at most `width` cells. A name that is too long loses, as far as needed, its template
// arguments, its parameters, its outer scopes and then its end.
void line_add_name(struct line_buffer *line, struct style style, const char *name, int width);

#define INLINED_MARK " (inlined)"

// The same for a function, styled by its kind, and marked if it is inlined.
void line_add_function(struct line_buffer *line, const struct function *function, int width);
