#include "ui/tui/terminfo.h"

#include "base/alloc.h"

// ncurses's list of string capabilities, in the order of the compiled format: see term(5).
extern const char *const strnames[];

enum { MAGIC = 0432, ABSENT = -1 };

// The indexes of the other capabilities, which the format fixes.
enum { AM = 1, XENL = 4, MSGR = 14, BOOLEAN_COUNT };
enum { COLORS = 13, PAIRS, NUMBER_COUNT };
static_assert((sizeof TERMINFO_NAME + BOOLEAN_COUNT) % 2 == 0, "numbers start at an even offset");

// clang-format off
static const char *const strings[][2] = {
    {"cr", "\r"}, {"clear", "\033[H\033[2J"}, {"el", "\033[K"}, {"ed", "\033[J"},
    {"cup", "\033[%i%p1%d;%p2%dH"}, {"home", "\033[H"}, {"ind", "\n"},
    {"civis", "\033[?25l"}, {"cnorm", "\033[?25h"},
    {"smcup", "\033[?1049h"}, {"rmcup", "\033[?1049l"}, {"smam", "\033[?7h"}, {"rmam", "\033[?7l"},
    {"sgr0", "\033[m"}, {"bold", "\033[1m"}, {"dim", "\033[2m"}, {"rev", "\033[7m"},
    {"smul", "\033[4m"}, {"rmul", "\033[24m"}, {"op", "\033[39;49m"},
    {"setaf", "\033[%?%p1%{8}%<%t3%p1%d%e38;5;%p1%d%;m"},
    {"setab", "\033[%?%p1%{8}%<%t4%p1%d%e48;5;%p1%d%;m"},
    {"kpp", "\033[5~"}, {"knp", "\033[6~"}, {"kcbt", "\033[Z"}, {"kmous", "\033[M"},
};
// clang-format on

static void append_short(char **hex, int value)
{
    alloc_append(hex, "%02x%02x", (uint8_t)value, (uint8_t)((unsigned)value >> 8));
}

// Returns the offset of the capability's text in `table`, or ABSENT.
static int append_string(char **table, const char *name)
{
    int offset = (int)strlen(*table) / 2;
    for (size_t i = 0; i < countof(strings); i++) {
        if (strcmp(strings[i][0], name) != 0)
            continue;
        for (size_t byte = 0; byte <= strlen(strings[i][1]); byte++)
            alloc_append(table, "%02x", strings[i][1][byte]);
        return offset;
    }
    return ABSENT;
}

char *terminfo_built_in(bool has_256_colors)
{
    AUTO_FREE char *table = alloc_string("");
    AUTO_FREE char *offsets = alloc_string("");
    int count = 0, colors = has_256_colors ? 256 : 8;
    for (; strnames[count]; count++)
        append_short(&offsets, append_string(&table, strnames[count]));

    char *hex = alloc_string("hex:");
    const int header[] = {MAGIC, sizeof TERMINFO_NAME,  BOOLEAN_COUNT, NUMBER_COUNT,
                          count, (int)strlen(table) / 2};
    for (size_t i = 0; i < countof(header); i++)
        append_short(&hex, header[i]);
    for (size_t i = 0; i < sizeof TERMINFO_NAME; i++)
        alloc_append(&hex, "%02x", TERMINFO_NAME[i]);
    for (int i = 0; i < BOOLEAN_COUNT; i++)
        alloc_append(&hex, "%02x", i == AM || i == XENL || i == MSGR);
    for (int i = 0; i < NUMBER_COUNT; i++)
        append_short(&hex, i == COLORS  ? colors
                           : i == PAIRS ? MIN(colors * colors, INT16_MAX)
                                        : ABSENT);
    alloc_append(&hex, "%s%s", offsets, table);
    return hex;
}
