#include "ui/options/values.h"

#include "base/clock.h"
#include "base/procfs/system.h"
#include "base/text.h"
#include "ui/options/table.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#define TIME_MAX (366 * 24 * 3600 * SECOND)
#define MEMORY_MAX (MIB << 30)
#define RING_MAX (1024 * MIB)

enum { WIDTH_MAX = 1000, STACK_BYTES_MAX = 65528 };

struct unit_suffix {
    const char *suffix; // nullptr ends a list.
    double factor;
};

bool option_reject_value(struct option_value value, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *expected = alloc_vprintf(format, arguments);
    va_end(arguments);
    return error_usage(value.error, "%s takes %s, not '%s'", option_get_name(value.option).text,
                       expected, value.text);
}

// strtoull alone would take signs and spaces.
static bool read_count(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *count)
{
    if (!*text || text[strspn(text, "0123456789")])
        return false;
    errno = 0;
    *count = strtoull(text, nullptr, 10);
    return !errno && *count >= minimum && *count <= maximum;
}

// A finite decimal number without a sign, or NAN. Sets `rest` to what follows it.
static double read_number(const char *text, const char **rest)
{
    char *end;
    double number = strtod(text, &end);
    *rest = end;
    bool is_plain =
        strspn(text, "0123456789.") && strspn(text, "0123456789.eE+-") >= (size_t)(end - text);
    return is_plain && end != text && isfinite(number) ? number : NAN;
}

static double read_quantity(const char *text, const struct unit_suffix *units)
{
    const char *suffix;
    double number = read_number(text, &suffix);
    for (; units->suffix; units++)
        if (strcasecmp(suffix, units->suffix) == 0)
            return number * units->factor;
    return NAN;
}

static double read_bytes(const char *text)
{
    static const struct unit_suffix units[] = {
        {"", 1},         {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},  {"KiB", 0x1p10},
        {"M", 0x1p20},   {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},   {"GB", 0x1p30},
        {"GiB", 0x1p30}, {"T", 0x1p40},  {"TB", 0x1p40},  {"TiB", 0x1p40}, {0},
    };
    return read_quantity(text, units);
}

bool option_parse_count(struct option_value value, uint64_t minimum, uint64_t maximum,
                        uint64_t *count)
{
    return read_count(value.text, minimum, maximum, count) ||
           option_reject_value(value, "a whole number from %" PRIu64 " to %" PRIu64, minimum,
                               maximum);
}

bool option_parse_percent(struct option_value value, double *percent)
{
    static const struct unit_suffix units[] = {{"", 1}, {"%", 1}, {0}};
    *percent = read_quantity(value.text, units);
    return *percent <= 100 || option_reject_value(value, "a number from 0 to 100");
}

bool option_parse_duration(struct option_value value, nanos minimum, nanos *time)
{
    static const struct unit_suffix units[] = {
        {"", 1e9}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"h", 3600e9}, {0},
    };
    double length = round(read_quantity(value.text, units));
    if (!(length >= (double)minimum && length <= (double)TIME_MAX))
        return option_reject_value(value,
                                   "seconds, from %g up to a year (or a time such as 500ms or 5m)",
                                   clock_seconds(minimum));
    *time = (nanos)length;
    return true;
}

bool option_parse_size(struct option_value value, size_t minimum, size_t *bytes)
{
    double size = read_bytes(value.text);
    if (!(size >= (double)minimum && size <= (double)MEMORY_MAX))
        return option_reject_value(value, "a size of at least %zuM, such as 256M or 2G",
                                   minimum / MIB);
    *bytes = (size_t)size;
    return true;
}

bool option_parse_choice(struct option_value value, const char *first, const char *second,
                         bool *is_second)
{
    *is_second = strcmp(value.text, second) == 0;
    return *is_second || strcmp(value.text, first) == 0 ||
           option_reject_value(value, "%s or %s", first, second);
}

bool option_parse_frame_mode(struct option_value value, enum frame_mode *mode)
{
    for (*mode = 0; *mode < FRAME_MODE_COUNT; ++*mode)
        if (strcmp(value.text, frame_mode_get_name(*mode)) == 0)
            return true;
    return option_reject_value(value, "mixed, all or native");
}

bool option_parse_frequency(struct option_value value, uint32_t *frequency)
{
    if (strcmp(value.text, "max") == 0) {
        *frequency = (uint32_t)procfs_read_sysctl("", "perf_event_max_sample_rate", 0);
        return *frequency ||
               error_fail(value.error,
                          "-F max: cannot read kernel.perf_event_max_sample_rate; give a number");
    }
    uint64_t count;
    if (!read_count(value.text, 1, INT32_MAX, &count))
        return option_reject_value(value, "a whole number of samples a second, from 1, or max");
    *frequency = (uint32_t)count;
    return true;
}

// The kernel takes only powers of two, so this rounds up as perf does.
bool option_parse_ring_pages(struct option_value value, size_t *pages)
{
    double page_size = (double)sysconf(_SC_PAGESIZE);
    uint64_t count;
    double bytes = read_count(value.text, 0, UINT64_MAX, &count) ? (double)count * page_size
                                                                 : read_bytes(value.text);
    if (!(bytes >= (double)KIB && bytes <= (double)RING_MAX))
        return option_reject_value(value, "a number of pages or a size such as 4M, up to 1G");
    *pages = 1;
    while ((double)*pages * page_size < bytes)
        *pages *= 2;
    return true;
}

bool option_parse_scale(struct option_value value, struct column_options *columns)
{
    const char *rest;
    double divisor = read_number(value.text, &rest);
    const char *unit = *rest == '/' ? rest + 1 : "";
    if (!isnormal(divisor) || (*rest && !*unit) || !text_is_clean(unit) ||
        strlen(unit) >= sizeof columns->scale_unit)
        return option_reject_value(value,
                                   "a number above 0 and perhaps a short unit, such as 2600/us");
    columns->scale = divisor;
    columns->period = true;
    TEXT_COPY(columns->scale_unit, unit);
    return true;
}

bool option_parse_widths(struct option_value value, uint16_t widths[COLUMNS_MAX])
{
    AUTO_FREE char *copy = alloc_string(value.text);
    size_t index = 0;
    for (char *rest = copy; rest; index++) {
        uint64_t width;
        if (index == COLUMNS_MAX || !read_count(strsep(&rest, ","), 0, WIDTH_MAX, &width))
            return option_reject_value(value, "widths from 0 to %d, such as 8,0,20", WIDTH_MAX);
        widths[index] = (uint16_t)width;
    }
    return true;
}

static ptrdiff_t find_word(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(word, words[i]) == 0)
            return (ptrdiff_t)i;
    return -1;
}

// perf's words for how chains are printed. There is one style here, so most only ask for chains.
static bool read_chain_word(const char *word, struct view *view)
{
    static const char *const styles[] = {"graph",   "flat",    "fractal", "folded", "function",
                                         "address", "srcline", "percent", "period", "count"};
    static const char *const orders[] = {[CALL_DIRECTION_CALLERS] = "callee",
                                         [CALL_DIRECTION_CALLEES] = "caller"};
    ptrdiff_t order = find_word(word, orders, countof(orders));
    bool hides = strcmp(word, "none") == 0;
    if (order >= 0)
        view->direction = (enum call_direction)order;
    view->show_chains &= !hides;
    return order >= 0 || hides || find_word(word, styles, countof(styles)) >= 0;
}

// The number straight after the mode.
static bool read_stack_size(struct option_value value, const char *word,
                            struct sampling_options *sampling)
{
    uint64_t size;
    if (sampling->call_graph == SAMPLING_CALL_GRAPH_FP) {
        if (!read_count(word, 1, STACK_DEPTH_MAX, &size))
            return option_reject_value(value, "fp,FRAMES with 1 to %d frames", STACK_DEPTH_MAX);
        sampling->max_stack = (uint32_t)size;
    } else {
        if (sampling->call_graph != SAMPLING_CALL_GRAPH_DWARF ||
            !read_count(word, 1, STACK_BYTES_MAX, &size))
            return option_reject_value(value, "dwarf,BYTES with 8 to %d bytes", STACK_BYTES_MAX);
        sampling->stack_bytes = (uint32_t)roundup(size, sizeof(uint64_t));
    }
    return true;
}

bool option_parse_call_graph(struct option_value value, struct sampling_options *sampling,
                             struct view *view)
{
    static const char *const modes[] = {
        [SAMPLING_CALL_GRAPH_AUTO] = "auto", [SAMPLING_CALL_GRAPH_DWARF] = "dwarf",
        [SAMPLING_CALL_GRAPH_FP] = "fp",     [SAMPLING_CALL_GRAPH_LBR] = "lbr",
        [SAMPLING_CALL_GRAPH_NONE] = "none",
    };
    AUTO_FREE char *copy = alloc_string(value.text);
    char *rest = copy;
    const char *word = strsep(&rest, ",");
    ptrdiff_t mode = find_word(word, modes, countof(modes));
    view->show_chains = mode != SAMPLING_CALL_GRAPH_NONE;
    if (mode >= 0) {
        sampling->call_graph = (enum sampling_call_graph)mode;
        if (rest && strspn(rest, "0123456789") &&
            !read_stack_size(value, strsep(&rest, ","), sampling))
            return false;
        word = strsep(&rest, ",");
    }
    for (; word; word = strsep(&rest, ",")) {
        const char *end;
        bool is_threshold = word != copy && !isnan(read_number(word, &end)) && !*end;
        if (!is_threshold && !read_chain_word(word, view))
            return option_reject_value(value, "auto, dwarf[,BYTES], fp, lbr or none");
    }
    return true;
}
