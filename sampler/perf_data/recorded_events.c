#include "sampler/perf_data/recorded_events.h"

#include "agg/formats/perf_script/event_name.h"
#include "base/text.h"
#include "sampler/event_spec/attributes.h"
#include "sampler/event_spec/providers.h"
#include "sampler/perf_data/off_cpu_sample.h"

// For a truncated file, which has no event names.
static void set_name_from_attr(const struct perf_event_attr *attr, struct event_info *event)
{
    // The upper half of a hardware event's config selects a PMU.
    uint64_t config = attr->type == PERF_TYPE_HARDWARE ? (uint32_t)attr->config : attr->config;
    const char *name = generic_get_name(attr->type, config);
    if (name)
        TEXT_COPY(event->name, name);
    else
        snprintf(event->name, sizeof event->name, "type-%u:%#llx", attr->type, attr->config);
}

static struct value_type get_value_type(const struct recording_event *recorded)
{
    const struct perf_event_attr *attr = &recorded->attr;
    if (event_attr_is_clock(attr))
        return VALUE_TYPE_CPU_TIME;
    if (attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES)
        return VALUE_TYPE_CYCLES;
    return recording_event_is_off_cpu(recorded) ? VALUE_TYPE_WAIT_TIME : VALUE_TYPE_COUNT;
}

static bool has_lbr_stacks(const struct perf_event_attr *attr)
{
    return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
           attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

static struct event_info describe_event(const struct recording_event *recorded,
                                        const struct perf_event_attr *attr, bool *is_hybrid)
{
    struct event_info event = {.type = get_value_type(recorded)};
    attributes_describe(attr, &event);
    // Other tools request these with combinations of fields that stacktop does not use.
    event.has_stacks |= attr->sample_type & PERF_SAMPLE_STACK_USER || has_lbr_stacks(attr);
    event.has_trace &= attr->type == PERF_TYPE_TRACEPOINT;
    *is_hybrid = perf_event_set_name_without_pmu(recorded->name, &event) || !recorded->name[0];
    if (!event.name[0])
        TEXT_COPY(event.name, recorded->name);
    if (!event.name[0])
        set_name_from_attr(attr, &event);
    snprintf(event.opened_as, sizeof event.opened_as,
             "recorded as type %u, config %#llx, precision %u%s%s", attr->type, attr->config,
             (unsigned)attr->precise_ip, attr->exclude_kernel ? ", no kernel" : "",
             attr->exclude_user ? ", no user" : "");
    return event;
}

static void describe_call_graph(const struct perf_event_attr *attr, struct run_info *run)
{
    if (has_lbr_stacks(attr))
        TEXT_COPY(run->call_graph, "lbr");
    else if (attr->sample_type & PERF_SAMPLE_STACK_USER)
        snprintf(run->call_graph, sizeof run->call_graph, "dwarf,%u", attr->sample_stack_user);
    else if (attr->sample_type & PERF_SAMPLE_CALLCHAIN)
        TEXT_COPY(run->call_graph, "fp");
}

static bool is_same_pmu(const struct recording_event *a, const struct recording_event *b)
{
    return a->attr.type == b->attr.type && a->attr.config >> 32 == b->attr.config >> 32;
}

// The earlier event of this name on another core type, or else the next free index.
static size_t find_hybrid_event(const struct recording *recording, size_t index, const char *name,
                                const struct run_info *run, const struct stream *streams)
{
    for (size_t i = 0; i < index; i++)
        if (streams[i].role == STREAM_SAMPLES &&
            strcmp(run->events[streams[i].event].name, name) == 0 &&
            !is_same_pmu(&recording->events[i], &recording->events[index]))
            return streams[i].event;
    return run->event_count;
}

// A group's events must directly follow their leader. Those past GROUP_MAX are ungrouped.
static event_index find_leader(const struct run_info *run, const struct stream *leader)
{
    size_t next = run->event_count;
    bool can_join = leader && leader->role == STREAM_SAMPLES && next - leader->event < GROUP_MAX &&
                    run->events[next - 1].leader == leader->event;
    return can_join ? leader->event : next;
}

bool recorded_events_describe(const struct recording *recording, struct run_info *run,
                              struct stream streams[RECORDING_EVENTS_MAX])
{
    TEXT_COPY(run->call_graph, "none");
    for (size_t i = 0; i < arrlenu(recording->events); i++) {
        const struct recording_event *recorded = &recording->events[i];
        streams[i] = (struct stream){.attr = recorded->attr, .role = STREAM_SIDEBAND};
        if (recorded->attr.type == PERF_TYPE_SOFTWARE &&
            recorded->attr.config == PERF_COUNT_SW_DUMMY)
            continue;
        if (recording_event_is_off_cpu(recorded) && recorded->attr.sample_type & PERF_SAMPLE_RAW)
            streams[i].attr = off_cpu_sample_convert_attr(recorded->attr);
        bool is_hybrid;
        struct event_info event = describe_event(recorded, &streams[i].attr, &is_hybrid);
        size_t index = is_hybrid ? find_hybrid_event(recording, i, event.name, run, streams)
                                 : run->event_count;
        if (index == EVENTS_MAX)
            return false;
        if (index == run->event_count) {
            event.leader =
                find_leader(run, recorded->leader < i ? &streams[recorded->leader] : nullptr);
            run->events[run->event_count++] = event;
        }
        streams[i].role = STREAM_SAMPLES;
        streams[i].event = index;
        describe_call_graph(&recorded->attr, run);
    }
    return !recording->has_too_many_events;
}
