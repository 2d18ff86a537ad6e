#include "agg/store.h"

#include "agg/store_resources.h"

// Approximately what symbols/ allocates for an object that only a store keeps alive.
static constexpr size_t OBJECT_BYTES = 1024;

// What a query allocates at its peak for each node, cell and frame, while the result before it is
// still on the screen. Counting that here keeps queries within the memory limit too.
static constexpr size_t NODE_QUERY_BYTES = 96;
static constexpr size_t CELL_QUERY_BYTES = 100;
static constexpr size_t FRAME_QUERY_BYTES = 100;

void store_init(struct store *store)
{
    *store = (struct store){.resources = store_resources_create()};
}

static void deinit_record_table(struct store_record_table *table)
{
    identity_table_deinit(&table->hashes);
    shared_block_unref((const void *)table->records);
}

void store_deinit(struct store *store)
{
    slice_builder_deinit(&store->open_slice);
    slice_list_free(&store->slices);
    store_cell_table_deinit(&store->cells);
    deinit_record_table(&store->label_sets[LABEL_SCOPE_SAMPLE]);
    deinit_record_table(&store->label_sets[LABEL_SCOPE_TASK]);
    deinit_record_table(&store->addresses);
    store_stack_table_deinit(&store->stacks);
    store_frame_table_deinit(&store->frames);
    store_resources_unref(store->resources);
}

size_t store_get_table_bytes(const struct store *store)
{
    return store->resources->objects.index.count * OBJECT_BYTES +
           string_pool_bytes(&store->resources->strings) + store_frame_table_bytes(&store->frames) +
           store_stack_table_bytes(&store->stacks) + store->stacks.index.count * NODE_QUERY_BYTES +
           store->cells.index.count * CELL_QUERY_BYTES +
           store->frames.index.count * FRAME_QUERY_BYTES +
           store->label_sets[LABEL_SCOPE_SAMPLE].bytes + store->label_sets[LABEL_SCOPE_TASK].bytes +
           store->addresses.bytes + store_cell_table_bytes(&store->cells) +
           arrlenu(store->open_slice.item_index_by_cell) * sizeof(uint32_t) +
           arrlenu(store->open_slice.items) * sizeof(struct slice_item);
}

static uint32_t intern_record(struct store *store, struct store_record_table *table,
                              const void *record, size_t size)
{
    size_t count = table->hashes.index.count, old_bytes = identity_table_bytes(&table->hashes);
    uint32_t id = identity_table_intern(&table->hashes, XXH3_64bits(record, size));
    if (id < count)
        return id;
    // The capacity is the next power of two.
    if ((count & (count - 1)) == 0)
        table->records =
            (const void **)shared_block_grow((void *)table->records, count * sizeof *table->records,
                                             MAX(2 * count, 1) * sizeof *table->records);
    table->records[id] = memcpy(arena_allocate(&store->resources->records, size), record, size);
    table->bytes +=
        size + sizeof *table->records + identity_table_bytes(&table->hashes) - old_bytes;
    return id;
}

static union label_value intern_value(struct store *store, enum label_type type,
                                      union label_value value)
{
    if (type == LABEL_TYPE_TEXT) {
        value.text = store_resources_intern_text(store->resources, value.text);
    } else if (type == LABEL_TYPE_CODE_ADDRESS || type == LABEL_TYPE_DATA_ADDRESS) {
        uint32_t next_id = store->addresses.hashes.index.count;
        uint32_t id = intern_record(store, &store->addresses, value.address, sizeof *value.address);
        if (id == next_id)
            store_resources_retain_object(store->resources, value.address->object);
        value.address = store->addresses.records[id];
    }
    return value;
}

label_set_id store_intern_labels(struct store *store, enum label_scope scope,
                                 const struct label_values *labels)
{
    // With its values contiguous, it has the layout of a label_set.
    __attribute__((uninitialized)) struct label_values packed;
    static_assert(offsetof(struct label_values, values) == offsetof(struct label_set, values));
    packed.mask = labels->mask;
    size_t count = 0;
    for (label_mask rest = labels->mask; rest;) {
        enum label_id label = label_mask_pop(&rest);
        packed.values[count++] =
            intern_value(store, label_descriptors[label].type, labels->values[label]);
    }
    return intern_record(store, &store->label_sets[scope], &packed,
                         sizeof(struct label_set) + count * sizeof *packed.values);
}

void store_close_slice(struct store *store, struct span span, struct interval_counts counts)
{
    arrput(store->slices, slice_builder_finish(&store->open_slice, span, counts));
}

static const struct label_set *const *share_label_sets(const struct store_record_table *table)
{
    return (const struct label_set *const *)shared_block_ref((const void *)table->records);
}

struct snapshot *store_take_snapshot(const struct store *store)
{
    const struct store_record_table *task_labels = &store->label_sets[LABEL_SCOPE_TASK];
    const struct store_record_table *sample_labels = &store->label_sets[LABEL_SCOPE_SAMPLE];
    struct snapshot *snapshot = ALLOC(struct snapshot);
    atomic_init(&snapshot->reference_count, 1);
    atomic_fetch_add(&store->resources->reference_count, 1);
    snapshot->resources = store->resources;
    snapshot->frames = shared_block_ref(store->frames.keys);
    snapshot->stacks = shared_block_ref(store->stacks.keys);
    snapshot->task_labels = share_label_sets(task_labels);
    snapshot->sample_labels = share_label_sets(sample_labels);
    snapshot->cells = shared_block_ref(store->cells.keys);
    snapshot->frame_count = store->frames.index.count;
    snapshot->stack_count = store->stacks.index.count;
    snapshot->task_label_count = task_labels->hashes.index.count;
    snapshot->sample_label_count = sample_labels->hashes.index.count;
    snapshot->cell_count = store->cells.index.count;
    snapshot->slices = slice_list_copy(store->slices);
    return snapshot;
}
