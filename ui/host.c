#include "ui/host.h"

#include "base/text.h"
#include "sampler/doctor.h"
#include "sampler/event_spec/event_listing.h"

enum { NAME_WIDTH_MAX = 44 }; // A longer name pushes its own line along.

static void write_cell(FILE *stream, const char *text, size_t width)
{
    AUTO_FREE char *clean = text_clean(text ? text : "");
    fprintf(stream, width ? "%-*s  " : "%-*s\n", (int)width, clean);
}

bool host_write_findings(FILE *stream, struct error *error)
{
    static const char *const status_names[] = {
        [DOCTOR_SUPPORTED] = "yes", [DOCTOR_LIMITED] = "limited", [DOCTOR_UNSUPPORTED] = "no"};
    bool can_sample = false;
    AUTO_ARRAY struct doctor_diagnostic *findings = doctor_check_host(&kernel_real, &can_sample);
    size_t width = 0;
    for (size_t i = 0; i < arrlenu(findings); i++)
        width = MAX(width, strlen(findings[i].topic));
    for (size_t i = 0; i < arrlenu(findings); i++) {
        write_cell(stream, findings[i].topic, width);
        write_cell(stream, status_names[findings[i].status], strlen(status_names[DOCTOR_LIMITED]));
        write_cell(stream, findings[i].detail, 0);
    }
    return can_sample ||
           error_fail(error,
                      "nothing can be sampled here; the findings give the cause and the remedy");
}

static void write_event(FILE *stream, const char *const cells[4], size_t name_width,
                        size_t source_width)
{
    write_cell(stream, cells[0], name_width);
    write_cell(stream, cells[1], source_width);
    write_cell(stream, cells[2], strlen("Opens"));
    write_cell(stream, cells[3], 0);
}

bool host_write_events(FILE *stream, const char *search, struct error *error)
{
    struct event_listing *events = event_listing_search(&kernel_real, search);
    size_t count = arrlenu(events), name_width = strlen("Event"), source_width = strlen("Source");
    for (size_t i = 0; i < count; i++) {
        name_width = MAX(name_width, MIN(strlen(events[i].name), NAME_WIDTH_MAX));
        source_width = MAX(source_width, strlen(events[i].source));
    }
    if (count)
        write_event(stream, (const char *[]){"Event", "Source", "Opens", "Description"}, name_width,
                    source_width);
    for (const struct event_listing *event = events; event < events + count; event++) {
        const char *cells[] = {event->name, event->source, event->can_open ? "yes" : "no",
                               event->description};
        write_event(stream, cells, name_width, source_width);
    }
    event_listing_free(events);
    return count ||
           error_fail(error, "no event mentions '%s'; --list-events alone lists them all", search);
}
