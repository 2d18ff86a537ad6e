#include "agg/formats/folded/dialect.h"
#include "agg/formats/folded/folded.h"
#include "agg/formats/folded/frames.h"
#include "agg/formats/folded/syntax.h"

struct folded_reader {
    struct import_lines *lines;
    struct folded_dialect dialect;
    struct folded_frames frames;
    struct sample_task task;
    identity command_hash;
    char *command;
    bool has_final_scale; // The event's decimal_places suit all the remaining lines.
};

static void set_command(struct folded_reader *reader, struct text_span escaped_name)
{
    identity hash = XXH3_64bits(escaped_name.text, escaped_name.length);
    if (reader->command && hash == reader->command_hash)
        return;
    free(reader->command);
    reader->command = folded_unescape_name(escaped_name);
    reader->command_hash = hash;
    reader->task = import_make_task(reader->command);
}

static bool add_stack(struct folded_reader *reader, struct folded_stack stack)
{
    static const struct text_span NO_COMMAND = {IMPORT_NO_COMMAND, sizeof IMPORT_NO_COMMAND - 1};
    struct import *import = reader->lines->import;
    set_command(reader, reader->dialect.has_commands && stack.names.length
                            ? folded_pop_first_name(&stack.names)
                            : NO_COMMAND);
    struct folded_frames *frames = &reader->frames;
    folded_frames_parse(frames, stack.names);
    if (!arrlenu(frames->stack))
        arrput(frames->stack, import_get_no_stack_frame(import));
    uint64_t period = decimal_to_integer(stack.weight, import->run.events[0].decimal_places);
    uint64_t count = reader->dialect.has_counts ? decimal_to_integer(stack.weight, 0) : 1;
    struct sample sample = {
        .time = IMPORT_START,
        .period = MAX(period, 1), // A weight below the precision of the total keeps its row.
        .count = MIN(MAX(count, 1), UINT32_MAX),
        .task = &reader->task,
    };
    import_infer_mode(&sample, frames->stack, arrlenu(frames->stack));
    return import_add_sample(import, sample, frames->stack, arrlenu(frames->stack));
}

// Periods are integers, so the first fraction needs the scale that suits the whole input.
// `current_line` is then read again.
static bool choose_scale(struct folded_reader *reader, const struct import_line *current_line)
{
    struct import_lines *lines = reader->lines;
    struct import *import = lines->import;
    import_lines_unread(lines, current_line);
    if (!import_lines_load_rest(lines))
        return false;
    long double total = import->total_periods[0];
    int places = 0;
    struct line_reader rest = lines->block;
    struct folded_stack stack;
    for (struct import_line line; !input_is_cancelled(import->input) &&
                                  folded_get_next_line(&rest, &line) &&
                                  folded_parse_line(&line, &stack);) {
        total += decimal_to_real(stack.weight);
        places = MAX(places, -stack.weight.exponent);
    }
    places = event_limit_decimal_places(places, total);
    import_set_decimal_places(import, places);
    reader->has_final_scale = true;
    AUTO_FREE char *topic = alloc_printf("%s scale", import->input->name);
    if (places)
        notices_post(import->sink->notices, topic,
                     "%s has fractional weights: its periods are the weights times 1e%d",
                     import->input->name, places);
    return true;
}

static bool add_line(struct folded_reader *reader, const struct import_line *line)
{
    struct import *import = reader->lines->import;
    struct folded_stack stack;
    if (!folded_parse_line(line, &stack) || decimal_to_integer(stack.weight, 0) > INT64_MAX)
        return error_fail(import->error,
                          "%s, line %zu: a stack must end with a space and its weight, a number "
                          "from 0 to 2^63 such as 12 or 0.5; fix or remove the line",
                          import->input->name, reader->lines->block.number);
    if (stack.weight.exponent < 0 && !reader->has_final_scale)
        return choose_scale(reader, line);
    return !stack.weight.significand || add_stack(reader, stack);
}

bool folded_read(struct import_lines *lines)
{
    struct import *import = lines->import;
    struct folded_reader reader = {.lines = lines};
    if (!folded_detect_dialect(lines, &reader.dialect))
        return false;
    reader.frames = (struct folded_frames){import, .default_language = reader.dialect.language};
    import->run.event_count = 1;
    import->run.events[0] =
        (struct event_info){"folded", .type = VALUE_TYPE_COUNT, .has_stacks = true};
    import_begin(import, IMPORT_START);
    bool is_read = true;
    for (struct import_line line; is_read && import_lines_read(lines, &line);)
        is_read = folded_is_comment(&line) || add_line(&reader, &line);
    import_end(import, IMPORT_START, nullptr);
    folded_frames_deinit(&reader.frames);
    free(reader.command);
    return is_read && !lines->has_failed;
}
