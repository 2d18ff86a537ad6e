#include "agg/formats/pprof/run_layout.h"

#include "base/text.h"

static constexpr nanos DURATION_MAX = SECOND * 3600 * 24 * 365 * 10;

// pprof keeps every comment when it merges files, and then no single description matches the
// samples.
static const char *find_description(struct decoder *decoder)
{
    const char *found = nullptr;
    for (size_t i = 0; i < decoder->header->n_comments; i++) {
        const char *comment = decoder_get_string(decoder, decoder->header->comments[i]);
        if (strncmp(comment, DESCRIPTION_PREFIX, strlen(DESCRIPTION_PREFIX)) != 0)
            continue;
        if (found)
            return nullptr;
        found = comment + strlen(DESCRIPTION_PREFIX);
    }
    return found;
}

static bool read_from_description(struct run_layout *layout, struct decoder *decoder,
                                  const char *description)
{
    if (!description_read(decoder->import, description, &layout->slices))
        return false;
    layout->is_stacktop = true;
    for (size_t i = 0; i < decoder->header->n_sample_types; i++)
        layout->events[i] = (struct run_layout_event){i, 1};
    return decoder->import->run.event_count == decoder->header->n_sample_types ||
           decoder_fail_corrupt(decoder, "sample types that differ from its description");
}

// The nanoseconds in a unit, or 0 if it is not a unit of time.
static nanos get_time_scale(const char *unit)
{
    static const struct {
        const char *name;
        nanos scale;
    } units[] = {
        {"nanoseconds", 1},
        {"microseconds", MICROSECOND},
        {"milliseconds", MILLISECOND},
        {"seconds", SECOND},
    };
    for (size_t i = 0; i < countof(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            return units[i].scale;
    return 0;
}

static void add_event(struct run_layout *layout, struct decoder *decoder, size_t value_index,
                      bool is_timed)
{
    const Pprof__Profile *header = decoder->header;
    const Pprof__ValueType *type = header->sample_types[value_index];
    const char *name = decoder_get_string(decoder, type->name);
    const char *unit = decoder_get_string(decoder, type->unit);
    nanos scale = get_time_scale(unit);

    struct run_info *run = &decoder->import->run;
    struct event_info *event = &run->events[run->event_count];
    *event = (struct event_info){.leader = run->event_count, .has_stacks = true};
    layout->events[run->event_count++] = (struct run_layout_event){value_index, scale ?: 1};
    TEXT_COPY(event->name, *name ? name : IMPORT_UNKNOWN);
    if (strcmp(unit, "bytes") == 0)
        event->type = VALUE_TYPE_BYTES;
    else if (scale && is_timed)
        event->type = strstr(name, "cpu") || strstr(name, "clock") ? VALUE_TYPE_CPU_TIME
                                                                   : VALUE_TYPE_WAIT_TIME;
    else if (scale)
        event->type.unit = UNIT_NANOSECONDS;
    // Go's heap and goroutine profiles give levels at one instant.
    if (strncmp(name, "inuse_", strlen("inuse_")) == 0 || strcmp(name, "goroutine") == 0)
        event->type.kind = VALUE_GAUGE;
    if (scale && header->period > 0 && header->period_type &&
        header->period_type->name == type->name)
        event->frequency = SECOND / scale / header->period;
}

static void read_from_header(struct run_layout *layout, struct decoder *decoder)
{
    const Pprof__Profile *header = decoder->header;
    size_t count = header->n_sample_types, default_index = count - 1;
    for (size_t i = 0; i < count; i++)
        if (header->default_type && header->sample_types[i]->name == header->default_type)
            default_index = i;

    // Without a duration there is no rate, and so no CPU%.
    bool is_timed = header->duration > 0 && header->duration < DURATION_MAX;
    add_event(layout, decoder, default_index, is_timed);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(decoder_get_string(decoder, header->sample_types[i]->name), "samples") == 0)
            layout->count_index = (ptrdiff_t)i;
        else if (i != default_index)
            add_event(layout, decoder, i, is_timed);
    }
    if (header->wall_start > 0 && header->wall_start < INT64_MAX / 2)
        decoder->import->run.wall_offset = header->wall_start - IMPORT_START;
    struct span span = {IMPORT_START, IMPORT_START + (is_timed ? header->duration : 0)};
    arrput(layout->slices, (struct description_slice){.span = span});
}

bool run_layout_read(struct run_layout *layout, struct decoder *decoder)
{
    *layout = (struct run_layout){.count_index = -1};
    if (!decoder->header->n_sample_types)
        return decoder_fail_corrupt(decoder, "no sample type");
    if (decoder->header->n_sample_types > EVENTS_MAX)
        return decoder_fail_limit(decoder, EVENTS_MAX, "sample types");
    const char *description = find_description(decoder);
    if (description)
        return read_from_description(layout, decoder, description);
    read_from_header(layout, decoder);
    return !decoder->has_failed;
}
