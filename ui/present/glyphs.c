#include "ui/present/glyphs.h"

#include "base/alloc.h"

#include <langinfo.h>
#include <math.h>

enum charset charset_of_locale(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? CHARSET_UTF8 : CHARSET_ASCII;
}

char glyph_in_ascii(const char *character)
{
    static const struct {
        char ascii;
        const char *glyphs;
    } stand_ins[] = {
        {'|', "│├┤▏"}, {'-', "─▃"}, {'`', "└"},   {'+', "┌┐┘┬┴┼╭╮╰╯▅"}, {'>', "→›▸"},
        {'<', "←‹"},   {'^', "↑▲"}, {'v', "↓▼▾"}, {'~', "…"},           {'_', "▁"},
        {'.', "▂·"},   {'=', "▄━"}, {'*', "▆•"},  {'#', "▇█"},
    };
    for (size_t i = 0; *character && i < countof(stand_ins); i++)
        if (strstr(stand_ins[i].glyphs, character))
            return stand_ins[i].ascii;
    return 0;
}

const char *glyph_of_level(double value, double top)
{
    enum { LEVEL_COUNT = 8 };
    static const char *const blocks[LEVEL_COUNT] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    if (!(value > 0 && top > 0))
        return " ";
    long level = lround(fmin(value / top, 1) * LEVEL_COUNT);
    return blocks[MAX(level, 1) - 1];
}
