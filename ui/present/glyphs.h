// Everything is drawn in UTF-8. Where the locale lacks it, each glyph gives way on output to one
// ASCII character, so that a layout is the same in both.
#pragma once

#include "base/types.h"

enum charset { CHARSET_ASCII, CHARSET_UTF8 };

enum charset charset_of_locale(void);

// The stand-in for a line, block, arrow or mark that we draw with; 0 for any other character.
char glyph_in_ascii(const char *character);

// A block as high as `value` is of `top`. Nothing at all is a space, and so is NAN.
const char *glyph_of_level(double value, double top);
