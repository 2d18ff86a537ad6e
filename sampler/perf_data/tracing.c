#include "sampler/perf_data/tracing.h"

#include "base/alloc.h"

#include <event-parse.h>
#include <regex.h>

static constexpr size_t FORMAT_SIZE_MAX = 64 * KIB;

static const char magic[] = "\027\010\104tracing";

// libtraceevent executes a print format, which can divide by zero, index past a record or pad to
// any width. This POSIX regular expression matches the formats that cannot.
#define CONVERSION "%[-#0]?[0-9]?[0-9]?(l|ll|L|z|h|hh)?([diuxXocs%]|p[sSfF]?[^[:alnum:]%\"\\\\])"
#define TEXT "\"([^\"%\\\\]|\\\\[^%]|" CONVERSION ")*(%p[sSfF]?)?\""
#define CALL "__(print_flags|print_symbolic|get_str)\\("
#define ARGUMENT "(" TEXT "|" CALL "|[[:alnum:]_]*[-+&|~!?:<>=,{}) \n]|\\()"
#define SAFE_PRINT_FORMAT "^" TEXT ARGUMENT "*$"
#define PRINT_FORMAT_PREFIX "\nprint fmt: "

struct tracing_parser {
    const struct recording *recording;
    struct tep_handle *formats;
    regex_t safe_pattern;
};

static bool is_recorded(const struct recording *recording, const char *format)
{
    const char *line = strstr(format, "\nID: ");
    uint64_t id = line ? strtoull(line + strlen("\nID: "), nullptr, 10) : UINT64_MAX;
    for (size_t i = 0; i < arrlenu(recording->events); i++) {
        const struct perf_event_attr *attr = &recording->events[i].attr;
        if (attr->type == PERF_TYPE_TRACEPOINT && attr->config == id)
            return true;
    }
    return false;
}

// An event with an unsafe print format shows its fields as name=value.
static void parse_format(struct tracing_parser *parser, const char *system, const char *format)
{
    const char *print_format = strstr(format, PRINT_FORMAT_PREFIX);
    if (!print_format || !is_recorded(parser->recording, format))
        return;
    print_format += strlen(PRINT_FORMAT_PREFIX);
    bool is_safe = regexec(&parser->safe_pattern, print_format, 0, nullptr, 0) == 0;
    AUTO_FREE char *text = alloc_printf("%.*s%s", (int)(print_format - format), format,
                                        is_safe ? print_format : "\"\"\n");
    struct tep_event *event = nullptr;
    tep_parse_format(parser->formats, &event, text, strlen(text), system);
    if (event && !is_safe)
        event->flags |= TEP_EVENT_FL_PRINTRAW;
}

static void parse_system(struct tracing_parser *parser, const char *system, struct bytes *data)
{
    for (uint32_t count = bytes_u32(data); count && !data->failed; count--) {
        struct bytes format = bytes_split(data, bytes_u64(data));
        if (!format.size || format.size > FORMAT_SIZE_MAX)
            continue;
        AUTO_FREE char *text = alloc_copy(format.data, format.size, format.size + 1);
        parse_format(parser, system, text);
    }
}

static void skip_named_file(struct bytes *data)
{
    bytes_string(data);
    bytes_take(data, bytes_u64(data));
}

struct tep_handle *tracing_parse(const struct recording *recording)
{
    struct bytes data = bytes_of(recording->tracing_data, arrlenu(recording->tracing_data));
    const uint8_t *start = bytes_take(&data, sizeof magic - 1);
    if (!start || memcmp(start, magic, sizeof magic - 1) != 0)
        return nullptr;
    struct tep_handle *formats = tep_alloc();
    struct tracing_parser parser = {recording, formats, .safe_pattern = {0}};
    if (!formats || regcomp(&parser.safe_pattern, SAFE_PRINT_FORMAT, REG_EXTENDED | REG_NOSUB) != 0)
        alloc_abort(sizeof parser);
    tep_set_loglevel(TEP_LOG_NONE);
    bytes_string(&data); // A version.
    bytes_u8(&data);     // The byte order, which is the file's.
    tep_set_long_size(formats, bytes_u8(&data) == 4 ? 4 : 8);
    bytes_u32(&data);       // The page size.
    skip_named_file(&data); // ftrace's own ring: header_page and header_event.
    skip_named_file(&data);
    parse_system(&parser, "ftrace", &data);
    for (uint32_t count = bytes_u32(&data); count && !data.failed; count--)
        parse_system(&parser, bytes_string(&data), &data);
    regfree(&parser.safe_pattern);
    return formats;
}
