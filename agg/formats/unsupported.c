#include "agg/formats/unsupported.h"

#include "base/line_reader.h"

#include <fnmatch.h>

// A bpftrace program may print a banner before its maps.
static constexpr size_t EXAMINED_LINES_MAX = 16;
static constexpr size_t EXAMINED_LINE_LENGTH = 128;

// The input's name goes between the two parts of the command.
struct unsupported_format {
    const char *name, *command_start, *command_end;
};

static const struct unsupported_format JFR = {
    "a Java Flight Recorder (JFR) recording; convert it with async-profiler's converter",
    "jfrconv -o collapsed", "out.folded"};
static const struct unsupported_format LEGACY_PPROF = {
    "a profile in a legacy pprof format; convert it, with the path of the profiled PROGRAM",
    "go tool pprof -proto PROGRAM", "> out.pb.gz"};
static const struct unsupported_format BPFTRACE = {
    "the output of a bpftrace map; convert its stacks",
    "awk '/^@/ {s = \"\"} /^[ \\t]/ {sub(/^[ \\t]+/, \"\"); sub(/\\+[0-9]+$/, \"\"); "
    "s = $0 (s ? \";\" : \"\") s} /]: [0-9]+$/ {print s, $NF}'",
    "> out.folded"};

#define MAGIC(literal) literal, sizeof(literal) - 1

static const struct {
    const char *bytes;
    size_t size;
    const struct unsupported_format *format;
} MAGIC_NUMBERS[] = {
    {MAGIC("FLR\0"), &JFR},
    // gperftools' CPU profiles start with the words 0 and 3, of 32 or 64 bits.
    {MAGIC("\0\0\0\0\3\0\0\0"), &LEGACY_PPROF},
    {MAGIC("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0"), &LEGACY_PPROF},
};

// Patterns for fnmatch.
static const struct {
    const char *pattern;
    const struct unsupported_format *format;
} LINE_PATTERNS[] = {
    {"heap profile: *@*", &LEGACY_PPROF},
    {"* profile: total [0-9]*", &LEGACY_PPROF},
    {"--- @(contention|mutex|threadz|heapz)*", &LEGACY_PPROF},
    {"[@]*([A-Za-z0-9_])\\[*", &BPFTRACE},
};

static const struct unsupported_format *find_format(struct bytes prefix)
{
    for (size_t i = 0; i < countof(MAGIC_NUMBERS); i++)
        if (prefix.size >= MAGIC_NUMBERS[i].size &&
            memcmp(prefix.data, MAGIC_NUMBERS[i].bytes, MAGIC_NUMBERS[i].size) == 0)
            return MAGIC_NUMBERS[i].format;
    // Text has no NUL, a pprof file has one, and a line with a semicolon is a folded stack.
    if (prefix.size && memchr(prefix.data, 0, prefix.size))
        return nullptr;
    struct line_reader lines = line_reader_open(prefix);
    struct text_span line;
    for (size_t count = 0; count < EXAMINED_LINES_MAX && line_reader_next(&lines, &line) &&
                           !text_span_contains(line, ";");
         count++) {
        AUTO_FREE char *text = alloc_substring(line.text, MIN(line.length, EXAMINED_LINE_LENGTH));
        for (size_t i = 0; i < countof(LINE_PATTERNS); i++)
            if (fnmatch(LINE_PATTERNS[i].pattern, text, FNM_EXTMATCH) == 0)
                return LINE_PATTERNS[i].format;
    }
    return nullptr;
}

// Whether a shell reads `name` as itself, and it leaves room for the rest of the message.
static bool is_plain_argument(const char *name)
{
    size_t length = 0;
    while (isalnum((uint8_t)name[length]) || (name[length] && strchr("._/-", name[length])))
        length++;
    return !name[length] && *name != '-' && length <= 100;
}

bool unsupported_check_prefix(const struct import *import, struct bytes prefix)
{
    const struct unsupported_format *format = find_format(prefix);
    const char *name = import->input->name;
    return !format || error_fail(import->error, "%.200s is %s: %s %s %s", name, format->name,
                                 format->command_start, is_plain_argument(name) ? name : "FILE",
                                 format->command_end);
}
