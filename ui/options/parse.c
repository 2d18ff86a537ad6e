#include "ui/options/parser.h"
#include "ui/options/values.h"

#include <errno.h>

#define MEMORY_DEFAULT (128 * MIB)
#define MEMORY_MIN (8 * MIB)

static bool add_filter(struct sampling_options *sampling, struct option_value value)
{
    if (!arrlenu(sampling->events) || arrlast(sampling->events).filter)
        return error_usage(value.error, "each --filter must follow its own -e TRACEPOINT");
    arrlast(sampling->events).filter = value.text;
    return true;
}

static bool read_format(struct options *options, struct option_value value)
{
    options->exporter = exporter_find_by_name(value.text);
    AUTO_FREE char *names = exporter_format_list(EXPORTER_LIST_NAMES);
    return options->exporter ||
           error_usage(value.error, "unknown format '%s'; use %s", value.text, names);
}

// perf also takes fields here, as in --sort period,comm. One that comes first sets the order.
static bool read_sort_keys(struct option_value value, struct view *view)
{
    struct columns mixed;
    struct error unused;
    if (sort_keys_parse(value.text, &view->ranking.keys, value.error))
        return true;
    if (value.text[0] == '+' || !columns_parse(value.text, &mixed, &unused))
        return false;
    struct sort_keys keys = {0};
    for (const struct column *column = mixed.columns; column < mixed.columns + mixed.count;
         column++) {
        view->columns.samples |= column->kind == COLUMN_SAMPLES;
        view->columns.period |= column->kind == COLUMN_PERIOD;
        if (column->kind != COLUMN_KEY)
            continue;
        if (keys.count == SORT_KEYS_MAX)
            return false;
        keys.keys[keys.count++] = column->variant;
    }
    view->ranking.keys = keys;
    if (mixed.columns[0].kind < COLUMN_MEM_OP)
        view->ranking.order = mixed.columns[0];
    value.error->kind = ERROR_NONE;
    return true;
}

// Returns whether `value` is for one of the options that only keep their text.
static bool read_text(struct options *options, struct option_value value)
{
    struct sampling_target *target = &options->sampling.target;
    struct scope *scope = &options->view.scope;
    const struct {
        int option;
        bool is_list; // A repeated option adds to it.
        const char **field;
    } texts[] = {
        {'p', true, &target->pids},
        {'t', true, &target->tids},
        {'C', true, &target->cpus},
        {'j', true, &options->sampling.branches},
        {OPT_COMMS, true, &scope->comms},
        {OPT_DSOS, true, &scope->dsos},
        {OPT_SYMBOLS, true, &scope->symbols},
        {'u', false, &target->user},
        {'G', false, &target->cgroup},
        {OPT_IGNORE_CALLEES, false, &scope->ignore_callees},
        {OPT_PARENT, false, &scope->parent},
        {OPT_BASELINE, false, &options->view.baseline_file},
        {'k', false, &options->symbols.vmlinux},
        {OPT_KALLSYMS, false, &options->symbols.kallsyms},
        {OPT_SYMFS, false, &options->symbols.symfs},
        {'o', false, &options->output},
        {OPT_ANNOTATE, false, &options->view.annotate},
        {OPT_LIST_EVENTS, false, &options->event_search},
    };
    for (size_t i = 0; i < countof(texts); i++) {
        if (texts[i].option != value.option)
            continue;
        const char **field = texts[i].field;
        AUTO_FREE char *joined =
            texts[i].is_list && *field ? alloc_printf("%s,%s", *field, value.text) : nullptr;
        *field = string_pool_intern_text(&options->strings, joined) ?: value.text;
        return true;
    }
    return false;
}

// Flags that are not listed here count only by having been given.
static void read_flag(struct options *options, int option)
{
    struct sampling_options *sampling = &options->sampling;
    struct view *view = &options->view;
    const struct {
        int on, off;
        bool *field;
    } flags[] = {
        {'a', 0, &sampling->target.all},
        {'i', 0, &sampling->target.no_inherit},
        {'W', 0, &sampling->weights},
        {OPT_MEM, 0, &sampling->memory},
        {OPT_IDLE, 0, &sampling->idle},
        {OPT_NO_BPF, 0, &sampling->no_bpf},
        {'g', 0, &view->show_chains},
        {OPT_NO_CHILDREN, OPT_CHILDREN, &view->ranking.self_only},
        {OPT_INLINE, OPT_NO_INLINE, &view->scope.inlines},
        {'z', 0, &view->zero_each_refresh},
        {'H', 0, &view->ranking.hierarchy},
        {'n', 0, &view->columns.samples},
        {OPT_SHOW_PERIOD, 0, &view->columns.period},
        {OPT_SHOW_CPU_MODES, 0, &view->columns.cpu_modes},
        {'K', 0, &view->scope.hide_kernel},
        {'U', 0, &view->scope.hide_user},
        {OPT_DEBUGINFOD, 0, &options->symbols.debuginfod},
        {OPT_NO_DEMANGLE, OPT_DEMANGLE, &options->symbols.no_demangle},
        {'v', 0, &options->verbose},
    };
    for (size_t i = 0; i < countof(flags); i++)
        if (option == flags[i].on || option == flags[i].off)
            *flags[i].field = option == flags[i].on;
}

static bool read_view_value(struct view *view, struct option_value value)
{
    uint64_t count = 0;
    bool ok, is_intel;
    switch (value.option) {
    case OPT_HALF_LIFE:
        return option_parse_duration(value, 0, &view->scope.window.half_life);
    case 's':
        return read_sort_keys(value, view);
    case OPT_SCALE:
        return option_parse_scale(value, &view->columns);
    case OPT_PERCENT_LIMIT:
        return option_parse_percent(value, &view->ranking.percent_limit);
    case OPT_FRAMES:
        return option_parse_frame_mode(value, &view->scope.frames);
    case OPT_PERCENTAGE:
        return option_parse_choice(value, "relative", "absolute", &view->ranking.of_everything);
    case 'M':
        ok = option_parse_choice(value, "att", "intel", &is_intel);
        view->syntax = is_intel ? DISASSEMBLER_INTEL : DISASSEMBLER_ATT;
        return ok;
    case 'w':
        return option_parse_widths(value, view->widths);
    case 'E':
        ok = option_parse_count(value, 0, INT32_MAX, &count);
        view->row_limit = count;
        return ok;
    case OPT_GROUP_SORT_INDEX:
        ok = option_parse_count(value, 0, GROUP_MAX - 1, &count);
        view->ranking.order.member = (uint8_t)count;
        return ok;
    default:
        return true;
    }
}

static bool read_value(struct options_parser *parser, struct option_value value)
{
    struct options *options = parser->options;
    struct sampling_options *sampling = &options->sampling;
    uint64_t count;
    switch (value.option) {
    case OPT_INPUT:
        arrput(options->inputs, value.text);
        return true;
    case OPT_SYMS:
        arrput(options->symbols.listings, value.text);
        return true;
    case 'e':
    case OPT_PFM_EVENTS:
        arrput(sampling->events,
               ((struct sampling_event_request){.list = value.text,
                                                .pfm_only = value.option == OPT_PFM_EVENTS}));
        return true;
    case OPT_FILTER:
        return add_filter(sampling, value);
    case 'F':
        return option_parse_frequency(value, &sampling->frequency);
    case 'c':
        return option_parse_count(value, 1, INT64_MAX, &sampling->period);
    case 'm':
        return option_parse_ring_pages(value, &sampling->ring_pages);
    case OPT_CALL_GRAPH:
        return option_parse_call_graph(value, sampling, &options->view);
    case OPT_MAX_STACK:
        if (!option_parse_count(value, 1, STACK_DEPTH_MAX, &count))
            return false;
        sampling->max_stack = (uint32_t)count;
        return true;
    case 'd':
        return option_parse_duration(value, 10 * MILLISECOND, &sampling->refresh);
    case OPT_DURATION:
        return option_parse_duration(value, MILLISECOND, &sampling->duration);
    case OPT_FIELDS:
        parser->fields_add = value.text[0] == '+';
        return columns_parse(value.text, &options->view.columns.fields, value.error);
    case OPT_FORMAT:
        return read_format(options, value);
    case OPT_MAX_MEMORY:
        return option_parse_size(value, MEMORY_MIN, &parser->max_memory);
    default:
        return read_text(options, value) || read_view_value(&options->view, value);
    }
}

static bool read_option(struct options_parser *parser, const struct argp_option *option,
                        const char *text)
{
    struct option_value value = {option->key, text, parser->error};
    bool is_repeated = parser->given[option->key];
    parser->given[option->key] = true;
    if (option->key == OPT_GROUP)
        return option_reject("--group", parser->error);
    if (is_repeated && (option->key == 'u' || option->key == 'G' || option->key == 'o'))
        return error_usage(parser->error, "give %s only once", option_get_name(option->key).text);
    if (!text) {
        read_flag(parser->options, option->key);
        return true;
    }
    if (!*text && !(option->flags & OPTION_ARG_OPTIONAL))
        return option_reject_value(value, "%s", option->arg);
    return read_value(parser, value);
}

// A word that belongs to no option.
static bool read_word(struct options_parser *parser, struct argp_state *state, const char *word)
{
    struct options *options = parser->options;
    if (state->quoted) {
        options->command = &state->argv[state->next - 1];
        state->next = state->argc;
    } else if (parser->given[OPT_LIST_EVENTS] && !options->event_search) {
        options->event_search = word;
    } else if (parser->given[OPT_INPUT]) {
        arrput(options->inputs, word);
    } else {
        return error_usage(parser->error,
                           "unexpected argument '%s'; use -p for a process, --input for a file, "
                           "or -- before a command",
                           word);
    }
    return true;
}

static error_t read_argument(int key, char *text, struct argp_state *state)
{
    struct options_parser *parser = state->input;
    const struct argp_option *option = option_find(key);
    if (key == ARGP_KEY_END && state->quoted && !parser->options->command) {
        error_usage(parser->error, "a command must follow --, as in: stacktop -- make -j8");
        return EINVAL;
    }
    if (!option && key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    bool ok = option ? read_option(parser, option, text) : read_word(parser, state, text);
    parser->unread = state->next;
    return ok ? 0 : EINVAL;
}

static const struct argp grammar = {
    .options = option_table,
    .parser = read_argument,
    .args_doc = "[-- COMMAND [ARGUMENT...]]",
    .doc = "Show which functions are using the CPU, live, with their callers.",
};

bool options_parse(struct options *options, int count, char **arguments, bool on_terminal,
                   struct error *error)
{
    *options = (struct options){
        .exporter = &exporter_table[0],
        .sampling.refresh = SECOND,
        .view.scope.window.half_life = 3 * SECOND,
    };
    struct options_parser parser = {options, error, on_terminal, .max_memory = MEMORY_DEFAULT,
                                    .unread = 1};
    error->kind = ERROR_NONE;
    if (argp_parse(&grammar, count, arguments, ARGP_IN_ORDER | ARGP_SILENT, nullptr, &parser) == 0)
        return options_resolve(&parser);
    return error->kind == ERROR_NONE && option_reject(arguments[parser.unread], error);
}

void options_deinit(struct options *options)
{
    arrfree(options->sampling.events);
    arrfree(options->symbols.listings);
    arrfree(options->inputs);
    string_pool_deinit(&options->strings);
}

void options_write_help(FILE *stream)
{
    AUTO_FREE char *doc = alloc_printf("%s\vSort keys:", grammar.doc);
    for (enum sort_key key = 0; key < KEY_COUNT; key++)
        alloc_append(&doc, " %s", key_get_info(key)->name);
    alloc_append(&doc, "\n\nFields, besides the sort keys:");
    for (enum column_kind kind = 0; kind < COLUMN_KEY; kind++)
        alloc_append(&doc, " %s", column_get_info(kind)->name);
    alloc_append(&doc, "\n\nFormats:");
    for (size_t i = 0; i < exporter_count; i++)
        alloc_append(&doc, " %s", exporter_table[i].name);
    alloc_append(&doc, "\n\nOn the screen, ? lists the keys. The manual is stacktop(1).");
    struct argp documented = grammar;
    documented.doc = doc;
    argp_help(&documented, stream, ARGP_HELP_SHORT_USAGE | ARGP_HELP_LONG | ARGP_HELP_DOC,
              "stacktop");
}
