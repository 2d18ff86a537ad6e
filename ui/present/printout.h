// A table as text, with nothing cut.
#pragma once

#include "ui/present/glyphs.h"
#include "ui/present/view.h"

#include <stdio.h>

struct printout_row {
    size_t index; // In the table.
    bool with_chains;
};

// The heading, and then `rows`, an stb_ds array.
void printout_write(FILE *stream, const struct table *table, const struct view *view,
                    const struct printout_row *rows, enum charset charset);
