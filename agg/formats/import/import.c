#include "agg/formats/import/import.h"

#include "agg/formats/import/decimal.h"
#include "agg/snapshot.h"
#include "symbols/lookup.h"
#include "symbols/object.h"

void import_deinit(struct import *import)
{
    for (size_t i = 0; i < arrlenu(import->objects); i++)
        object_unref(import->objects[i]);
    arrfree(import->objects);
    source_objects_clear(&import->sources);
    identity_table_deinit(&import->object_ids);
    identity_table_deinit(&import->symbol_ids);
}

struct object *import_intern_object(struct import *import, const char *path, bool in_kernel)
{
    identity hash = identity_join(identity_of_text(path), in_kernel);
    uint32_t index = identity_table_intern(&import->object_ids, hash);
    if (index == arrlenu(import->objects))
        arrput(import->objects, objects_create_defined(import->sink->objects, path,
                                                       &(struct build_id){0}, in_kernel));
    return import->objects[index];
}

struct frame import_intern_frame(struct import *import, struct object *object, const char *name,
                                 const char *file, uint32_t line)
{
    if (strcmp(name, FRAME_TRUNCATED_NAME) == 0)
        return FRAME_TRUNCATED;
    if (strcmp(name, FRAME_PRUNED_NAME) == 0) {
        import->has_pruned_frames = true;
        return FRAME_PRUNED;
    }

    identity hash = identity_join(identity_of_text(name), object_get_info(object)->serial);
    if (file)
        hash = identity_join(identity_join(hash, identity_of_text(file)), line);
    uint32_t next_index = import->symbol_ids.index.count;
    uint32_t index = identity_table_intern(&import->symbol_ids, hash);
    struct frame frame = {object, IMPORT_FIRST_SYMBOL_KEY + index, FRAME_KIND_IMPORTED};
    if (index == next_index) {
        struct lookup_symbol symbol = {.name = name, .start = frame.offset, .size = 1};
        struct lookup_source source = {.depth = 1, .frames = {{.file = file, .line = line}}};
        object_define(object, frame.offset, &symbol, file ? &source : nullptr);
    }
    return frame;
}

struct frame import_define_unnamed(struct object *object, file_offset start, bool is_lump)
{
    struct lookup_symbol symbol = {.start = start, .size = 1, .is_lump = is_lump};
    object_define(object, start, &symbol, nullptr);
    return (struct frame){object, start, FRAME_KIND_NATIVE};
}

struct frame import_get_no_stack_frame(struct import *import)
{
    struct object *object = import_intern_object(import, IMPORT_UNKNOWN, false);
    return import_intern_frame(import, object, IMPORT_NO_STACK, nullptr, 0);
}

struct sample_task import_make_task(const char *command)
{
    struct sample_task task = {};
    label_values_set_text(&task.labels, LABEL_COMM, command);
    label_values_set_text(&task.labels, LABEL_PROCESS, command);
    return task;
}

void import_infer_mode(struct sample *sample, const struct frame *frames, size_t depth)
{
    bool in_kernel = depth && frames->object && object_get_info(frames->object)->in_kernel;
    label_values_set_number(&sample->labels, LABEL_MODE, in_kernel ? MODE_KERNEL : MODE_USER);
}

void import_begin(struct import *import, nanos start)
{
    histogram_set_run_info(import->sink->histogram, &import->run);
    histogram_begin(import->sink->histogram, start);
}

bool import_add_sample(struct import *import, struct sample sample, struct frame *frames,
                       size_t depth)
{
    uint64_t *total = &import->total_periods[sample.event];
    if (sample.period > INT64_MAX - *total)
        return error_fail(import->error,
                          "%s: the sum of the weights exceeds the limit of 2^63; use a larger unit",
                          import->input->name);
    *total += sample.period;

    for (size_t i = 0; import->has_pruned_frames && i < depth; i++)
        if (frames[i].kind == FRAME_KIND_PRUNED)
            label_values_set_number(&sample.labels, LABEL_PRUNED, 1);

    struct frame unknown;
    if (!depth) {
        struct object *object = import_intern_object(import, IMPORT_UNKNOWN, false);
        unknown = import_intern_frame(import, object, IMPORT_UNKNOWN, nullptr, 0);
    } else if (depth > import->max_stack) {
        depth = MIN(import->max_stack + 1, STACK_DEPTH_MAX);
        frames[depth - 1] = FRAME_TRUNCATED;
    }
    sample.frames = depth ? frames : &unknown;
    sample.depth = MAX(depth, 1);
    histogram_add_sample(import->sink->histogram, &sample);
    return true;
}

// Closed slices are immutable, so each item gets a second one with the rest of its new period.
void import_set_decimal_places(struct import *import, uint16_t places)
{
    struct histogram *histogram = import->sink->histogram;
    import->run.events[0].decimal_places = places;
    if (!places || !import->total_periods[0])
        return;
    uint64_t factor = decimal_to_integer((struct decimal){.significand = 1}, places);
    import->total_periods[0] *= factor;
    histogram_close_slice(histogram, IMPORT_START, nullptr);
    struct snapshot *snapshot = histogram_take_snapshot(histogram);
    AUTO_ARRAY struct frame *frames = nullptr;
    for (size_t i = 0; i < arrlenu(snapshot->slices); i++) {
        const struct slice *slice = snapshot->slices[i];
        for (size_t index = 0; index < slice->item_count; index++) {
            struct slice_item item = slice->items[index];
            struct sample_task task = {
                .labels = label_set_unpack(snapshot->task_labels[snapshot->cells[item.cell].task])};
            struct sample sample = snapshot_expand_item(snapshot, item, &frames);
            sample.time = IMPORT_START;
            sample.period *= factor - 1;
            sample.count = 0;
            sample.task = &task;
            histogram_add_sample(histogram, &sample);
        }
    }
    snapshot_unref(snapshot);
}

void import_end(struct import *import, nanos end, const struct interval_counts *counts)
{
    histogram_close_slice(import->sink->histogram, end, counts);
    import->run.has_ended = true;
    histogram_set_run_info(import->sink->histogram, &import->run);
    wakeup_signal(import->sink->changed);
}
