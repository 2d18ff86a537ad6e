#include "ui/options/parser.h"

#include <sys/stat.h>

#define HISTORY_MIN (3600 * SECOND)

enum { HALF_LIVES_RETAINED = 8 }; // What is older has under half a percent of the weight.

static bool check_pairs(const struct options_parser *parser)
{
    static const struct {
        int first, second;
        const char *reason;
    } conflicts[] = {
        {'F', 'c', "both set the rate"},
        {'K', 'U', "would hide every sample"},
        {'a', 'p', "name different targets"},
        {'a', 't', "name different targets"},
        {OPT_TUI, OPT_STDIO, "name different displays"},
        {OPT_DOCTOR, OPT_LIST_EVENTS, "are different jobs"},
    };
    for (size_t i = 0; i < countof(conflicts); i++)
        if (parser->given[conflicts[i].first] && parser->given[conflicts[i].second])
            return error_usage(parser->error, "%s and %s %s; give only one",
                               option_get_name(conflicts[i].first).text,
                               option_get_name(conflicts[i].second).text, conflicts[i].reason);
    return true;
}

static bool is_standard_stream(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return first && second && stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool check_inputs(const struct options_parser *parser)
{
    static const int live_only[] = {
        'p', 't', 'C', 'u', 'G', 'i', 'F', 'c', 'm', OPT_FILTER, OPT_PFM_EVENTS, OPT_DURATION};
    const struct options *options = parser->options;
    if (options->command)
        return error_usage(parser->error,
                           "--input and a command are different sources; give only one");
    for (size_t i = 0; i < countof(live_only); i++)
        if (parser->given[live_only[i]])
            return error_usage(
                parser->error,
                "%s is for live sampling and does not apply to --input; leave it out",
                option_get_name(live_only[i]).text);
    if (arrlenu(options->sampling.events) > 1)
        return error_usage(parser->error, "with --input, -e picks the main event; give it once");

    size_t from_standard_input = is_standard_stream(options->view.baseline_file);
    for (size_t i = 0; i < arrlenu(options->inputs); i++) {
        from_standard_input += is_standard_stream(options->inputs[i]);
        if (is_same_file(options->inputs[i], options->output))
            return error_usage(parser->error, "-o would replace the input %s; choose another name",
                               options->inputs[i]);
    }
    return from_standard_input <= 1 ||
           error_usage(parser->error, "standard input can be read only once; give - only once");
}

static bool resolve_exporter(const struct options_parser *parser)
{
    struct options *options = parser->options;
    if (is_standard_stream(options->output))
        options->output = nullptr;
    if (options->output && !parser->given[OPT_FORMAT] && strchr(basename(options->output), '.'))
        options->exporter = exporter_find_by_path(options->output);
    const struct exporter *exporter = options->exporter;
    if (!exporter) {
        AUTO_FREE char *extensions = exporter_format_list(EXPORTER_LIST_EXTENSIONS);
        return error_usage(parser->error,
                           "--output %s: the extension names no format; use %s, or give --format",
                           options->output, extensions);
    }
    if (exporter->is_binary && !options->output && parser->on_terminal)
        return error_usage(parser->error,
                           "%s is binary and would garble the terminal; use -o FILE%s",
                           exporter->name, exporter->extensions[0]);
    if (options->view.annotate && !exporter->write_annotation) {
        AUTO_FREE char *names = exporter_format_list(EXPORTER_LIST_ANNOTATING);
        return error_usage(parser->error, "--annotate writes %s, not %s", names, exporter->name);
    }
    return true;
}

static enum options_job choose_job(const struct options_parser *parser)
{
    const struct options *options = parser->options;
    const bool *given = parser->given;
    if (given[OPT_DOCTOR])
        return OPTIONS_JOB_DOCTOR;
    if (given[OPT_LIST_EVENTS])
        return OPTIONS_JOB_LIST_EVENTS;
    if (given[OPT_DURATION] || given['o'] || !options->exporter->is_periodic)
        return OPTIONS_JOB_REPORT;
    if (parser->on_terminal && !given[OPT_STDIO] && !given[OPT_FORMAT])
        return OPTIONS_JOB_SCREEN;
    return options->command || options->inputs ? OPTIONS_JOB_REPORT : OPTIONS_JOB_REPEAT;
}

static bool add_key(struct sort_keys *keys, enum sort_key key, struct error *error)
{
    if (sort_keys_have(keys, key))
        return true;
    if (keys->count == SORT_KEYS_MAX)
        return error_usage(error, "there can be at most %d sort keys; leave one out",
                           SORT_KEYS_MAX);
    keys->keys[keys->count++] = key;
    return true;
}

// A key among the fields groups the rows too. Without -s, those are the only keys.
static bool resolve_keys(const struct options_parser *parser)
{
    struct view *view = &parser->options->view;
    struct sort_keys *keys = &view->ranking.keys;
    const struct columns *fields = &view->columns.fields;
    bool adds_to_default = parser->fields_add || (parser->given[OPT_PARENT] && !fields->count);
    if (!keys->count && adds_to_default)
        *keys = (struct sort_keys){3, {KEY_COMM, KEY_DSO, KEY_SYMBOL}};
    for (const struct column *field = fields->columns; field < fields->columns + fields->count;
         field++) {
        parser->options->sampling.parallelism |= field->kind == COLUMN_LATENCY;
        if (field->kind == COLUMN_KEY && !add_key(keys, field->variant, parser->error))
            return false;
    }
    return !parser->given[OPT_PARENT] || add_key(keys, KEY_PARENT, parser->error);
}

static bool resolve_rows(const struct options_parser *parser)
{
    struct sampling_options *sampling = &parser->options->sampling;
    struct view *view = &parser->options->view;
    struct ranking *ranking = &view->ranking;
    const bool *given = parser->given;
    if (!resolve_keys(parser))
        return false;

    bool has_totals = !ranking->self_only && sampling->call_graph != SAMPLING_CALL_GRAPH_NONE;
    if (given[OPT_LATENCY])
        ranking->order.kind = COLUMN_LATENCY;
    else if (has_totals && (given['g'] || given[OPT_CHILDREN]))
        ranking->order.kind = COLUMN_TOTAL;

    sampling->parallelism |=
        ranking->order.kind == COLUMN_LATENCY || sort_keys_have(&ranking->keys, KEY_PARALLELISM);
    // Requesting source lines from the start avoids symbolizing every stack twice.
    view->scope.lines = parser->options->exporter->needs_source_lines;
    view->scope = view_scope(view);
    return scope_check(&view->scope, parser->error);
}

// The program, its libraries and its threads.
static constexpr size_t PROGRAM_BYTES = 12 * MIB;

static size_t get_memory_share(size_t cap)
{
    const size_t fixed = 20 * MIB; // The program, its libraries and the kernel's symbols.
    return MIN(cap / 6, (MAX(cap, OPTIONS_MIN_ENFORCED_MEMORY) - fixed) / 5);
}

// The symbol tables take up to one share of the budget, and the histogram has what they leave.
static void resolve_limits(const struct options_parser *parser)
{
    struct options *options = parser->options;
    struct window *window = &options->view.scope.window;
    if (options->job == OPTIONS_JOB_REPORT || options->inputs) {
        if (options->view.zero_each_refresh || (parser->given[OPT_HALF_LIFE] && window->half_life))
            options->unused_decay_option = options->view.zero_each_refresh ? "-z" : "--half-life";
        options->view.zero_each_refresh = false;
        window->half_life = 0;
    }
    if (options->view.zero_each_refresh || window->half_life)
        options->histogram.keep = MAX(HISTORY_MIN, HALF_LIVES_RETAINED * window->half_life);
    size_t share = get_memory_share(parser->max_memory);
    options->is_cap_too_low = !options->inputs && parser->max_memory < OPTIONS_MIN_ENFORCED_MEMORY;
    if (!options->inputs || parser->given[OPT_MAX_MEMORY])
        options->histogram.budget = options->symbols.budget = &options->budget;
    // One for the sampler. A live run loads symbols meanwhile, and its refreshes fragment the heap.
    size_t live_share_count = options->job == OPTIONS_JOB_REPORT ? 1 : 2;
    size_t reserved_share_count = 1 + (options->inputs ? 0 : live_share_count);
    options->budget.size = MAX(parser->max_memory, OPTIONS_MIN_ENFORCED_MEMORY) - PROGRAM_BYTES -
                           reserved_share_count * share;
    options->symbols.memory_limit = share;
    options->sampling.memory_limit = share;
}

bool options_resolve(const struct options_parser *parser)
{
    struct options *options = parser->options;
    if (parser->given['h'] || parser->given['V']) {
        options->job = parser->given['h'] ? OPTIONS_JOB_HELP : OPTIONS_JOB_VERSION;
        return true;
    }
    if (!check_pairs(parser) || !resolve_exporter(parser) || !resolve_rows(parser) ||
        (options->inputs && !check_inputs(parser)))
        return false;
    if (parser->given['b'] && !options->sampling.branches)
        options->sampling.branches = "any";
    options->job = choose_job(parser);
    resolve_limits(parser);
    return true;
}
