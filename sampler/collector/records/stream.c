#include "sampler/collector/records/stream.h"

#include "sampler/collector/records/sideband.h"

// One perf event id: a descriptor, with all its inherited copies.
struct stream_counter {
    stream_index stream;
    uint64_t last_reading;
};

// With a `cpu`, the counter of `stream` whose samples count there. With CPU_UNKNOWN, the thread's
// own reading of an inherited counter.
struct stream_thread_counter {
    uint64_t id;
    uint64_t last_reading;
    stream_index stream;
    cpu_index cpu;
};

stream_index stream_table_add(struct stream_table *streams, const struct stream *stream)
{
    stream_index index = arrlenu(streams->all);
    arrput(streams->all, *stream);
    streams->expects_build_id |= stream->attr.build_id;
    if (stream->attr.ksymbol)
        streams->ksymbol_source = index;

    // Without PERF_SAMPLE_PERIOD, the period is read from `sample_period`, a union with
    // `sample_freq`.
    struct perf_event_attr *attr = &streams->all[index].attr;
    if (attr->freq || !attr->sample_period)
        attr->sample_period = 1;
    return index;
}

void stream_table_add_id(struct stream_table *streams, stream_index stream, uint64_t id)
{
    uint32_t index = stream_ids_intern(&streams->ids, id);
    arrsetlen(streams->counters, streams->ids.index.count);
    streams->counters[index] = (struct stream_counter){.stream = stream};
}

void stream_table_deinit(struct stream_table *streams)
{
    arrfree(streams->all);
    arrfree(streams->counters);
    stream_ids_deinit(&streams->ids);
}

static struct stream_counter *find_counter(const struct stream_table *streams, uint64_t id)
{
    uint32_t index = stream_ids_find(&streams->ids, id);
    return index == ID_NONE ? nullptr : &streams->counters[index];
}

const struct stream *stream_table_find(const struct stream_table *streams,
                                       const struct perf_event_header *record)
{
    const struct stream *first = streams->all;
    if (arrlenu(streams->all) <= 1)
        return first;
    // Its trailer cannot be found from the end, so neither can its id.
    if (record->type == PERF_RECORD_KSYMBOL)
        return &streams->all[streams->ksymbol_source];

    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    uint64_t id = is_sample ? raw_sample_peek_id(record, first->attr.sample_type)
                            : sideband_peek_id(record, first->attr.sample_type);
    const struct stream_counter *counter = find_counter(streams, id);
    if (counter)
        return &streams->all[counter->stream];
    // perf writes the records that it synthesizes in the first event's layout, with no id.
    return is_sample && id ? nullptr : first;
}

// The first sample of a stream on a CPU selects the counter. The search is move-to-front.
bool stream_table_is_duplicate(const struct stream_table *streams, const struct stream *stream,
                               const struct record_origin *origin,
                               struct stream_thread_counter **thread_counters)
{
    if (!stream->per_task || origin->cpu == CPU_UNKNOWN || origin->tid <= 0)
        return false;
    struct stream_thread_counter key = {
        .id = origin->id, .stream = stream - streams->all, .cpu = origin->cpu};
    struct stream_thread_counter *counters = *thread_counters;
    size_t index = 0, count = arrlenu(counters);
    while (index < count &&
           (counters[index].stream != key.stream || counters[index].cpu != key.cpu))
        index++;
    if (index == count)
        arrput(counters, key);
    struct stream_thread_counter found = counters[index];
    counters[index] = counters[0];
    counters[0] = found;
    *thread_counters = counters;
    return found.id != origin->id;
}

static uint64_t *get_thread_reading(struct stream_thread_counter **counters, uint64_t id)
{
    for (size_t i = 0; i < arrlenu(*counters); i++) {
        if ((*counters)[i].id == id && (*counters)[i].cpu == CPU_UNKNOWN)
            return &(*counters)[i].last_reading;
    }
    arrput(*counters, ((struct stream_thread_counter){.id = id, .cpu = CPU_UNKNOWN}));
    return &arrlast(*counters).last_reading;
}

void stream_table_read_group(struct stream_table *streams, const struct raw_sample *sample,
                             struct stream_thread_counter **thread_counters,
                             struct stream_value **values)
{
    const struct raw_sample_readings *readings = &sample->readings;
    for (size_t i = 0; i < readings->count; i++) {
        const uint64_t *reading = readings->first + i * readings->stride;
        uint64_t id = reading[readings->id_offset];
        struct stream_counter *counter = find_counter(streams, id);
        if (!counter)
            continue;
        const struct stream *member = &streams->all[counter->stream];
        uint64_t *last = sample->attr->inherit ? get_thread_reading(thread_counters, id)
                                               : &counter->last_reading;
        uint64_t period = *reading >= *last ? *reading - *last : *reading;
        *last = *reading;
        if (period && member->role == STREAM_SAMPLES)
            arrput(*values, ((struct stream_value){member->event, period}));
    }
}
