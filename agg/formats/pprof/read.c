#include "agg/formats/pprof/code_reader.h"
#include "agg/formats/pprof/differences.h"
#include "agg/formats/pprof/pprof.h"
#include "agg/formats/pprof/run_layout.h"

static constexpr int64_t ABSENT = -1;

// The labels of one pprof sample, by pprof_key: numbers, or indexes of strings.
struct raw_labels {
    int64_t values[PPROF_KEY_COUNT];
    label_mask masks[LABEL_SCOPE_COUNT];
};

struct pprof_reader {
    struct decoder decoder;
    struct run_layout layout;
    struct code_reader code;
    struct identity_table task_hashes;
    struct sample_task *tasks; // By id in task_hashes.
    struct frame *stack;
    struct differences differences;
    size_t slice;
    struct description_slice early_slice; // The open slice of advance_early_slices.
    bool has_begun;
};

static struct raw_labels read_raw_labels(struct pprof_reader *reader, const Pprof__Sample *sample)
{
    struct raw_labels raw = {
        .values = {[PPROF_KEY_TIME] = ABSENT, [PPROF_KEY_SAMPLES] = 1, [PPROF_KEY_EVENT] = ABSENT},
    };
    for (size_t i = 0; i < sample->n_labels; i++) {
        const Pprof__Label *label = sample->labels[i];
        enum pprof_key key = decoder_get_key(&reader->decoder, label->key);
        const struct label_descriptor *descriptor =
            key < PPROF_KEY_TIME ? &label_descriptors[key] : nullptr;
        // In other programs' files, a key such as "time" may mean anything.
        bool is_trusted =
            reader->layout.is_stacktop || (descriptor && descriptor->scope == LABEL_SCOPE_TASK);
        bool is_string = descriptor && (descriptor->type == LABEL_TYPE_TEXT ||
                                        descriptor->type == LABEL_TYPE_ENUM);
        if (key == PPROF_KEY_COUNT || !is_trusted || (is_string ? label->number : label->text))
            continue;
        raw.values[key] = label->text ?: label->number;
        if (descriptor)
            raw.masks[descriptor->scope] |= label_get_bit((enum label_id)key);
    }
    return raw;
}

static void decode_labels(struct pprof_reader *reader, const struct raw_labels *raw,
                          enum label_scope scope, struct label_values *labels)
{
    for (label_mask rest = raw->masks[scope]; rest;) {
        enum label_id label = label_mask_pop(&rest);
        int64_t value = raw->values[label];
        switch (label_descriptors[label].type) {
        case LABEL_TYPE_TEXT:
            label_values_set_text(labels, label, decoder_get_string(&reader->decoder, value));
            break;
        case LABEL_TYPE_NUMBER:
            label_values_set_number(labels, label, value);
            break;
        case LABEL_TYPE_ENUM:
            value = label_parse_enum(label, decoder_get_string(&reader->decoder, value));
            label_values_set_number(labels, label, value);
            break;
        case LABEL_TYPE_CODE_ADDRESS:
        case LABEL_TYPE_DATA_ADDRESS:
            label_values_set_address(labels, label, code_reader_get_address(&reader->code, value));
            break;
        }
    }
}

static struct sample_task *intern_task(struct pprof_reader *reader, const struct raw_labels *raw)
{
    identity hash = raw->masks[LABEL_SCOPE_TASK];
    for (label_mask rest = raw->masks[LABEL_SCOPE_TASK]; rest;)
        hash = identity_join(hash, raw->values[label_mask_pop(&rest)]);
    uint32_t id = identity_table_intern(&reader->task_hashes, hash);
    if (id < arrlenu(reader->tasks))
        return &reader->tasks[id];

    struct sample_task task = {};
    decode_labels(reader, raw, LABEL_SCOPE_TASK, &task.labels);
    if (!reader->layout.is_stacktop) {
        const char *process = label_values_get(&task.labels, LABEL_PROCESS).text
                                  ?: code_reader_get_program(&reader->code);
        label_values_set_text(&task.labels, LABEL_PROCESS, process);
        if (!label_values_get(&task.labels, LABEL_COMM).text)
            label_values_set_text(&task.labels, LABEL_COMM, process);
    }
    arrput(reader->tasks, task);
    return &reader->tasks[id];
}

// Some files of version 1 describe only their latest slices, and give the samples before those
// negative times. Each such time starts a slice. False once the described ones have begun.
static bool advance_early_slices(struct pprof_reader *reader, nanos elapsed)
{
    struct import *import = reader->decoder.import;
    struct description_slice *early_slice = &reader->early_slice;
    nanos origin = reader->layout.slices[0].span.start;
    nanos time = elapsed < ABSENT && elapsed > -origin ? origin + elapsed : origin;
    if (!reader->has_begun) {
        reader->has_begun = true;
        histogram_begin(import->sink->histogram, time);
        early_slice->span.start = time;
    } else if (time > early_slice->span.start) {
        histogram_close_slice(import->sink->histogram, time, &early_slice->counts);
        *early_slice = (struct description_slice){.span.start = time};
    }
    return early_slice->span.start < origin;
}

// Closes the slices that end by `elapsed`, except the last, and returns the open one's start.
static nanos advance_slices(struct pprof_reader *reader, nanos elapsed)
{
    if (advance_early_slices(reader, elapsed))
        return reader->early_slice.span.start;
    const struct description_slice *slices = reader->layout.slices;
    for (; reader->slice + 1 < arrlenu(slices); reader->slice++) {
        const struct description_slice *slice = &slices[reader->slice];
        if (slice->span.end - slices[0].span.start > elapsed)
            break;
        histogram_close_slice(reader->decoder.import->sink->histogram, slice->span.end,
                              &slice->counts);
    }
    return slices[reader->slice].span.start;
}

// In another program's file, a gauge with a duration is the change of a level.
static bool is_delta(const struct pprof_reader *reader, size_t event)
{
    return !reader->layout.is_stacktop && span_get_length(reader->layout.slices[0].span) &&
           reader->decoder.import->run.events[event].type.kind == VALUE_GAUGE;
}

static identity hash_delta_key(const struct pprof_reader *reader, const Pprof__Sample *saved,
                               const struct sample_task *task, size_t event)
{
    return XXH3_64bits_withSeed(saved->locations, saved->n_locations * sizeof *saved->locations,
                                (task - reader->tasks) * EVENTS_MAX + event);
}

static void sum_deltas(struct pprof_reader *reader)
{
    struct decoder *decoder = &reader->decoder;
    size_t event_count = decoder->import->run.event_count;
    bool has_deltas = false;
    for (size_t event = 0; event < event_count; event++)
        has_deltas |= is_delta(reader, event);
    struct bytes rest = decoder->content;
    const Pprof__Sample *saved;
    while (has_deltas && !input_is_cancelled(decoder->import->input) &&
           (saved = decoder_read_message(decoder, &rest, DECODER_SAMPLES)) &&
           saved->n_values == decoder->header->n_sample_types) {
        struct raw_labels raw = read_raw_labels(reader, saved);
        const struct sample_task *task = intern_task(reader, &raw);
        for (size_t event = 0; event < event_count; event++)
            if (is_delta(reader, event))
                differences_add_value(&reader->differences,
                                      hash_delta_key(reader, saved, task, event),
                                      saved->values[reader->layout.events[event].value_index]);
    }
}

static uint64_t get_magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static bool add_decrease(struct pprof_reader *reader, struct sample sample)
{
    struct import *import = reader->decoder.import;
    struct differences *differences = &reader->differences;
    const char *command = label_values_get(&sample.task->labels, LABEL_COMM).text;
    const char *process = label_values_get(&sample.task->labels, LABEL_PROCESS).text;
    if (!decoder_charge_budget(&reader->decoder, strlen(command ?: "") + strlen(process ?: "")))
        return false;
    differences_mark_sample(differences, import, reader->stack, arrlenu(reader->stack),
                            sample.task);
    sample.task = &differences->task;
    return import_add_sample(import, sample, differences->stack, arrlenu(differences->stack));
}

// Adds a sample for each event that the pprof sample has a value for.
static bool add_events(struct pprof_reader *reader, const Pprof__Sample *saved,
                       int64_t labelled_event, struct sample sample)
{
    struct import *import = reader->decoder.import;
    size_t depth = arrlenu(reader->stack);
    for (size_t event = 0; event < import->run.event_count; event++) {
        sample.event = (event_index)event;
        const struct run_layout_event *source = &reader->layout.events[sample.event];
        int64_t value =
            is_delta(reader, event)
                ? differences_take_value(&reader->differences,
                                         hash_delta_key(reader, saved, sample.task, event))
                : saved->values[source->value_index];
        if (!value && labelled_event != sample.event)
            continue;
        if (!import->run.events[event].has_cpu_time)
            sample.cpu_time = 0;
        if (ckd_mul(&sample.period, get_magnitude(value), source->scale))
            sample.period = UINT64_MAX;
        if (!decoder_charge_budget(&reader->decoder, depth) ||
            !(value < 0 ? add_decrease(reader, sample)
                        : import_add_sample(import, sample, reader->stack, depth)))
            return false;
    }
    return true;
}

static bool read_sample(struct pprof_reader *reader, const Pprof__Sample *saved)
{
    const struct run_layout *layout = &reader->layout;
    if (saved->n_values != reader->decoder.header->n_sample_types)
        return decoder_fail_corrupt(&reader->decoder, "a sample with the wrong number of values");
    arrclear(reader->stack);
    bool has_all = saved->n_all_locations && layout->is_stacktop;
    code_reader_append_frames(&reader->code, has_all ? saved->all_locations : saved->locations,
                              has_all ? saved->n_all_locations : saved->n_locations,
                              &reader->stack);
    size_t depth = arrlenu(reader->stack);

    struct raw_labels raw = read_raw_labels(reader, saved);
    int64_t count =
        layout->count_index >= 0
            ? (int64_t)MIN(get_magnitude(saved->values[layout->count_index]), UINT32_MAX)
            : raw.values[PPROF_KEY_SAMPLES];
    struct sample sample = {
        .time = advance_slices(reader, raw.values[PPROF_KEY_TIME]),
        .count = count >= 0 && count <= UINT32_MAX ? count : 1,
        .cpu_time = MAX(raw.values[PPROF_KEY_CPU_TIME], 0),
        .task = intern_task(reader, &raw),
    };
    decode_labels(reader, &raw, LABEL_SCOPE_SAMPLE, &sample.labels);
    if (!layout->is_stacktop)
        import_infer_mode(&sample, reader->stack, depth);
    return decoder_charge_budget(&reader->decoder, depth) &&
           add_events(reader, saved, raw.values[PPROF_KEY_EVENT], sample);
}

static bool read_samples(struct pprof_reader *reader)
{
    struct decoder *decoder = &reader->decoder;
    struct import *import = decoder->import;
    sum_deltas(reader);
    import_begin(import, reader->layout.slices[0].span.start);
    struct bytes rest = decoder->content;
    const Pprof__Sample *sample;
    while (!input_is_cancelled(import->input) &&
           (sample = decoder_read_message(decoder, &rest, DECODER_SAMPLES)))
        if (!read_sample(reader, sample))
            return false;
    advance_slices(reader, rest.size ? 0 : INT64_MAX);
    const struct description_slice *last = &reader->layout.slices[reader->slice];
    import_end(import, last->span.end, &last->counts);
    return !decoder->has_failed;
}

bool pprof_read(struct import *import, struct bytes content)
{
    struct pprof_reader reader = {0};
    bool is_read = decoder_init(&reader.decoder, import, content) &&
                   run_layout_read(&reader.layout, &reader.decoder) &&
                   code_reader_init(&reader.code, &reader.decoder) && read_samples(&reader);
    arrfree(reader.stack);
    differences_deinit(&reader.differences);
    arrfree(reader.tasks);
    identity_table_deinit(&reader.task_hashes);
    code_reader_deinit(&reader.code);
    arrfree(reader.layout.slices);
    decoder_deinit(&reader.decoder);
    return is_read;
}
