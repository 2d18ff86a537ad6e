#include "agg/histogram.h"

#include "agg/copier.h"
#include "agg/prune.h"
#include "agg/stack_cache.h"
#include "base/text.h"

#include <pthread.h>

static constexpr size_t BATCH_CAPACITY = 32;

// Samples whose leaf node, cell and item are not yet in the store. Those three lookups depend on
// each other, but the cache misses of different samples can overlap.
struct sample_batch {
    size_t count;
    struct stack_node leaves[BATCH_CAPACITY];
    struct snapshot_cell cells[BATCH_CAPACITY]; // Without `stack`.
    struct slice_item items[BATCH_CAPACITY];    // Without `cell`.
};

// Pruning takes tens of milliseconds, in which ring buffers would overflow, so it has a thread.
struct pruner {
    struct snapshot *snapshot; // The input, or nullptr unless a result is pending.
    struct prune_options options;
    struct prune_state state;
    struct store result;
    atomic_bool is_done;
    bool has_thread;
    pthread_t thread;
};

struct histogram {
    pthread_mutex_t lock; // Guards `store` and `run`. Only the producer thread uses the rest.
    struct store store;
    struct run_info run;

    struct histogram_options options;
    bool has_begun;
    nanos open_start;
    nanos store_start;
    uint32_t generation; // Incremented when `store` is replaced.
    size_t slice_bytes;
    struct stack_cache stack_cache;
    struct sample_batch batch;
    struct pruner pruner;
};

struct histogram *histogram_create(struct histogram_options options)
{
    struct histogram *histogram = ALLOC(struct histogram);
    pthread_mutex_init(&histogram->lock, nullptr);
    store_init(&histogram->store);
    histogram->options = options;
    histogram->generation = 1;
    return histogram;
}

static void *run_pruner(void *argument)
{
    struct pruner *pruner = argument;
    prune_snapshot(pruner->snapshot, pruner->options, &pruner->state, &pruner->result);
    atomic_store(&pruner->is_done, true);
    return nullptr;
}

static void start_pruner(struct pruner *pruner, const struct store *store,
                         struct prune_options options)
{
    pruner->snapshot = store_take_snapshot(store);
    pruner->options = options;
    atomic_store(&pruner->is_done, false);
    pruner->has_thread = pthread_create(&pruner->thread, nullptr, run_pruner, pruner) == 0;
    if (!pruner->has_thread) // As in a fork storm that has used up the process ids.
        run_pruner(pruner);
}

// Waits for the result, and returns the number of slices in its input.
static size_t join_pruner(struct pruner *pruner)
{
    if (pruner->has_thread)
        pthread_join(pruner->thread, nullptr);
    size_t slice_count = snapshot_get_slice_count(pruner->snapshot);
    snapshot_unref(pruner->snapshot);
    pruner->snapshot = nullptr;
    return slice_count;
}

void histogram_destroy(struct histogram *histogram)
{
    if (!histogram)
        return;
    if (histogram->pruner.snapshot) {
        join_pruner(&histogram->pruner);
        store_deinit(&histogram->pruner.result);
    }
    arrfree(histogram->pruner.state.errors);
    stack_cache_deinit(&histogram->stack_cache);
    store_deinit(&histogram->store);
    pthread_mutex_destroy(&histogram->lock);
    free(histogram);
}

static void clean_in_place(char *text, size_t size)
{
    text[size - 1] = 0;
    if (text_is_clean(text))
        return;
    AUTO_FREE char *clean = text_clean(text);
    text_copy(text, size, clean);
}
#define CLEAN(array) clean_in_place(array, sizeof(array))

void histogram_set_run_info(struct histogram *histogram, const struct run_info *run)
{
    pthread_mutex_lock(&histogram->lock);
    struct run_info *copy = &histogram->run;
    *copy = *run;
    CLEAN(copy->host);
    CLEAN(copy->kernel);
    CLEAN(copy->target);
    CLEAN(copy->call_graph);
    CLEAN(copy->cpu.vendor);
    CLEAN(copy->cpu.name);
    for (size_t event = 0; event < copy->event_count; event++) {
        CLEAN(copy->events[event].name);
        CLEAN(copy->events[event].opened_as);
    }
    pthread_mutex_unlock(&histogram->lock);
}

void histogram_begin(struct histogram *histogram, nanos time)
{
    histogram->has_begun = true;
    histogram->open_start = histogram->store_start = time;
}

static size_t get_used_bytes(const struct histogram *histogram)
{
    return store_get_table_bytes(&histogram->store) + histogram->slice_bytes;
}

// The open slice is empty here, so all samples after the pruner's input are in closed slices.
static void adopt_pruned_store(struct histogram *histogram)
{
    struct pruner *pruner = &histogram->pruner;
    size_t input_slice_count = join_pruner(pruner);
    struct snapshot *latest = store_take_snapshot(&histogram->store);
    struct copier copier;
    copier_init(&copier, latest, &pruner->result);
    for (size_t i = input_slice_count; i < arrlenu(latest->slices); i++) {
        const struct slice *slice = latest->slices[i];
        for (size_t item = 0; item < slice->item_count; item++)
            copier_add_item(&copier, slice->items[item], false);
        store_close_slice(&pruner->result, slice->span, slice->counts);
    }
    copier_deinit(&copier);
    snapshot_unref(latest);

    struct store old = histogram->store;
    pthread_mutex_lock(&histogram->lock);
    histogram->store = pruner->result;
    pthread_mutex_unlock(&histogram->lock);
    store_deinit(&old);

    histogram->generation++;
    histogram->store_start = histogram->open_start;
    stack_cache_deinit(&histogram->stack_cache);
}

static size_t get_limit(const struct histogram *histogram)
{
    const struct memory_budget *budget = histogram->options.budget;
    return budget ? budget->size - MIN(budget->used, budget->size / 4 * 3) : SIZE_MAX;
}

// The producer waits only at the limit. A live one starts the pruner before that.
static bool is_pruning_due(const struct histogram *histogram)
{
    size_t limit = get_limit(histogram);
    if (histogram->pruner.snapshot && atomic_load(&histogram->pruner.is_done))
        return true;
    bool starts_early = histogram->run.is_live && !histogram->pruner.snapshot;
    return get_used_bytes(histogram) > (starts_early ? limit / 16 * 15 : limit);
}

static void prune_if_due(struct histogram *histogram)
{
    struct histogram_options options = histogram->options;
    // Copying also frees the label sets and objects of expired slices.
    bool is_stale =
        options.keep && histogram->open_start - histogram->store_start > 2 * options.keep;
    if (!histogram->pruner.snapshot && (is_pruning_due(histogram) || is_stale)) {
        size_t budget = is_pruning_due(histogram) ? get_limit(histogram) / 8 * 5 : SIZE_MAX;
        start_pruner(&histogram->pruner, &histogram->store,
                     (struct prune_options){budget, .favors_recent = options.keep});
    }
    // A file source always waits, so that its result is deterministic.
    if (histogram->pruner.snapshot && (is_pruning_due(histogram) || !histogram->run.is_live))
        adopt_pruned_store(histogram);
}

static void flush_batch(struct sample_batch *batch, struct store *store)
{
    size_t count = batch->count;
    store_stack_table_prefetch_all(&store->stacks, batch->leaves, count);
    for (size_t i = 0; i < count; i++)
        batch->cells[i].stack = store_stack_table_intern(&store->stacks, batch->leaves[i]);
    store_cell_table_prefetch_all(&store->cells, batch->cells, count);
    for (size_t i = 0; i < count; i++) {
        cell_id cell = store_cell_table_intern(&store->cells, batch->cells[i]);
        batch->items[i].cell = cell;
        if (cell < arrlenu(store->open_slice.item_index_by_cell))
            __builtin_prefetch(&store->open_slice.item_index_by_cell[cell]);
    }
    for (size_t i = 0; i < count; i++)
        slice_builder_add_item(&store->open_slice, batch->items[i]);
    batch->count = 0;
}

void histogram_scale_open_slice(struct histogram *histogram, event_index event,
                                const struct histogram_scale *scales, size_t cpu_count)
{
    struct store *store = &histogram->store;
    pthread_mutex_lock(&histogram->lock);
    flush_batch(&histogram->batch, store);
    for (size_t i = 0; i < arrlenu(store->open_slice.items); i++) {
        struct slice_item *item = &store->open_slice.items[i];
        const struct snapshot_cell *cell = &store->cells.keys[item->cell];
        const struct label_set *labels =
            store->label_sets[LABEL_SCOPE_SAMPLE].records[cell->labels];
        size_t cpu = (size_t)label_set_get(labels, LABEL_CPU).number;
        enum task_state state = label_set_get(labels, LABEL_STATE).number;
        if (cell->event != event || cpu >= cpu_count ||
            (state != STATE_RUNNING && state != STATE_IDLE))
            continue;
        item->cpu_time = (uint64_t)((double)item->period * scales[cpu].cpu_time_per_period);
        item->period = (uint64_t)((double)item->period * scales[cpu].period_factor);
    }
    pthread_mutex_unlock(&histogram->lock);
}

void histogram_close_slice(struct histogram *histogram, nanos time,
                           const struct interval_counts *counts)
{
    if (!histogram->has_begun)
        histogram_begin(histogram, time);
    struct store *store = &histogram->store;
    struct span span = {histogram->open_start, MAX(time, histogram->open_start)};
    histogram->open_start = span.end;

    pthread_mutex_lock(&histogram->lock);
    flush_batch(&histogram->batch, store);
    store_close_slice(store, span, counts ? *counts : (struct interval_counts){});
    if (!histogram->pruner.snapshot) {
        slice_list_coarsen(&store->slices, 1, &store->open_slice);
        if (histogram->options.keep)
            slice_list_remove_before(&store->slices, span.end - histogram->options.keep);
    }
    pthread_mutex_unlock(&histogram->lock);

    histogram->slice_bytes = slice_list_get_bytes(store->slices);
    prune_if_due(histogram);
    histogram->slice_bytes = slice_list_get_bytes(store->slices);
}

static label_set_id intern_task(struct histogram *histogram, struct sample_task *task)
{
    if (task->interned.generation != histogram->generation) {
        task->interned.generation = histogram->generation;
        task->interned.id = store_intern_labels(&histogram->store, LABEL_SCOPE_TASK, &task->labels);
    }
    return task->interned.id;
}

// A live source closes a slice every second, slightly late, so its limit is two seconds.
static void close_slice_if_due(struct histogram *histogram, nanos time)
{
    nanos max_length = histogram->run.is_live ? 2 * SECOND : SECOND;
    if (!histogram->has_begun)
        histogram_begin(histogram, time);
    if (time > histogram->open_start && time - histogram->open_start > max_length)
        histogram_close_slice(histogram, histogram->open_start + max_length, nullptr);
    bool follows_gap = time > histogram->open_start && time - histogram->open_start > max_length;
    if (follows_gap || (!histogram->batch.count && is_pruning_due(histogram)))
        histogram_close_slice(histogram, time, nullptr);
}

void histogram_add_sample(struct histogram *histogram, const struct sample *sample)
{
    close_slice_if_due(histogram, sample->time);
    struct store *store = &histogram->store;
    struct sample_batch *batch = &histogram->batch;
    pthread_mutex_lock(&histogram->lock);
    size_t index = batch->count++;
    identity hash = stack_cache_prefetch(&histogram->stack_cache, store, sample);
    batch->cells[index] = (struct snapshot_cell){
        .task = intern_task(histogram, sample->task),
        .labels = store_intern_labels(store, LABEL_SCOPE_SAMPLE, &sample->labels),
        .event = sample->event,
    };
    batch->items[index] = (struct slice_item){
        .count = sample->count, .period = sample->period, .cpu_time = sample->cpu_time};
    batch->leaves[index] = stack_cache_intern_callers(&histogram->stack_cache, store, sample, hash);
    if (batch->count == BATCH_CAPACITY)
        flush_batch(batch, store);
    pthread_mutex_unlock(&histogram->lock);
}

struct snapshot *histogram_take_snapshot(struct histogram *histogram)
{
    pthread_mutex_lock(&histogram->lock);
    struct snapshot *snapshot = store_take_snapshot(&histogram->store);
    snapshot->run = histogram->run;
    pthread_mutex_unlock(&histogram->lock);
    return snapshot;
}
