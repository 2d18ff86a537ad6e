// A terminal description of our own, for an unknown TERM and for a root without a terminfo
// database. It asks only for what every xterm-like terminal does.
#pragma once

#include "base/types.h"

#define TERMINFO_NAME "stacktop"

// The value for $TERMINFO that holds it, to free.
char *terminfo_built_in(bool has_256_colors);
