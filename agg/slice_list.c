#include "agg/slice_list.h"

#include "base/alloc.h"
#include "base/shared_block.h"

void slice_builder_add_item(struct slice_builder *builder, struct slice_item item)
{
    arrfit(builder->item_index_by_cell, (size_t)item.cell + 1);
    uint32_t *index = &builder->item_index_by_cell[item.cell];
    struct slice_item *sum = *index < arrlenu(builder->items) ? &builder->items[*index] : nullptr;
    if (sum && sum->cell == item.cell && sum->count <= UINT32_MAX - item.count) {
        sum->count += item.count;
        sum->period = slice_add_totals(sum->period, item.period);
        sum->cpu_time = slice_add_totals(sum->cpu_time, item.cpu_time);
    } else {
        *index = (uint32_t)arrlenu(builder->items);
        arrput(builder->items, item);
    }
}

static size_t get_slice_bytes(size_t item_count)
{
    return sizeof(struct slice) + item_count * sizeof(struct slice_item);
}

const struct slice *slice_builder_finish(struct slice_builder *builder, struct span span,
                                         struct interval_counts counts)
{
    size_t count = arrlenu(builder->items);
    struct slice *slice = shared_block_create(get_slice_bytes(count));
    *slice = (struct slice){.span = span, .counts = counts, .item_count = count};
    if (count)
        memcpy(slice->items, builder->items, count * sizeof *slice->items);
    arrclear(builder->items);
    return slice;
}

void slice_builder_deinit(struct slice_builder *builder)
{
    arrfree(builder->items);
    arrfree(builder->item_index_by_cell);
}

slice_list slice_list_copy(slice_list slices)
{
    slice_list copy = nullptr;
    for (size_t i = 0; i < arrlenu(slices); i++)
        arrput(copy, shared_block_ref(slices[i]));
    return copy;
}

void slice_list_free(slice_list *slices)
{
    for (size_t i = 0; i < arrlenu(*slices); i++)
        shared_block_unref((*slices)[i]);
    arrfree(*slices);
}

size_t slice_list_get_bytes(slice_list slices)
{
    size_t bytes = 0;
    for (size_t i = 0; i < arrlenu(slices); i++)
        bytes += get_slice_bytes(slices[i]->item_count);
    return bytes;
}

void slice_list_remove_before(slice_list *slices, nanos time)
{
    while (arrlenu(*slices) && (*slices)[0]->span.end < time) {
        shared_block_unref((*slices)[0]);
        arrdel(*slices, 0);
    }
}

// Recent slices stay short, so that decay is smooth with any half-life.
static nanos get_max_length(nanos age, unsigned coarseness)
{
    return MIN(age / 4, MAX(SECOND + SECOND / 8, age / 64 * coarseness));
}

// Releases the `count` slices.
static const struct slice *merge_slices(slice_list slices, size_t count,
                                        struct slice_builder *builder)
{
    struct span span = {slices[0]->span.start, slices[count - 1]->span.end};
    struct interval_counts counts = {};
    for (size_t i = 0; i < count; i++) {
        interval_counts_add(&counts, slices[i]->counts);
        for (size_t item = 0; item < slices[i]->item_count; item++)
            slice_builder_add_item(builder, slices[i]->items[item]);
        shared_block_unref(slices[i]);
    }
    return slice_builder_finish(builder, span, counts);
}

void slice_list_coarsen(slice_list *slices, unsigned coarseness, struct slice_builder *builder)
{
    slice_list list = *slices;
    size_t count = arrlenu(list), new_count = 0;
    if (!count)
        return;
    nanos now = list[count - 1]->span.end;
    for (size_t first = 0, next; first < count; first = next) {
        for (next = first + 1; next < count; next++) {
            nanos end = list[next]->span.end;
            if (end - list[first]->span.start > get_max_length(now - end, coarseness))
                break;
        }
        list[new_count++] =
            next - first > 1 ? merge_slices(list + first, next - first, builder) : list[first];
    }
    arrsetlen(*slices, new_count);
}
