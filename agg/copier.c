#include "agg/copier.h"

void copier_init(struct copier *copier, const struct snapshot *source, struct store *destination)
{
    *copier = (struct copier){
        .source = source,
        .destination = destination,
        .frames = ALLOC_ARRAY(uint32_t, source->frame_count),
        .stacks = ALLOC_ARRAY(uint32_t, source->stack_count),
        .task_labels = ALLOC_ARRAY(uint32_t, source->task_label_count),
        .sample_labels[0] = ALLOC_ARRAY(uint32_t, source->sample_label_count),
        .sample_labels[1] = ALLOC_ARRAY(uint32_t, source->sample_label_count),
    };
}

void copier_deinit(struct copier *copier)
{
    free(copier->frames);
    free(copier->stacks);
    free(copier->task_labels);
    free(copier->sample_labels[0]);
    free(copier->sample_labels[1]);
    arrfree(copier->pending_stacks);
}

static frame_id copy_frame(struct copier *copier, frame_id frame)
{
    uint32_t *copy = &copier->frames[frame];
    if (!*copy)
        *copy = store_intern_frame(copier->destination, copier->source->frames[frame]) + 1;
    return *copy - 1;
}

static stack_id copy_stack(struct copier *copier, stack_id stack)
{
    const struct stack_node *nodes = copier->source->stacks;
    for (; stack != ID_NONE && !copier->stacks[stack]; stack = nodes[stack].callers)
        arrput(copier->pending_stacks, stack);
    stack_id copy = stack == ID_NONE ? ID_NONE : copier->stacks[stack] - 1;
    while (arrlenu(copier->pending_stacks)) {
        stack = arrpop(copier->pending_stacks);
        frame_id frame = copy_frame(copier, nodes[stack].frame);
        copy = store_intern_call(copier->destination, copy, frame);
        copier->stacks[stack] = copy + 1;
    }
    return copy;
}

void copier_add_item(struct copier *copier, struct slice_item item, bool is_pruned)
{
    struct store *store = copier->destination;
    struct snapshot_cell cell = copier->source->cells[item.cell];
    uint32_t *task = &copier->task_labels[cell.task];
    if (!*task) {
        struct label_values values = label_set_unpack(copier->source->task_labels[cell.task]);
        *task = store_intern_labels(store, LABEL_SCOPE_TASK, &values) + 1;
    }
    uint32_t *labels = &copier->sample_labels[is_pruned][cell.labels];
    if (!*labels) {
        struct label_values values = label_set_unpack(copier->source->sample_labels[cell.labels]);
        if (is_pruned)
            label_values_set_number(&values, LABEL_PRUNED, 1);
        *labels = store_intern_labels(store, LABEL_SCOPE_SAMPLE, &values) + 1;
    }
    cell =
        (struct snapshot_cell){copy_stack(copier, cell.stack), *task - 1, *labels - 1, cell.event};
    item.cell = store_cell_table_intern(&store->cells, cell);
    slice_builder_add_item(&store->open_slice, item);
}
