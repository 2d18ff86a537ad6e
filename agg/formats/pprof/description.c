#include "agg/formats/pprof/description.h"

#include "base/text.h"

#include <jansson.h>

// Incremented when a label or a member changes its meaning, but not when one is added.
static constexpr int FORMAT_VERSION = 1;

// Keeps sums and differences of times from overflowing.
static constexpr nanos TIME_MAX = INT64_MAX / 4;

enum json_member_type { TEXT, FLAG, NUMBER };

// One table for each struct serves both directions.
struct json_member {
    const char *name;
    enum json_member_type type;
    size_t offset, size;
};

// `key` is part of the file format, and stays as it is when `field` is renamed.
#define MEMBER(key, owner, field, type)                                                            \
    {key, type, offsetof(struct owner, field), sizeof((struct owner *)0)->field}

static const struct json_member run_members[] = {
    MEMBER("host", run_info, host, TEXT),
    MEMBER("kernel", run_info, kernel, TEXT),
    MEMBER("target", run_info, target, TEXT),
    MEMBER("call_graph", run_info, call_graph, TEXT),
    MEMBER("cpu.vendor", run_info, cpu.vendor, TEXT),
    MEMBER("cpu.name", run_info, cpu.name, TEXT),
    MEMBER("cpu.family", run_info, cpu.family, NUMBER),
    MEMBER("cpu.model", run_info, cpu.model, NUMBER),
    MEMBER("cpu_count", run_info, cpu_count, NUMBER),
    MEMBER("wall_offset", run_info, wall_offset, NUMBER),
    MEMBER("ring_count", run_info, ring_count, NUMBER),
    MEMBER("ring_bytes", run_info, ring_bytes, NUMBER),
    MEMBER("is_system_wide", run_info, is_system_wide, FLAG),
    MEMBER("is_merged", run_info, is_merged, FLAG),
    {0},
};

static const struct json_member event_members[] = {
    MEMBER("name", event_info, name, TEXT),
    MEMBER("opened_as", event_info, opened_as, TEXT),
    MEMBER("frequency", event_info, frequency, NUMBER),
    MEMBER("period", event_info, period, NUMBER),
    MEMBER("leader", event_info, leader, NUMBER),
    MEMBER("thinned_by", event_info, thinned_by, NUMBER),
    MEMBER("is_on_demand", event_info, is_on_demand, FLAG),
    MEMBER("only_pid", event_info, only_pid, NUMBER),
    MEMBER("moved_at", event_info, moved_at, NUMBER),
    MEMBER("is_partial", event_info, is_partial, FLAG),
    MEMBER("has_cpu_time", event_info, has_cpu_time, FLAG),
    MEMBER("has_stacks", event_info, has_stacks, FLAG),
    MEMBER("has_weights", event_info, has_weights, FLAG),
    MEMBER("has_memory", event_info, has_memory, FLAG),
    MEMBER("has_branches", event_info, has_branches, FLAG),
    MEMBER("has_trace", event_info, has_trace, FLAG),
    MEMBER("has_parallelism", event_info, has_parallelism, FLAG),
    {0},
};

static const struct json_member slice_members[] = {
    MEMBER("span.start", description_slice, span.start, NUMBER),
    MEMBER("span.end", description_slice, span.end, NUMBER),
    MEMBER("counts.lost", description_slice, counts.lost, NUMBER),
    MEMBER("counts.throttled", description_slice, counts.throttled, NUMBER),
    MEMBER("counts.cpu_time", description_slice, counts.cpu_time, NUMBER),
    MEMBER("counts.own_cpu_time", description_slice, counts.own_cpu_time, NUMBER),
    MEMBER("counts.watched", description_slice, counts.watched, NUMBER),
    MEMBER("counts.gap", description_slice, counts.gap, NUMBER),
    {0},
};

static const struct {
    const char *name;
    struct value_type type;
} units[] = {
    {"count", {VALUE_COUNT, UNIT_NONE}},
    {"bytes", {VALUE_COUNT, UNIT_BYTES}},
    {"cpu_time", {VALUE_CPU_TIME, UNIT_NANOSECONDS}},
    {"cycles", {VALUE_CPU_TIME, UNIT_CYCLES}},
    {"wait_time", {VALUE_WAIT_TIME, UNIT_NANOSECONDS}},
    {"nanoseconds", {VALUE_COUNT, UNIT_NANOSECONDS}},
};

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a number of any size is copied as bytes");

static json_t *pack_struct(const struct json_member *members, const void *owner)
{
    json_t *object = json_object();
    for (const struct json_member *member = members; member->name; member++) {
        const char *field = (const char *)owner + member->offset;
        json_int_t number = 0;
        if (member->type != TEXT)
            memcpy(&number, field, member->size);
        json_object_set_new(object, member->name,
                            member->type == TEXT   ? json_string(field)
                            : member->type == FLAG ? json_boolean(number)
                                                   : json_integer(number));
    }
    return object;
}

// A missing member reads as zero.
static void unpack_struct(const struct json_member *members, const json_t *object, void *owner)
{
    for (const struct json_member *member = members; member->name; member++) {
        char *field = (char *)owner + member->offset;
        const json_t *value = json_object_get(object, member->name);
        json_int_t number = member->type == FLAG ? json_is_true(value) : json_integer_value(value);
        if (member->type == TEXT)
            text_copy(field, member->size, json_string_value(value) ?: "");
        else
            memcpy(field, &number, member->size);
    }
}

static json_t *pack_events(const struct run_info *run, bool is_filtered)
{
    json_t *events = json_array();
    for (size_t i = 0; i < run->event_count; i++) {
        struct event_info info = run->events[i];
        info.is_partial |= is_filtered;
        json_t *event = pack_struct(event_members, &info);
        // A gauge is saved as a count with an additional key, which older readers ignore.
        if (info.type.kind == VALUE_GAUGE) {
            json_object_set_new(event, "is_gauge", json_true());
            info.type.kind = VALUE_COUNT;
        }
        if (info.decimal_places)
            json_object_set_new(event, "decimal_places", json_integer(info.decimal_places));
        for (size_t index = 0; index < countof(units); index++)
            if (value_type_equals(info.type, units[index].type))
                json_object_set_new(event, "unit", json_string(units[index].name));
        json_array_append_new(events, event);
    }
    return events;
}

static json_t *pack_sockets(const struct run_info *run)
{
    size_t count = CPUS_MAX;
    while (count && !run->socket_of[count - 1])
        count--;
    json_t *sockets = json_array();
    for (size_t cpu = 0; cpu < count; cpu++)
        json_array_append_new(sockets, json_integer(run->socket_of[cpu]));
    return sockets;
}

static json_t *pack_slices(const struct profile *profile)
{
    const struct snapshot *snapshot = profile->snapshot;
    const struct profile_summary *summary = &profile->summary;
    const struct event_sums *sums = &summary->sums[0];
    json_t *slices = json_array();
    for (size_t i = 0; i < snapshot_get_slice_count(snapshot); i++) {
        struct description_slice slice = {snapshot_get_slice_span(snapshot, i),
                                          snapshot_get_slice_counts(snapshot, i)};
        // This time is distributed over the cycles, and only those in the zoom are saved.
        if (sums->period < sums->all_period)
            slice.counts.cpu_time *= sums->period / sums->all_period;
        if (slice.span.start >= summary->span.start && slice.span.end <= summary->span.end)
            json_array_append_new(slices, pack_struct(slice_members, &slice));
    }
    return slices;
}

static json_t *pack_notices(const char *filters, struct notices *notices)
{
    json_t *texts = notices_to_json(notices);
    if (*filters)
        json_array_insert_new(
            texts, 0,
            json_sprintf("saved with a zoom or filter (%s): the rest is left out", filters));
    return texts;
}

char *description_write(const struct profile *profile, struct notices *notices)
{
    const struct run_info *run = profile->summary.run;
    AUTO_FREE char *filters = scope_describe(&profile->scope);
    json_auto_t *root = json_pack("{si so so so so so}", "version", FORMAT_VERSION, "run",
                                  pack_struct(run_members, run), "sockets", pack_sockets(run),
                                  "events", pack_events(run, *filters), "slices",
                                  pack_slices(profile), "notices", pack_notices(filters, notices));
    return json_dumps(root, JSON_COMPACT);
}

static bool unpack_events(const json_t *events, struct run_info *run)
{
    run->event_count = MIN(json_array_size(events), EVENTS_MAX);
    for (size_t i = 0; i < run->event_count; i++) {
        const json_t *object = json_array_get(events, i);
        struct event_info *event = &run->events[i];
        unpack_struct(event_members, object, event);
        const char *unit = json_string_value(json_object_get(object, "unit")) ?: "";
        for (size_t index = 0; index < countof(units); index++)
            if (strcmp(unit, units[index].name) == 0)
                event->type = units[index].type;
        if (json_is_true(json_object_get(object, "is_gauge")))
            event->type.kind = VALUE_GAUGE;
        json_int_t places = json_integer_value(json_object_get(object, "decimal_places"));
        event->decimal_places = (uint16_t)places;
        if (places < 0 || places > DECIMAL_PLACES_MAX || event->leader > i ||
            run->events[event->leader].leader != event->leader)
            return false;
    }
    return true;
}

static bool is_valid_time(nanos time)
{
    return time >= 0 && time <= TIME_MAX;
}

static bool unpack_slices(const json_t *objects, struct description_slice **slices)
{
    nanos total_time = 0;
    for (size_t i = 0; i < json_array_size(objects); i++) {
        struct description_slice slice = {0};
        unpack_struct(slice_members, json_array_get(objects, i), &slice);
        const struct interval_counts *counts = &slice.counts;
        if (!is_valid_time(slice.span.start) || !is_valid_time(slice.span.end) ||
            slice.span.end < slice.span.start ||
            (i && slice.span.start != (*slices)[i - 1].span.end))
            return false;
        if (!is_valid_time(counts->throttled | counts->cpu_time | counts->own_cpu_time |
                           counts->watched | counts->gap) ||
            counts->gap > span_get_length(slice.span))
            return false;
        total_time += counts->throttled + counts->cpu_time + counts->own_cpu_time;
        if (!is_valid_time(total_time))
            return false;
        arrput(*slices, slice);
    }
    if (!arrlenu(*slices))
        arrput(*slices, ((struct description_slice){.span = {IMPORT_START, IMPORT_START}}));
    return true;
}

static bool unpack_run(const json_t *root, struct run_info *run)
{
    unpack_struct(run_members, json_object_get(root, "run"), run);
    const json_t *sockets = json_object_get(root, "sockets");
    for (size_t cpu = 0; cpu < CPUS_MAX; cpu++)
        run->socket_of[cpu] = json_integer_value(json_array_get(sockets, cpu));
    return run->cpu_count <= CPUS_MAX && run->wall_offset >= -TIME_MAX &&
           run->wall_offset <= 2 * TIME_MAX && unpack_events(json_object_get(root, "events"), run);
}

bool description_read(struct import *import, const char *json, struct description_slice **slices)
{
    const char *name = import->input->name;
    json_auto_t *root = json_loads(json, 0, nullptr);
    json_int_t version = json_integer_value(json_object_get(root, "version"));
    if (version > FORMAT_VERSION)
        return error_fail(import->error,
                          "%s has labels of version %lld, and this stacktop reads up to %d; use a "
                          "newer stacktop, or pprof",
                          name, version, FORMAT_VERSION);
    if (version < 1 || !unpack_run(root, &import->run) ||
        !unpack_slices(json_object_get(root, "slices"), slices))
        return error_fail(import->error,
                          "%s is damaged (its description of the run); copy or save it again",
                          name);

    const json_t *notices = json_object_get(root, "notices");
    for (size_t i = 0; i < json_array_size(notices); i++) {
        const char *text = json_string_value(json_array_get(notices, i));
        if (text)
            notices_post(import->sink->notices, text, "%s: %s", basename(name), text);
    }
    return true;
}
