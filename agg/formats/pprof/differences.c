#include "agg/formats/pprof/differences.h"

#include "agg/query/symbolize/function.h"

void differences_deinit(struct differences *differences)
{
    identity_table_deinit(&differences->keys);
    arrfree(differences->net_values);
    differences_frame_table_deinit(&differences->frame_ids);
    arrfree(differences->marked_frames);
    string_pool_deinit(&differences->commands);
    arrfree(differences->stack);
}

static int64_t *intern_value(struct differences *differences, identity key)
{
    uint32_t id = identity_table_intern(&differences->keys, key);
    arrfit(differences->net_values, id + 1);
    return &differences->net_values[id];
}

void differences_add_value(struct differences *differences, identity key, int64_t value)
{
    int64_t *sum = intern_value(differences, key);
    if (ckd_add(sum, *sum, value))
        *sum = value < 0 ? INT64_MIN : INT64_MAX;
}

int64_t differences_take_value(struct differences *differences, identity key)
{
    int64_t *sum = intern_value(differences, key), value = *sum;
    *sum = 0;
    return value;
}

static struct frame mark_frame(struct import *import, struct frame frame)
{
    if (frame_is_marker(frame))
        return frame;
    AUTO_ARENA struct arena strings = {};
    struct lookup_symbol symbol;
    struct lookup_source source = {};
    frame_find_symbol(frame, &symbol, &strings);
    if (frame.object)
        object_find_source(frame.object, frame.offset, &source, &strings);
    AUTO_FREE char *unnamed = symbol.name ? nullptr : frame_format_unnamed(frame, &symbol);
    AUTO_FREE char *name = alloc_printf("%s" DIFFERENCES_SUFFIX, symbol.name ?: unnamed);
    struct object *object =
        import_intern_object(import, frame_get_object_name(frame), frame_is_in_kernel(frame));
    return import_intern_frame(import, object, name, source.frames[0].file, source.frames[0].line);
}

static void mark_label(struct differences *differences, enum label_id label)
{
    struct label_values *labels = &differences->task.labels;
    AUTO_FREE char *text = alloc_printf("%s" DIFFERENCES_SUFFIX,
                                        label_values_get(labels, label).text ?: IMPORT_UNKNOWN);
    label_values_set_text(labels, label, string_pool_intern_text(&differences->commands, text));
}

void differences_mark_sample(struct differences *differences, struct import *import,
                             const struct frame *frames, size_t depth,
                             const struct sample_task *task)
{
    const char *name = import->input->name;
    if (!differences->task.labels.mask) {
        AUTO_FREE char *topic = alloc_printf("%s differences", name);
        notices_post(import->sink->notices, topic,
                     "%s has negative values: those rows end in \"%s\", and shares are of the "
                     "increases plus the decreases",
                     name, &DIFFERENCES_SUFFIX[1]);
    }
    differences->task = (struct sample_task){.labels = task->labels};
    mark_label(differences, LABEL_COMM);
    mark_label(differences, LABEL_PROCESS);
    arrclear(differences->stack);
    for (size_t i = 0; i < depth; i++) {
        uint32_t id = differences_frame_table_intern(&differences->frame_ids, frames[i]);
        if (id == arrlenu(differences->marked_frames))
            arrput(differences->marked_frames, mark_frame(import, frames[i]));
        arrput(differences->stack, differences->marked_frames[id]);
    }
    if (!depth)
        arrput(differences->stack, mark_frame(import, import_get_no_stack_frame(import)));
}
