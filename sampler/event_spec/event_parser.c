#include "sampler/event_spec/event_parser.h"

#include "base/text.h"
#include "sampler/event_spec/event_listing.h"
#include "sampler/event_spec/providers.h"

#define MODIFIER_LETTERS "ukhGHIDepPSW"

static constexpr int NAME_LENGTH_MAX = 512;

struct event_parser {
    struct event_spec_list *list;
    const struct kernel_ops *kernel;
    const struct sampling_event_request *request;
    struct error *error;
};

static bool are_modifiers(const char *text)
{
    return *text && !text[strspn(text, MODIFIER_LETTERS ":")];
}

// S and W are accepted and ignored: each event of a group is sampled separately.
static bool add_modifiers(struct event_modifiers *modifiers, const char *letters,
                          struct error *error)
{
    if (*letters && !are_modifiers(letters))
        return error_usage(error, "'%s' is not a set of event modifiers (" MODIFIER_LETTERS ")",
                           letters);
    for (const char *letter = letters; *letter; letter++) {
        modifiers->user |= *letter == 'u';
        modifiers->kernel |= *letter == 'k';
        modifiers->hypervisor |= *letter == 'h';
        modifiers->guest |= *letter == 'G';
        modifiers->host |= *letter == 'H';
        modifiers->non_idle |= *letter == 'I';
        modifiers->pinned |= *letter == 'D';
        modifiers->exclusive |= *letter == 'e';
        modifiers->use_max_precision |= *letter == 'P';
        if (*letter == 'p' && ++modifiers->precision > 3)
            return error_usage(error, "':%s' is too precise: the maximum is :ppp", letters);
    }
    return true;
}

// Takes ownership of the event's encodings.
static bool add_event(struct event_parser *parser, struct event_spec *event, const char *modifiers)
{
    event->leader = arrlenu(parser->list->events);
    arrput(parser->list->events, *event);
    if (arrlenu(parser->list->events) >= EVENTS_MAX) // One is reserved for off-cpu.
        return error_usage(parser->error, "too many events: the limit is %d", EVENTS_MAX - 1);
    return add_modifiers(&arrlast(parser->list->events).modifiers, modifiers, parser->error);
}

static enum event_lookup find_tracepoints(struct event_parser *parser, const char *pattern,
                                          const char *modifiers)
{
    struct tracepoints *tracepoints = &parser->list->tracepoints;
    AUTO_PROCFS_NAMES char **names = tracepoints_match_names(tracepoints, pattern);
    for (size_t i = 0; i < arrlenu(names); i++) {
        struct event_spec event = {.filter = parser->request->filter};
        snprintf(event.name, sizeof event.name, "%s%s%s", names[i], *modifiers ? ":" : "",
                 modifiers);
        if (!tracepoints_encode_event(tracepoints, names[i], &event, parser->error) ||
            !add_event(parser, &event, modifiers))
            return EVENT_LOOKUP_FAILED;
    }
    return names ? EVENT_LOOKUP_FOUND : EVENT_LOOKUP_UNKNOWN;
}

static bool fail_unknown_event(struct event_parser *parser, const char *name)
{
    // Tracepoint names are lower case, and libpfm4's are mostly upper case.
    bool may_be_tracepoint = strchr(name, ':') && !strstr(name, "::") && name[0] >= 'a';
    if (may_be_tracepoint && !tracepoints_open(&parser->list->tracepoints, parser->error))
        return false;
    AUTO_FREE char *nearest = event_listing_find_nearest(&parser->list->tracepoints, name);
    if (nearest)
        return error_usage(parser->error, "unknown event '%s': did you mean '%s'?", name, nearest);
    return error_usage(parser->error, "unknown event '%s': --list-events shows the names", name);
}

// pmu/terms/modifiers
static bool parse_pmu_event(struct event_parser *parser, char *text, struct event_spec *event)
{
    const char *pmu = strsep(&text, "/"), *terms = strsep(&text, "/");
    if (!text)
        return error_usage(parser->error, "event '%s' lacks its closing '/'", event->name);
    return pmu_encode_event(parser->kernel, pmu, terms, event, parser->error) &&
           add_event(parser, event, text + (*text == ':'));
}

static bool parse_named_event(struct event_parser *parser, char *name, struct event_spec *event)
{
    size_t length = strcspn(name, ":");
    AUTO_FREE char *head = alloc_substring(name, length);
    if (!parser->request->pfm_only && generic_find_event(head, event))
        return add_event(parser, event, name + length + (name[length] == ':'));

    char *colon = strrchr(name, ':');
    const char *modifiers = "";
    if (colon && are_modifiers(colon + 1)) {
        *colon = 0;
        modifiers = colon + 1;
    }
    enum event_lookup result = EVENT_LOOKUP_UNKNOWN;
    if (!parser->request->pfm_only) {
        result = find_tracepoints(parser, name, modifiers);
        if (result != EVENT_LOOKUP_UNKNOWN)
            return result == EVENT_LOOKUP_FOUND;
        result = pmu_find_event(parser->kernel, name, event, parser->error);
    }
    if (result == EVENT_LOOKUP_UNKNOWN)
        result = libpfm_find_event(name, event, parser->error);
    if (result == EVENT_LOOKUP_FOUND)
        return add_event(parser, event, modifiers);
    arrfree(event->encodings);
    return result == EVENT_LOOKUP_UNKNOWN && fail_unknown_event(parser, name);
}

// Parses up to the next comma or brace outside a PMU's terms.
static bool parse_event(struct event_parser *parser, const char **cursor)
{
    const char *start = *cursor + strspn(*cursor, " "), *end = start;
    for (bool in_terms = false; *end && (in_terms || !strchr(",{}", *end)); end++)
        in_terms ^= *end == '/';
    *cursor = end;
    while (end > start && end[-1] == ' ')
        end--;
    if (end == start)
        return error_usage(parser->error, "a name is missing in the list of events '%s'",
                           parser->request->list);
    if (end - start > NAME_LENGTH_MAX)
        return error_usage(parser->error, "an event name has %td bytes; the limit is %d",
                           end - start, NAME_LENGTH_MAX);
    AUTO_FREE char *text = alloc_substring(start, end - start);
    struct event_spec event = {0};
    TEXT_COPY(event.name, text);
    return strchr(text, '/') ? parse_pmu_event(parser, text, &event)
                             : parse_named_event(parser, text, &event);
}

static bool form_group(struct event_parser *parser, size_t first, const char *modifiers)
{
    struct event_spec *events = parser->list->events;
    if (arrlenu(events) - first > GROUP_MAX)
        return error_usage(parser->error, "a group holds at most %d events", GROUP_MAX);
    for (size_t i = first; i < arrlenu(events); i++) {
        events[i].leader = first;
        events[i].in_group = true;
        if (!add_modifiers(&events[i].modifiers, modifiers, parser->error))
            return false;
    }
    return true;
}

// {event,event}:modifiers
static bool parse_group(struct event_parser *parser, const char **cursor)
{
    size_t first = arrlenu(parser->list->events);
    do {
        ++*cursor;
        if (!parse_event(parser, cursor))
            return false;
    } while (**cursor == ',');
    if (**cursor != '}')
        return error_usage(parser->error, "a group in '%s' lacks its closing '}'",
                           parser->request->list);
    *cursor += 1 + ((*cursor)[1] == ':');
    AUTO_FREE char *modifiers = alloc_substring(*cursor, strcspn(*cursor, ","));
    *cursor += strlen(modifiers);
    return form_group(parser, first, modifiers);
}

static bool parse_request(struct event_parser *parser, const struct sampling_event_request *request)
{
    parser->request = request;
    size_t first = arrlenu(parser->list->events);
    const char *cursor = request->list;
    for (;; cursor++) {
        cursor += strspn(cursor, " ");
        if (!(*cursor == '{' ? parse_group(parser, &cursor) : parse_event(parser, &cursor)))
            return false;
        if (*cursor != ',')
            break;
    }
    if (*cursor)
        return error_usage(parser->error, "unexpected '%c' in '%s'", *cursor, request->list);
    bool has_tracepoint = false;
    for (size_t i = first; i < arrlenu(parser->list->events); i++)
        has_tracepoint |= parser->list->events[i].tracepoint != nullptr;
    return !request->filter || has_tracepoint ||
           error_usage(parser->error, "--filter needs a tracepoint, and '%s' contains none",
                       request->list);
}

static bool add_memory_events(struct event_parser *parser)
{
    static const char *const names[] = {"mem-loads", "mem-stores"};
    for (size_t i = 0; i < countof(names); i++) {
        struct event_spec event = {0};
        TEXT_COPY(event.name, names[i]);
        if (pmu_find_event(parser->kernel, names[i], &event, parser->error) == EVENT_LOOKUP_FOUND)
            add_event(parser, &event, "P");
        else
            arrfree(event.encodings);
    }
    if (parser->list->events)
        return true;
    if (pmu_exists(parser->kernel, "ibs_op"))
        return parse_request(parser, &(struct sampling_event_request){.list = "ibs_op//"});
    return error_fail(parser->error, "--mem needs a processor that samples loads and stores (Intel "
                                     "PEBS, AMD IBS), and this machine shows none");
}

bool event_parser_parse(struct event_spec_list *list, const struct sampling_options *options,
                        const struct kernel_ops *kernel, struct error *error)
{
    *list = (struct event_spec_list){.tracepoints.kernel = kernel};
    struct event_parser parser = {.list = list, .kernel = kernel, .error = error};
    for (size_t i = 0; i < arrlenu(options->events); i++)
        if (!parse_request(&parser, &options->events[i]))
            return false;
    if (list->events)
        return true;
    if (options->memory)
        return add_memory_events(&parser);
    struct event_spec cycles = {.name = "cycles", .is_default = true};
    return generic_find_event(cycles.name, &cycles) && add_event(&parser, &cycles, "");
}

void event_parser_free_list(struct event_spec_list *list)
{
    for (size_t i = 0; i < arrlenu(list->events); i++)
        arrfree(list->events[i].encodings);
    arrfree(list->events);
    tracepoints_deinit(&list->tracepoints);
}
