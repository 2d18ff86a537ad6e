#include "agg/snapshot.h"

#include "agg/slice_list.h"
#include "agg/store_resources.h"

struct snapshot *snapshot_ref(struct snapshot *snapshot)
{
    if (snapshot)
        atomic_fetch_add(&snapshot->reference_count, 1);
    return snapshot;
}

void snapshot_unref(struct snapshot *snapshot)
{
    if (!snapshot || atomic_fetch_sub(&snapshot->reference_count, 1) != 1)
        return;
    slice_list_free(&snapshot->slices);
    shared_block_unref(snapshot->cells);
    shared_block_unref((const void *)snapshot->sample_labels);
    shared_block_unref((const void *)snapshot->task_labels);
    shared_block_unref(snapshot->stacks);
    shared_block_unref(snapshot->frames);
    store_resources_unref(snapshot->resources);
    free(snapshot);
}

struct span snapshot_get_span(const struct snapshot *snapshot)
{
    if (!arrlenu(snapshot->slices))
        return (struct span){};
    return (struct span){snapshot->slices[0]->span.start, arrlast(snapshot->slices)->span.end};
}

size_t snapshot_get_slice_count(const struct snapshot *snapshot)
{
    return arrlenu(snapshot->slices);
}

struct sample snapshot_expand_item(const struct snapshot *snapshot, struct slice_item item,
                                   struct frame **frames)
{
    const struct snapshot_cell *cell = &snapshot->cells[item.cell];
    arrclear(*frames);
    for (stack_id stack = cell->stack; stack != ID_NONE; stack = snapshot->stacks[stack].callers)
        arrput(*frames, snapshot->frames[snapshot->stacks[stack].frame]);
    return (struct sample){
        .period = item.period,
        .cpu_time = item.cpu_time,
        .count = item.count,
        .event = (event_index)cell->event,
        .frames = *frames,
        .depth = arrlenu(*frames),
        .labels = label_set_unpack(snapshot->sample_labels[cell->labels]),
    };
}
