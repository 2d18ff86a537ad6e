#include "agg/formats/perf_script/syntax.h"

#include "agg/formats/import/decimal.h"

// The widths to which perf pads these fields, with the separator before them.
static constexpr size_t ADDRESS_WIDTH = 17;
static constexpr size_t PERIOD_WIDTH = 11;

static constexpr size_t HEADER_FIELDS_MAX = 24; // A command has at most 8 words.
static constexpr nanos TIME_MAX = INT64_MAX / 8;
static constexpr int SECOND_DECIMAL_PLACES = 9;

struct field {
    struct text_span text;
    size_t width; // With the blanks before it.
};

// Removes blanks and then one field from the start of `text`.
static struct field take_field(struct text_span *text)
{
    const char *start = text->text;
    text_span_skip(text, 0);
    struct text_span rest = *text, field = text_span_take_field(&rest);
    *text = (struct text_span){text->text + field.length, text->length - field.length};
    return (struct field){field, text->text - start};
}

static bool consists_of(struct text_span text, const char *characters)
{
    for (size_t i = 0; i < text.length; i++)
        if (!text.text[i] || !strchr(characters, text.text[i]))
            return false;
    return text.length;
}

static bool parse_integer(struct text_span text, int64_t *value)
{
    if (text_span_equals(text, "-1")) { // The id of a task that has been reaped.
        *value = PERF_SCRIPT_ABSENT;
        return true;
    }
    if (!consists_of(text, "0123456789"))
        return false;
    uint64_t number = text_span_take_decimal(&text);
    *value = (int64_t)MIN(number, INT64_MAX);
    return true;
}

static struct text_span trim_ends(struct text_span text, size_t start_length, size_t end_length)
{
    return (struct text_span){text.text + start_length, text.length - start_length - end_length};
}

static bool is_time(struct text_span text)
{
    return text.length > 3 && text_span_ends_with(text, ":") && text_span_contains(text, ".") &&
           consists_of(trim_ends(text, 0, 1), "0123456789.");
}

static bool is_event(struct text_span text)
{
    return text.length > 1 && text_span_ends_with(text, ":") && !is_time(text);
}

static nanos parse_time(struct text_span text)
{
    struct decimal seconds;
    if (!decimal_parse(trim_ends(text, 0, 1), &seconds))
        return PERF_SCRIPT_ABSENT;
    uint64_t time = decimal_to_integer(seconds, SECOND_DECIMAL_PLACES);
    return time <= TIME_MAX ? (nanos)time : PERF_SCRIPT_ABSENT;
}

static bool parse_cpu(struct text_span text, int64_t *cpu)
{
    return text.length > 2 && text.text[0] == '[' && text_span_ends_with(text, "]") &&
           parse_integer(trim_ends(text, 1, 1), cpu);
}

// "PID/TID", or one id, which by default is the thread's.
static bool parse_task(struct text_span text, struct perf_script_header *header)
{
    const char *slash = memchr(text.text, '/', text.length);
    if (!slash)
        return parse_integer(text, &header->tid);
    size_t length = slash - text.text;
    int64_t pid;
    if (!parse_integer((struct text_span){text.text, length}, &pid) ||
        !parse_integer(trim_ends(text, length + 1, 0), &header->tid))
        return false;
    header->pid = pid;
    return true;
}

// Parses the fields before the time from right to left, since a command may contain blanks.
static void parse_origin(const struct field *fields, size_t count, bool has_tid,
                         struct perf_script_header *header)
{
    int64_t number;
    if (count > 1 && consists_of(fields[count - 1].text, "KUHGgME") &&
        (parse_cpu(fields[count - 2].text, &number) ||
         parse_task(fields[count - 2].text, &(struct perf_script_header){})))
        count--;
    if (count && parse_cpu(fields[count - 1].text, &header->cpu))
        count--;
    header->has_tid_field = count && has_tid && parse_task(fields[count - 1].text, header);
    count -= header->has_tid_field;
    if (count) {
        struct text_span last = fields[count - 1].text;
        header->command =
            (struct text_span){fields->text.text, last.text + last.length - fields->text.text};
    }
}

// Parses the optional period and event after a time.
static void parse_period_and_event(struct perf_script_header *header)
{
    struct text_span rest = header->rest;
    struct field field = take_field(&rest);
    int64_t period;
    if (parse_integer(field.text, &period)) {
        struct text_span after_period = rest;
        struct field next = take_field(&rest);
        if (field.width >= ADDRESS_WIDTH && !is_event(next.text))
            return;
        header->period = period;
        header->rest = after_period;
        field = next;
    }
    if (is_event(field.text)) {
        header->event = trim_ends(field.text, 0, 1);
        header->rest = rest;
    }
}

static bool is_address(struct field field)
{
    return field.width >= ADDRESS_WIDTH && text_span_peek_hex(field.text, &(uint64_t){0});
}

bool perf_script_is_comment(const struct import_line *line)
{
    return line->text.text[0] == '#' &&
           (line->text.length == 1 || text_span_is_blank(line->text.text[1]));
}

struct perf_script_header perf_script_parse_header(const struct import_line *line, bool has_tid)
{
    struct perf_script_header header = {.pid = PERF_SCRIPT_ABSENT,
                                        .tid = PERF_SCRIPT_ABSENT,
                                        .cpu = PERF_SCRIPT_ABSENT,
                                        .period = PERF_SCRIPT_ABSENT,
                                        .time = PERF_SCRIPT_ABSENT};
    __attribute__((uninitialized)) struct field fields[HEADER_FIELDS_MAX];
    struct text_span rest = perf_script_get_raw_text(line);
    const char *end = rest.text + rest.length;
    // A command may end in a colon, so an event delimits the fields only if no time follows.
    size_t count = 0, event_field = SIZE_MAX;
    for (; count < HEADER_FIELDS_MAX && rest.length; count++) {
        struct text_span after_field = rest;
        fields[count] = take_field(&after_field);
        if (is_address(fields[count]))
            break;
        rest = after_field;
        header.has_time_field = is_time(fields[count].text);
        if (header.has_time_field)
            break;
        if (event_field == SIZE_MAX && is_event(fields[count].text))
            event_field = count;
    }
    header.rest = rest;
    if (header.has_time_field) {
        header.time = parse_time(fields[count].text);
        parse_period_and_event(&header);
    } else {
        if (event_field != SIZE_MAX) {
            count = event_field;
            header.event = trim_ends(fields[count].text, 0, 1);
            const char *start = fields[count].text.text + fields[count].text.length;
            header.rest = (struct text_span){start, end - start};
        }
        // Only its padding tells a period from a thread id. The first field has no separator.
        if (count && fields[count - 1].width + (count == 1) >= PERIOD_WIDTH &&
            parse_integer(fields[count - 1].text, &header.period))
            count--;
    }
    parse_origin(fields, count, has_tid, &header);
    return header;
}

struct text_span perf_script_find_frame(struct text_span text)
{
    struct text_span frame = {text.text + text.length, 0};
    for (struct text_span rest = text; rest.length;) {
        struct text_span start = rest;
        if (is_address(take_field(&rest)) && (rest.length || !frame.length))
            frame = start;
    }
    return frame;
}

static struct text_span remove_offset(struct text_span text)
{
    size_t length = text.length;
    while (length && isxdigit((uint8_t)text.text[length - 1]))
        length--;
    if (length < text.length && text_span_ends_with((struct text_span){text.text, length}, "+0x"))
        text.length = length - strlen("+0x");
    return text;
}

// The opening parenthesis of the object, whose path may have parentheses too, or nullptr.
static const char *find_object(struct text_span text)
{
    size_t depth = 0, index = text.length;
    while (index--) {
        depth += text.text[index] == ')';
        if (!depth)
            break;
        depth -= text.text[index] == '(';
        if (!depth)
            return !index || text.text[index - 1] == ' ' ? text.text + index : nullptr;
    }
    // Other fields follow it, or its path is unbalanced.
    const char *separator = text_span_find_last(text, " (/") ?: text_span_find_last(text, " ([");
    return separator ? separator + 1 : nullptr;
}

bool perf_script_parse_frame(struct text_span text, struct perf_script_frame *frame)
{
    *frame = (struct perf_script_frame){};
    text_span_skip(&text, 0);
    if (!text_span_take_hex(&text, &frame->address))
        return false;
    const char *open = find_object(text);
    if (open) {
        struct text_span object = {open + 1, text.text + text.length - open - 1};
        const char *close = text_span_find_last(object, ")");
        object.length = close ? (size_t)(close - object.text) : object.length;
        frame->is_inlined = text_span_equals(object, "inlined");
        if (!frame->is_inlined)
            frame->object = remove_offset(object);
        text.length = open > text.text ? open - text.text - 1 : 0;
    }
    frame->symbol = remove_offset(text);
    return true;
}
