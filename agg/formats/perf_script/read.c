#include "agg/formats/perf_script/event_name.h"
#include "agg/formats/perf_script/perf_script.h"
#include "agg/formats/perf_script/stack.h"
#include "agg/formats/perf_script/tasks.h"
#include "agg/slice.h"
#include "base/text.h"

// perf sorts samples by time, apart from a few that arrive late.
static constexpr nanos DISORDER_MAX = SECOND;

struct perf_script_reader {
    struct import_lines *lines;
    struct import *import;
    struct perf_script_layout layout;
    struct perf_script_tasks tasks;
    struct identity_table event_spellings;
    event_index *event_by_spelling;

    // The sample that is being read, if `has_sample`.
    struct sample sample;
    struct perf_script_stack stack;
    bool has_sample, has_call_chain;

    bool has_begun, has_times;
    nanos start_time, slice_start, last_time;
    struct interval_counts counts; // Of the open slice.
};

PRINTF_LIKE(2, 3)
static bool fail_at_line(const struct perf_script_reader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *cause = alloc_vprintf(format, arguments);
    va_end(arguments);
    return error_fail(reader->import->error, "%s, line %zu: %s", reader->import->input->name,
                      reader->lines->block.number, cause);
}

// Reads the lines of `perf script --header` that describe the machine.
static void read_comment(struct run_info *run, struct text_span line)
{
    const char *separator = memmem(line.text, line.length, " : ", strlen(" : "));
    if (!separator)
        return;
    struct text_span key = {line.text, separator - line.text};
    text_span_skip(&line, key.length + strlen(" :"));
    AUTO_FREE char *value = alloc_substring(line.text, line.length);
    if (text_span_equals(key, "# hostname"))
        TEXT_COPY(run->host, value);
    else if (text_span_equals(key, "# os release"))
        TEXT_COPY(run->kernel, value);
    else if (text_span_equals(key, "# cpudesc"))
        TEXT_COPY(run->cpu.name, value);
    else if (text_span_equals(key, "# nrcpus online"))
        run->cpu_count = MIN(strtoul(value, nullptr, 10), CPUS_MAX);
}

static void read_sideband(struct perf_script_reader *reader, struct text_span line)
{
    static const char LOST[] = "PERF_RECORD_LOST lost ";
    const char *start = text_span_find_last(line, LOST);
    if (!start)
        return;
    text_span_skip(&line, start - line.text + strlen(LOST));
    reader->counts.lost = slice_add_totals(reader->counts.lost, text_span_take_decimal(&line));
}

static struct event_info describe_event(const struct perf_script_header *header)
{
    AUTO_FREE char *name = header->event.length
                               ? alloc_substring(header->event.text, header->event.length)
                               : alloc_string("samples");
    struct event_info event = {};
    if (!perf_event_set_name_without_pmu(name, &event))
        TEXT_COPY(event.name, name);
    if (header->period != PERF_SCRIPT_ABSENT)
        event.type = perf_event_get_value_type(event.name);
    return event;
}

// Returns its index, which is EVENTS_MAX if there is no capacity for it.
static size_t add_event(struct run_info *run, const struct perf_script_header *header)
{
    struct event_info event = describe_event(header);
    for (size_t i = 0; i < run->event_count; i++)
        if (strcmp(run->events[i].name, event.name) == 0)
            return i;
    if (run->event_count == EVENTS_MAX)
        return EVENTS_MAX;
    event.leader = run->event_count;
    run->events[run->event_count] = event;
    return run->event_count++;
}

static bool select_event(struct perf_script_reader *reader, const struct perf_script_header *header)
{
    struct import *import = reader->import;
    uint32_t id = identity_table_intern(&reader->event_spellings,
                                        XXH3_64bits(header->event.text, header->event.length));
    if (id == arrlenu(reader->event_by_spelling)) {
        size_t index = add_event(&import->run, header);
        if (index == EVENTS_MAX)
            return fail_at_line(reader, "over the limit of %d events; record fewer", EVENTS_MAX);
        arrput(reader->event_by_spelling, (event_index)index);
        histogram_set_run_info(import->sink->histogram, &import->run);
    }
    reader->sample.event = reader->event_by_spelling[id];
    return true;
}

// A sample without a time has that of the previous one.
static bool advance_time(struct perf_script_reader *reader, nanos recorded_time)
{
    bool has_time = recorded_time != PERF_SCRIPT_ABSENT;
    nanos time = has_time ? IMPORT_START + recorded_time : MAX(reader->last_time, IMPORT_START);
    if (!reader->has_begun) {
        reader->has_begun = true;
        reader->has_times = has_time;
        reader->start_time = reader->slice_start = reader->last_time = time;
        import_begin(reader->import, time);
    }
    if (reader->has_times && time < reader->start_time - DISORDER_MAX)
        return fail_at_line(reader,
                            "the time is %.1f s before the first sample's; if several recordings "
                            "were joined, pass each to --input separately",
                            (double)(reader->start_time - time) / SECOND);
    if (reader->has_times)
        reader->last_time = MAX(reader->last_time, time);
    if (reader->last_time - reader->slice_start >= SECOND) {
        // The histogram separates a long interval without samples from the slice before it.
        nanos end = reader->slice_start + SECOND;
        histogram_close_slice(reader->import->sink->histogram, end, &reader->counts);
        reader->counts = (struct interval_counts){};
        if (reader->last_time - end >= SECOND) {
            end = reader->last_time;
            histogram_close_slice(reader->import->sink->histogram, end, nullptr);
        }
        reader->slice_start = end;
    }
    reader->sample.time = reader->last_time;
    return true;
}

static bool finish_sample(struct perf_script_reader *reader)
{
    if (!reader->has_sample)
        return true;
    struct perf_script_stack *stack = &reader->stack;
    perf_script_stack_resolve(stack, reader->import);
    import_infer_mode(&reader->sample, stack->frames, arrlenu(stack->frames));
    reader->import->run.events[reader->sample.event].has_stacks |= reader->has_call_chain;
    bool is_added =
        import_add_sample(reader->import, reader->sample, stack->frames, arrlenu(stack->frames));
    perf_script_stack_clear(stack);
    reader->has_sample = reader->has_call_chain = false;
    return is_added;
}

// Reads a tracepoint's fields, and the only frame of a sample without a call chain.
static void read_header_rest(struct perf_script_reader *reader, struct text_span rest)
{
    struct event_info *event = &reader->import->run.events[reader->sample.event];
    bool is_tracepoint = perf_event_is_tracepoint(event->name);
    struct text_span frame_text = perf_script_find_frame(rest);
    if (!frame_text.length && !is_tracepoint)
        frame_text = rest; // Its padding was lost.
    struct perf_script_frame frame;
    if (perf_script_parse_frame(frame_text, &frame) && (!is_tracepoint || frame.object.length)) {
        perf_script_stack_push(&reader->stack, &frame);
        rest.length -= frame_text.length;
    }
    text_span_skip(&rest, 0);
    if (is_tracepoint && rest.length) {
        event->has_trace = true;
        label_values_set_text(&reader->sample.labels, LABEL_TRACE,
                              arena_copy_string(&reader->stack.strings, rest.text, rest.length));
    }
}

static bool begin_sample(struct perf_script_reader *reader, const struct perf_script_header *header)
{
    if (!finish_sample(reader))
        return false;
    perf_script_tasks_select(&reader->tasks, header);
    reader->sample = (struct sample){
        .period = header->period == PERF_SCRIPT_ABSENT ? 1 : header->period,
        .count = 1,
        .task = &reader->tasks.current,
    };
    if (!select_event(reader, header) || !advance_time(reader, header->time))
        return false;
    struct label_values *labels = &reader->sample.labels;
    bool is_idle = header->tid == 0 && text_span_starts_with(header->command, "swapper");
    label_values_set_number(labels, LABEL_STATE, is_idle ? STATE_IDLE : STATE_RUNNING);
    label_values_set_number(labels, LABEL_CPU, header->cpu);
    read_header_rest(reader, header->rest);
    reader->has_sample = true;
    return true;
}

static bool fail_invalid_line(const struct perf_script_reader *reader)
{
    return fail_at_line(reader,
                        "expected a sample or a frame of 'perf script'; remove the line, or "
                        "pass the perf.data file itself");
}

static bool read_frame(struct perf_script_reader *reader, const struct import_line *line)
{
    if (!reader->layout.has_headers && (line->follows_blank_line || !reader->has_sample)) {
        struct text_span empty = {line->text.text, 0};
        struct perf_script_header header =
            perf_script_parse_header(&(struct import_line){empty, .indent = empty}, false);
        if (!begin_sample(reader, &header))
            return false;
    }
    struct perf_script_frame frame;
    if (!reader->has_sample || !perf_script_parse_frame(line->text, &frame))
        return fail_invalid_line(reader);
    // With a call chain, an address in the header is that of data.
    if (!reader->has_call_chain)
        arrclear(reader->stack.entries);
    reader->has_call_chain = true;
    perf_script_stack_push(&reader->stack, &frame);
    return true;
}

static bool read_line(struct perf_script_reader *reader, const struct import_line *line)
{
    struct perf_script_header header;
    switch (perf_script_classify_line(&reader->layout, line, &header)) {
    case PERF_SCRIPT_LINE_COMMENT:
        read_comment(&reader->import->run, line->text);
        return true;
    case PERF_SCRIPT_LINE_SIDEBAND:
        read_sideband(reader, line->text);
        return true;
    case PERF_SCRIPT_LINE_HEADER:
        return begin_sample(reader, &header);
    case PERF_SCRIPT_LINE_FRAME:
        return read_frame(reader, line);
    case PERF_SCRIPT_LINE_SOURCE:
        return perf_script_stack_set_source(&reader->stack, line->text) ||
               fail_invalid_line(reader);
    default:
        return fail_invalid_line(reader);
    }
}

// The first event is the one that is shown, and the text has no list of events to order them by.
static void add_cpu_time_event(struct perf_script_reader *reader)
{
    struct run_info *run = &reader->import->run;
    struct line_reader block = reader->lines->block;
    struct perf_script_header header;
    for (struct import_line line; !run->event_count && import_lines_read_from_block(&block, &line);)
        if (perf_script_classify_line(&reader->layout, &line, &header) == PERF_SCRIPT_LINE_HEADER &&
            describe_event(&header).type.kind == VALUE_CPU_TIME)
            add_event(run, &header);
}

static bool read_lines(struct perf_script_reader *reader)
{
    struct import_lines *lines = reader->lines;
    if (reader->layout.title_line_count)
        import_lines_skip_title(lines, reader->layout.after_title);
    add_cpu_time_event(reader);
    for (struct import_line line; import_lines_read(lines, &line);)
        if (!read_line(reader, &line))
            return false;
    if (lines->has_failed || !finish_sample(reader))
        return false;
    if (!reader->has_begun)
        return error_fail(reader->import->error,
                          "%s has no samples; check the command that wrote it",
                          reader->import->input->name);
    import_end(reader->import, reader->last_time + reader->has_times, &reader->counts);
    return true;
}

bool perf_script_read(struct import_lines *lines, const struct perf_script_layout *layout)
{
    struct perf_script_reader reader = {.lines = lines, .import = lines->import, .layout = *layout};
    bool is_read = read_lines(&reader);
    perf_script_tasks_deinit(&reader.tasks);
    perf_script_stack_deinit(&reader.stack);
    identity_table_deinit(&reader.event_spellings);
    arrfree(reader.event_by_spelling);
    return is_read;
}
