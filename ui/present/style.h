// How text looks. Meaning never rests on colour alone: a terminal may have none.
#pragma once

#include "base/types.h"

// One of xterm's colours from 16 to 255, or 0 for the terminal's own. A terminal with eight colours
// gets the nearest. The named ones read on both dark and light backgrounds.
typedef uint8_t style_color;
enum {
    STYLE_COLOR_BLACK = 16,
    STYLE_COLOR_BLUE = 32,
    STYLE_COLOR_GREEN = 34,
    STYLE_COLOR_PURPLE = 134,
    STYLE_COLOR_ORANGE = 172,
    STYLE_COLOR_RED = 197,
};

struct style {
    style_color foreground, background;
    bool bold : 1, faint : 1, reverse : 1, underline : 1;
};

#define STYLE_PLAIN ((struct style){0})
#define STYLE_STRONG ((struct style){.bold = true})
#define STYLE_FAINT ((struct style){.faint = true})
#define STYLE_ACCENT ((struct style){.foreground = STYLE_COLOR_BLUE})
#define STYLE_KEY ((struct style){.foreground = STYLE_COLOR_BLUE, .bold = true})
#define STYLE_KERNEL ((struct style){.foreground = STYLE_COLOR_PURPLE})
#define STYLE_WARNING ((struct style){.foreground = STYLE_COLOR_ORANGE, .bold = true})
#define STYLE_SELECTED ((struct style){.reverse = true})

static inline bool style_equal(struct style a, struct style b)
{
    return a.foreground == b.foreground && a.background == b.background && a.bold == b.bold &&
           a.faint == b.faint && a.reverse == b.reverse && a.underline == b.underline;
}

static inline struct style style_of_percent(double percent)
{
    if (percent >= 5)
        return (struct style){.foreground = STYLE_COLOR_RED};
    if (percent >= 0.5)
        return (struct style){.foreground = STYLE_COLOR_GREEN};
    return percent > 0 ? STYLE_PLAIN : STYLE_FAINT;
}
