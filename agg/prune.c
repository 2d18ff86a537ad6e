#include "agg/prune.h"

#include "agg/copier.h"
#include "agg/frame_mode.h"
#include "base/clock.h"
#include "base/sort.h"
#include "symbols/object.h"

static constexpr double THRESHOLD_STEP = 1.25;
static constexpr double THRESHOLD_DOUBLING_SECONDS = 5; // With favors_recent.
static constexpr unsigned COARSENESS_MAX = 16;

// What all attempts read.
struct prune_input {
    const struct snapshot *snapshot;
    struct prune_options options;
    slice_list slices;
    float *weight_by_cell; // In all slices.
    double weight_by_event[EVENTS_MAX];
};

// One attempt to fit the budget, at one threshold.
struct prune_pass {
    const struct prune_input *input;
    uint64_t random;
    struct copier copier;
    struct frame_error {
        float error;
        uint32_t stamp; // Of the latest stack that was found to have the frame.
    } *frames;
    uint32_t stamp;
};

// Items that are being merged into one.
struct merge_group {
    struct slice_item item; // The survivor's cell, and the sums.
    size_t size;
    double credit; // The weight towards the next threshold.
};

// Adds `change` to the error of each distinct frame of the cell's stack. Returns their former sum.
static double add_to_errors(struct prune_pass *pass, cell_id id, double change)
{
    const struct snapshot *snapshot = pass->input->snapshot;
    double sum = 0;
    pass->stamp++;
    for (stack_id stack = snapshot->cells[id].stack; stack != ID_NONE;
         stack = snapshot->stacks[stack].callers) {
        struct frame_error *frame = &pass->frames[snapshot->stacks[stack].frame];
        if (frame->stamp == pass->stamp)
            continue;
        sum += frame->error;
        *frame = (struct frame_error){frame->error + (float)change, pass->stamp};
    }
    return sum;
}

// The choice leans to the stack whose frames earlier merges have left short. Either is as likely to
// be that one, so it stays unbiased, and the errors cancel where independent ones would add up.
static void merge_item(struct prune_pass *pass, struct slice_item *survivor, struct slice_item item,
                       double threshold)
{
    double old_weight = (double)slice_item_get_weight(*survivor),
           new_weight = (double)slice_item_get_weight(item);
    double probability = new_weight / MAX(old_weight + new_weight, 1);
    double surplus = add_to_errors(pass, survivor->cell, 0) - add_to_errors(pass, item.cell, 0);
    probability += COMPARE(surplus, 0) * MIN(probability, 1 - probability);
    bool replaces = (double)(identity_join(0, pass->random++) >> 11) * 0x1p-53 < probability;

    double moved = (replaces ? -old_weight : new_weight) / threshold;
    add_to_errors(pass, survivor->cell, moved);
    add_to_errors(pass, item.cell, -moved);
    *survivor = (struct slice_item){replaces ? item.cell : survivor->cell,
                                    survivor->count + item.count, survivor->period + item.period,
                                    slice_add_totals(survivor->cpu_time, item.cpu_time)};
}

static void flush_group(struct prune_pass *pass, struct merge_group *group)
{
    if (group->size)
        copier_add_item(&pass->copier, group->item, group->size > 1);
    group->size = 0;
}

// The credit carries over, so that groups have the threshold's weight on average.
static void add_to_group(struct prune_pass *pass, struct merge_group *group, struct slice_item item,
                         double threshold)
{
    if (group->item.count > UINT32_MAX - item.count ||
        group->item.period > UINT64_MAX - item.period)
        flush_group(pass, group);
    if (group->size++)
        merge_item(pass, &group->item, item, threshold);
    else
        group->item = item;
    group->credit += (double)slice_item_get_weight(item);
    if (group->credit < threshold)
        return;
    group->credit -= threshold;
    flush_group(pass, group);
}

// Orders cells by event, command, and the leaf's object and offset. Merging neighbors in this order
// moves little weight between rows.
static uint64_t get_stratum(const struct snapshot *snapshot, cell_id id)
{
    const struct snapshot_cell *cell = &snapshot->cells[id];
    struct frame leaf =
        snapshot->frames[frame_mode_find_leaf(FRAME_MODE_MIXED, snapshot, cell->stack)];
    uint64_t command = identity_of_text(snapshot_get_label(snapshot, cell, LABEL_COMM).text ?: "");
    uint64_t object = leaf.object ? object_get_info(leaf.object)->serial : 0;
    static_assert(EVENTS_MAX <= 64);
    return (uint64_t)cell->event << 58 | command % 0x4000 << 44 | object % 0x1000 << 32 |
           (uint32_t)(leaf.offset ^ leaf.offset >> 32 << 16);
}

// A stratum that reaches the threshold is merged only within itself, so its self is exact.
static void prune_slice(struct prune_pass *pass, const struct slice *slice, double share)
{
    const struct prune_input *input = pass->input;
    AUTO_ARRAY struct sort_item *light = nullptr;
    for (uint32_t i = 0; i < slice->item_count; i++) {
        cell_id cell = slice->items[i].cell;
        if (input->weight_by_cell[cell] >=
            share * input->weight_by_event[input->snapshot->cells[cell].event])
            copier_add_item(&pass->copier, slice->items[i], false);
        else
            arrput(light, ((struct sort_item){get_stratum(input->snapshot, cell), i}));
    }
    sort_by_key(light, arrlenu(light));

    struct merge_group shared = {};
    for (size_t first = 0, end; first < arrlenu(light); first = end) {
        end = first + sort_run_length(light + first, arrlenu(light) - first);
        uint64_t event = light[first].key >> 58;
        double threshold = share * input->weight_by_event[event], weight = 0;
        for (size_t i = first; i < end; i++)
            weight += (double)slice_item_get_weight(slice->items[light[i].index]);
        struct merge_group own = {};
        for (size_t i = first; i < end; i++)
            add_to_group(pass, weight >= threshold ? &own : &shared, slice->items[light[i].index],
                         threshold);
        flush_group(pass, &own);
        if (end == arrlenu(light) || light[end].key >> 58 != event) {
            flush_group(pass, &shared);
            shared.credit = 0;
        }
    }
}

// Fills `store`, and updates `state`. Gives up as soon as the store exceeds `budget`.
static bool try_threshold(const struct prune_input *input, size_t budget, struct prune_state *state,
                          struct store *store)
{
    uint32_t frame_count = input->snapshot->frame_count;
    AUTO_FREE struct frame_error *frames = ALLOC_ARRAY(struct frame_error, frame_count);
    for (frame_id frame = 0; frame < arrlenu(state->errors); frame++)
        frames[frame].error = state->errors[frame];
    struct prune_pass pass = {.input = input, .random = state->random, .frames = frames};
    copier_init(&pass.copier, input->snapshot, store);
    bool fits = true;
    for (size_t i = 0, slice_bytes = 0; fits && i < arrlenu(input->slices); i++) {
        const struct slice *slice = input->slices[i];
        double age = clock_seconds(arrlast(input->slices)->span.end - slice->span.end);
        prune_slice(&pass, slice,
                    state->threshold *
                        (1 + input->options.favors_recent * age / THRESHOLD_DOUBLING_SECONDS));
        slice_bytes += arrlenu(store->open_slice.items) * sizeof(struct slice_item);
        store_close_slice(store, slice->span, slice->counts);
        fits = store_get_table_bytes(store) + slice_bytes <= budget;
    }
    if (fits) {
        state->random = pass.random;
        arrsetlen(state->errors, store->frames.index.count);
        for (frame_id frame = 0; frame < frame_count; frame++)
            if (pass.copier.frames[frame])
                state->errors[pass.copier.frames[frame] - 1] = frames[frame].error;
    }
    copier_deinit(&pass.copier);
    return fits;
}

// Where a steady load's slices crowd the budget, resolution in time is cheaper to lose than stacks.
static slice_list coarsen_slices(const struct snapshot *snapshot, size_t budget)
{
    slice_list slices = slice_list_copy(snapshot->slices);
    struct slice_builder builder = {};
    for (unsigned coarseness = 2;
         coarseness <= COARSENESS_MAX && slice_list_get_bytes(slices) > budget / 3; coarseness *= 2)
        slice_list_coarsen(&slices, coarseness, &builder);
    slice_builder_deinit(&builder);
    return slices;
}

void prune_snapshot(const struct snapshot *snapshot, struct prune_options options,
                    struct prune_state *state, struct store *store)
{
    struct prune_input input = {snapshot,
                                options,
                                coarsen_slices(snapshot, options.budget),
                                ALLOC_ARRAY(float, snapshot->cell_count),
                                {}};
    for (size_t i = 0; i < arrlenu(input.slices); i++) {
        const struct slice *slice = input.slices[i];
        for (const struct slice_item *item = slice->items; item < slice->items + slice->item_count;
             item++) {
            input.weight_by_cell[item->cell] += (float)slice_item_get_weight(*item);
            input.weight_by_event[snapshot->cells[item->cell].event] +=
                (double)slice_item_get_weight(*item);
        }
    }
    // It starts lower than last time, since the load may have become cheaper to store.
    state->threshold = options.budget == SIZE_MAX ? 0 : state->threshold / THRESHOLD_STEP ?: 0.5 / (snapshot->cell_count + 1);
    store_init(store);
    while (!try_threshold(&input, state->threshold < 1 ? options.budget : SIZE_MAX, state, store)) {
        state->threshold *= THRESHOLD_STEP;
        store_deinit(store);
        store_init(store);
    }
    slice_list_free(&input.slices);
    free(input.weight_by_cell);
}
