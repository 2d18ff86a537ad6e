#include "agg/formats/pprof/code_writer.h"
#include "agg/formats/pprof/description.h"
#include "agg/formats/pprof/label_keys.h"
#include "agg/formats/pprof/pprof.h"

#include <inttypes.h>

struct pprof_writer {
    struct encoder encoder;
    struct code_writer *code;
    const struct snapshot *snapshot;
    const struct profile_summary *summary;
    int64_t keys[PPROF_KEY_COUNT];
    int64_t nanoseconds;
    enum frame_mode mode;

    // Of the current sample.
    uint64_t *locations, *all_locations;
    size_t label_count;
    Pprof__Label labels[PPROF_KEY_COUNT];
    Pprof__Label *label_pointers[PPROF_KEY_COUNT];
};

static Pprof__Label *add_label(struct pprof_writer *writer, enum pprof_key key)
{
    Pprof__Label *label = &writer->labels[writer->label_count];
    writer->label_pointers[writer->label_count++] = label;
    *label = (Pprof__Label)PPROF__LABEL__INIT;
    label->key = writer->keys[key];
    return label;
}

// pprof drops a 0 that has no unit, and uses the key as a missing unit.
static void add_number(struct pprof_writer *writer, enum pprof_key key, int64_t number)
{
    Pprof__Label *label = add_label(writer, key);
    label->number = number;
    label->unit = key == PPROF_KEY_TIME || key == PPROF_KEY_CPU_TIME ? writer->nanoseconds
                  : number                                           ? 0
                                                                     : label->key;
}

static void add_label_set(struct pprof_writer *writer, const struct label_set *set)
{
    const union label_value *value = set->values;
    for (label_mask rest = set->mask; rest; value++) {
        enum pprof_key key = (enum pprof_key)label_mask_pop(&rest);
        const struct label_descriptor *descriptor = &label_descriptors[key];
        switch (descriptor->type) {
        case LABEL_TYPE_TEXT:
            add_label(writer, key)->text = encoder_intern_string(&writer->encoder, value->text);
            break;
        case LABEL_TYPE_NUMBER:
            add_number(writer, key, value->number);
            break;
        case LABEL_TYPE_ENUM:
            add_label(writer, key)->text =
                encoder_intern_string(&writer->encoder, descriptor->value_names[value->number]);
            break;
        case LABEL_TYPE_CODE_ADDRESS:
        case LABEL_TYPE_DATA_ADDRESS:
            add_number(writer, key,
                       (int64_t)code_writer_intern_address(writer->code, *value->address));
            // The sort key dcacheline needs the name of the line's first byte.
            if (descriptor->type == LABEL_TYPE_DATA_ADDRESS && value->address->object)
                code_writer_intern_address(writer->code, label_get_cache_line(*value->address));
            break;
        }
    }
}

static void set_labels(struct pprof_writer *writer, nanos time, struct slice_item item)
{
    const struct snapshot_cell *cell = &writer->snapshot->cells[item.cell];
    writer->label_count = 0;
    add_label_set(writer, writer->snapshot->task_labels[cell->task]);
    add_label_set(writer, writer->snapshot->sample_labels[cell->labels]);
    add_number(writer, PPROF_KEY_TIME, time - writer->summary->span.start);
    if (item.cpu_time)
        add_number(writer, PPROF_KEY_CPU_TIME, (int64_t)MIN(item.cpu_time, INT64_MAX));
    if (item.count != 1)
        add_number(writer, PPROF_KEY_SAMPLES, item.count);
    // The values identify the sample's event, unless they are all 0.
    if (!item.period)
        add_number(writer, PPROF_KEY_EVENT, cell->event);
}

static void write_sample(struct pprof_writer *writer, nanos time, struct slice_item item)
{
    const struct stack_node *stacks = writer->snapshot->stacks;
    const struct snapshot_cell *cell = &writer->snapshot->cells[item.cell];
    arrclear(writer->locations);
    arrclear(writer->all_locations);
    for (stack_id stack = cell->stack; stack != ID_NONE; stack = stacks[stack].callers) {
        frame_id frame = stacks[stack].frame;
        arrput(writer->all_locations, code_writer_intern_frame(writer->code, frame));
        if (frame_mode_shows(writer->mode, writer->snapshot->frames[frame].kind))
            arrput(writer->locations, arrlast(writer->all_locations));
    }
    set_labels(writer, time, item);
    int64_t values[EVENTS_MAX] = {0};
    values[cell->event] = (int64_t)MIN(item.period, INT64_MAX);

    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_locations = arrlenu(writer->locations);
    sample.locations = writer->locations;
    if (sample.n_locations != arrlenu(writer->all_locations)) {
        sample.n_all_locations = arrlenu(writer->all_locations);
        sample.all_locations = writer->all_locations;
    }
    sample.n_values = writer->summary->run->event_count;
    sample.values = values;
    sample.n_labels = writer->label_count;
    sample.labels = writer->label_pointers;
    ENCODER_WRITE_ELEMENT(&writer->encoder, samples, &sample);
}

static Pprof__ValueType make_value_type(struct encoder *encoder, const struct event_info *event)
{
    static const char *const units[] = {
        [UNIT_NONE] = "count",
        [UNIT_NANOSECONDS] = "nanoseconds",
        [UNIT_CYCLES] = "count",
        [UNIT_BYTES] = "bytes",
    };
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    // Pyroscope rejects a "-" in a type, and splits its own type ids at ":". The description has
    // the true name.
    AUTO_FREE char *name = alloc_string(event->name);
    for (char *at = name; (at = strpbrk(at, "-:"));)
        *at = '_';
    type.name = encoder_intern_string(encoder, name);
    type.unit = encoder_intern_string(encoder, units[event->type.unit]);
    return type;
}

static void write_header(struct encoder *encoder, const struct profile_summary *summary)
{
    const struct run_info *run = summary->run;
    for (size_t i = 0; i < run->event_count; i++) {
        Pprof__ValueType type = make_value_type(encoder, &run->events[i]);
        ENCODER_WRITE_ELEMENT(encoder, sample_types, &type);
    }
    const struct event_info *first = &run->events[0];
    Pprof__ValueType period_type = make_value_type(encoder, first);
    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.wall_start = run->wall_offset ? run->wall_offset + summary->span.start : 0;
    header.duration = summary->span.end - summary->span.start;
    header.period_type = &period_type;
    bool is_timer = value_type_equals(first->type, VALUE_TYPE_CPU_TIME) && first->frequency;
    header.period = is_timer ? SECOND / first->frequency : (int64_t)first->period;
    header.default_type = period_type.name;
    encoder_write_fragment(encoder, &header);
}

static void write_comment(struct encoder *encoder, const char *prefix, const char *text)
{
    AUTO_FREE char *comment = alloc_printf("%s%s", prefix, text);
    if (*text)
        ENCODER_WRITE_ELEMENT(encoder, comments, encoder_intern_string(encoder, comment));
}

static void write_comments(struct encoder *encoder, const struct profile *profile,
                           struct notices *notices)
{
    const struct run_info *run = profile->summary.run;
    write_comment(encoder, "Host: ", run->host);
    write_comment(encoder, "Kernel: ", run->kernel);
    write_comment(encoder, "Target: ", run->target);
    for (const struct event_info *event = run->events; event < run->events + run->event_count;
         event++) {
        AUTO_FREE char *rate = event->frequency
                                   ? alloc_printf("%s at %u Hz", event->name, event->frequency)
                                   : alloc_printf("%s every %" PRIu64, event->name, event->period);
        if (event->frequency || event->period)
            write_comment(encoder, "Rate: ", rate);
    }
    AUTO_FREE char *description = description_write(profile, notices);
    write_comment(encoder, DESCRIPTION_PREFIX, description);
}

bool pprof_write(FILE *stream, const struct query_result *result, struct notices *notices,
                 struct error *error)
{
    const struct profile *profile = result->profile;
    struct pprof_writer writer = {
        .snapshot = profile->snapshot, .summary = &profile->summary, .mode = profile->scope.frames};
    if (!writer.summary->run->event_count)
        return error_fail(error, "there is no profile to save yet");
    encoder_init(&writer.encoder, stream);
    for (enum pprof_key key = PPROF_KEY_FIRST_LABEL; key < PPROF_KEY_COUNT; key++)
        writer.keys[key] = encoder_intern_string(&writer.encoder, pprof_get_key_name(key));
    writer.nanoseconds = encoder_intern_string(&writer.encoder, "nanoseconds");
    write_header(&writer.encoder, writer.summary);
    write_comments(&writer.encoder, profile, notices);

    writer.code = code_writer_create(&writer.encoder, profile, result->samples->trie->symbols);
    for (size_t i = profile->slices.first; i < profile->slices.end; i++) {
        const struct slice *slice = profile->snapshot->slices[i];
        for (size_t item = 0; item < slice->item_count && !ferror(stream); item++)
            if (filter_cache_includes_cell(result->samples, slice->items[item].cell))
                write_sample(&writer, slice->span.start, slice->items[item]);
    }
    code_writer_finish(writer.code);
    encoder_finish(&writer.encoder);
    arrfree(writer.locations);
    arrfree(writer.all_locations);
    return true;
}
