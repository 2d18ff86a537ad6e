#include "sampler/event_spec/tracepoints.h"

#include <errno.h>
#include <event-parse.h>
#include <fnmatch.h>

void tracepoints_deinit(struct tracepoints *tracepoints)
{
    if (!tracepoints->formats)
        return;
    tep_free(tracepoints->formats);
    close(tracepoints->directory);
    tracepoints->formats = nullptr;
}

bool tracepoints_open(struct tracepoints *tracepoints, struct error *error)
{
    if (tracepoints->formats)
        return true;
    tracepoints->directory = tracepoints->kernel->open_tracefs(tracepoints->kernel);
    if (tracepoints->directory < 0)
        return error_fail(error, "tracepoints need tracefs, which %s",
                          errno == EPERM || errno == EACCES
                              ? "this user may neither read nor mount: run with sudo"
                              : "is not mounted: `mount -t tracefs tracefs /sys/kernel/tracing`");
    tep_set_loglevel(TEP_LOG_NONE);
    tracepoints->formats = tep_alloc();
    tep_set_long_size(tracepoints->formats, sizeof(long));
    return true;
}

static void match_in_system(int tracefs, const char *system, const char *pattern, char ***names)
{
    AUTO_PROCFS_NAMES char **events = procfs_list_directory(tracefs, "events/%s", system);
    for (size_t i = 0; i < arrlenu(events); i++) {
        bool is_control = strcmp(events[i], "enable") == 0 || strcmp(events[i], "filter") == 0;
        if (!is_control && fnmatch(pattern, events[i], 0) == 0)
            arrput(*names, alloc_printf("%s:%s", system, events[i]));
    }
}

char **tracepoints_match_names(struct tracepoints *tracepoints, const char *pattern)
{
    struct error ignored;
    const char *colon = strchr(pattern, ':');
    if (!colon || !tracepoints_open(tracepoints, &ignored))
        return nullptr;
    AUTO_FREE char *system_pattern = alloc_substring(pattern, colon - pattern);
    AUTO_PROCFS_NAMES char **systems = procfs_list_directory(tracepoints->directory, "events");
    char **names = nullptr;
    for (size_t i = 0; i < arrlenu(systems); i++)
        if (fnmatch(system_pattern, systems[i], 0) == 0)
            match_in_system(tracepoints->directory, systems[i], colon + 1, &names);
    return names;
}

static char *read_file(const struct tracepoints *tracepoints, const char *name, const char *file)
{
    int system_length = strcspn(name, ":");
    return procfs_read_text(tracepoints->directory, "events/%.*s/%s/%s", system_length, name,
                            name + system_length + 1, file);
}

bool tracepoints_encode_event(struct tracepoints *tracepoints, const char *name,
                              struct event_spec *event, struct error *error)
{
    AUTO_FREE char *text = read_file(tracepoints, name, "format");
    if (!text)
        return error_fail(error, "cannot read the format of tracepoint %s: %m", name);
    AUTO_FREE char *format = alloc_printf("%s\n", text);
    AUTO_FREE char *system = alloc_substring(name, strcspn(name, ":"));
    // If the library cannot parse the print format, it still returns the event and its fields.
    tep_parse_format(tracepoints->formats, &event->tracepoint, format, strlen(format), system);
    if (!event->tracepoint)
        return error_fail(error, "cannot parse the format of tracepoint %s", name);
    arrput(event->encodings, event_make_encoding(PERF_TYPE_TRACEPOINT, event->tracepoint->id));
    return true;
}

void tracepoints_visit_events(struct tracepoints *tracepoints, struct event_visitor *visitor)
{
    AUTO_PROCFS_NAMES char **names = tracepoints_match_names(tracepoints, "*:*");
    for (size_t i = 0; i < arrlenu(names); i++) {
        AUTO_FREE char *id = read_file(tracepoints, names[i], "id");
        if (!id)
            continue;
        struct event_encoding encoding = event_make_encoding(PERF_TYPE_TRACEPOINT, atoi(id));
        visitor->visit(visitor, names[i], "tracepoint", "", &encoding);
    }
}
