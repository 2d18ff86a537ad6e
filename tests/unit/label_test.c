// Properties of every entry of the label table, so that a new label is tested without an edit here.
#include "agg/merge.h"
#include "agg/prune.h"
#include "agg/query/table/order.h"
#include "base/alloc.h"
#include "symbols/lookup.h"
#include "symbols/object.h"
#include "tests/support/imported.h"
#include "tests/support/unit.h"

static constexpr int SEED_COUNT = 3;
static constexpr int SAMPLE_COUNT = 200;
static constexpr int VARIANT_COUNT = 3; // Variant 0 is the absent label.

static const char *const texts[VARIANT_COUNT] = {nullptr, "first", "second; é"};

// The period of a sample is its index plus one, which identifies it after any transformation.
struct labelled_run {
    struct synthetic_run *run;
    uint8_t variants[SAMPLE_COUNT][LABEL_COUNT];
};

static int64_t get_number(enum label_id label, int variant)
{
    const struct label_descriptor *descriptor = &label_descriptors[label];
    return variant == 2 ? descriptor->maximum : descriptor->absent_value + variant;
}

static file_offset get_offset(int variant)
{
    return (file_offset)variant * 4096;
}

static void set_label(struct label_values *labels, enum label_id label, int variant,
                      const struct frame *address)
{
    enum label_type type = label_descriptors[label].type;
    if (type == LABEL_TYPE_TEXT)
        label_values_set_text(labels, label, texts[variant]);
    else if (type == LABEL_TYPE_NUMBER || type == LABEL_TYPE_ENUM)
        label_values_set_number(labels, label, get_number(label, variant));
    else
        label_values_set_address(labels, label, variant ? address : nullptr);
}

static void init_labelled_run(struct labelled_run *labelled, uint64_t seed)
{
    struct random random = {seed};
    struct synthetic_run *run = labelled->run = synthetic_run_create((struct histogram_options){});
    struct object *object = objects_create_defined(run->sink.objects, "/bin/app", nullptr, false);
    struct frame frames[VARIANT_COUNT];
    for (int variant = 0; variant < VARIANT_COUNT; variant++) {
        frames[variant] = (struct frame){.object = object, .offset = get_offset(variant)};
        struct lookup_symbol symbol = {
            .name = texts[variant], .start = get_offset(variant), .size = 1};
        object_define(object, symbol.start, &symbol, nullptr);
    }
    for (int index = 0; index < SAMPLE_COUNT; index++) {
        struct sample_task task = {};
        struct sample sample = {run->now,      index + 1,        1,
                                .task = &task, .frames = frames, .depth = 1};
        for (enum label_id label = 0; label < LABEL_COUNT; label++) {
            int variant = labelled->variants[index][label] =
                (uint8_t)random_below(&random, VARIANT_COUNT);
            bool is_of_task = label_descriptors[label].scope == LABEL_SCOPE_TASK;
            set_label(is_of_task ? &task.labels : &sample.labels, label, variant, &frames[variant]);
        }
        histogram_add_sample(run->sink.histogram, &sample);
    }
    synthetic_run_advance(run, SECOND);
    object_unref(object);
}

static void assert_label(enum label_id label, union label_value value, int variant,
                         const char *default_host)
{
    enum label_type type = label_descriptors[label].type;
    if (type == LABEL_TYPE_TEXT) {
        const char *expected = !variant && label == LABEL_HOST ? default_host : texts[variant];
        assert_string_equal(value.text ?: "(absent)", expected ?: "(absent)");
    } else if (type == LABEL_TYPE_NUMBER || type == LABEL_TYPE_ENUM) {
        assert_int_equal(value.number, get_number(label, variant));
    } else if (!variant) {
        assert_null(value.address);
    } else {
        assert_int_equal(value.address->offset, get_offset(variant));
        assert_string_equal(object_get_info(value.address->object)->name, "app");
    }
}

static void assert_has_all_labels(struct histogram *histogram, const struct labelled_run *expected,
                                  const char *default_host)
{
    struct snapshot *snapshot = histogram_take_snapshot(histogram);
    assert_int_equal(snapshot_get_slice_count(snapshot), 1);
    const struct slice *slice = snapshot->slices[0];
    assert_int_equal(slice->item_count, SAMPLE_COUNT);
    for (size_t i = 0; i < slice->item_count; i++) {
        struct slice_item item = slice->items[i];
        for (enum label_id label = 0; label < LABEL_COUNT; label++)
            assert_label(label, snapshot_get_label(snapshot, &snapshot->cells[item.cell], label),
                         expected->variants[item.period - 1][label], default_host);
    }
    snapshot_unref(snapshot);
}

TEST(every_descriptor_is_complete_and_has_its_own_keys)
{
    for (enum label_id label = 0; label < LABEL_COUNT; label++) {
        const struct label_descriptor *descriptor = &label_descriptors[label];
        for (enum label_id other = 0; other < label; other++)
            assert_string_not_equal(descriptor->pprof_key, label_descriptors[other].pprof_key);
        for (int value = 1; descriptor->value_names && value <= descriptor->maximum; value++)
            assert_int_equal(label_parse_enum(label, descriptor->value_names[value]), value);
        assert_int_equal(descriptor->sort_key.name != nullptr, label < LABEL_SORT_KEY_COUNT);
        if (label >= LABEL_SORT_KEY_COUNT)
            continue;
        assert_int_equal(descriptor->sort_key.is_number, descriptor->type == LABEL_TYPE_NUMBER);
        assert_int_equal(key_get_label(KEY_OF_LABEL(label)), label);
        assert_ptr_equal(key_get_info(KEY_OF_LABEL(label)), &descriptor->sort_key);
    }
}

TEST(every_label_survives_save_and_reopen)
{
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        struct labelled_run labelled;
        init_labelled_run(&labelled, seed);
        struct query_result result = query_sink(&labelled.run->sink, &(struct scope){});
        const struct profile *profile = result.profile;
        size_t size;
        AUTO_FREE char *saved = profile_write_pprof(profile, labelled.run->sink.notices, &size);
        AUTO_IMPORTED struct imported reopened = imported_from(saved, size);
        assert_has_all_labels(reopened.sink.histogram, &labelled, nullptr);
        query_result_deinit(&result);
        synthetic_run_destroy(labelled.run);
    }
}

TEST(every_label_survives_merge)
{
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        struct labelled_run labelled;
        init_labelled_run(&labelled, seed);
        struct snapshot *snapshot = histogram_take_snapshot(labelled.run->sink.histogram);
        struct histogram *merged = histogram_create((struct histogram_options){});
        AUTO_ARRAY struct snapshot **runs = nullptr;
        arrput(runs, snapshot);
        merge_runs(merged, runs);
        snapshot_unref(snapshot);
        assert_has_all_labels(merged, &labelled, labelled.run->run.host);
        histogram_destroy(merged);
        synthetic_run_destroy(labelled.run);
    }
}

static uint64_t sum_periods_with_label(const struct snapshot *snapshot, enum label_id label)
{
    uint64_t sum = 0;
    const struct slice *slice = snapshot->slices[0];
    for (size_t i = 0; i < slice->item_count; i++) {
        const struct snapshot_cell *cell = &snapshot->cells[slice->items[i].cell];
        label_mask mask =
            snapshot->task_labels[cell->task]->mask | snapshot->sample_labels[cell->labels]->mask;
        sum += mask & label_get_bit(label) ? slice->items[i].period : 0;
    }
    return sum;
}

TEST(copying_a_store_keeps_every_label)
{
    struct labelled_run labelled;
    init_labelled_run(&labelled, 0);
    struct snapshot *original = histogram_take_snapshot(labelled.run->sink.histogram);
    struct store store;
    struct prune_state prune_state = {};
    prune_snapshot(original, (struct prune_options){.budget = SIZE_MAX}, &prune_state, &store);
    arrfree(prune_state.errors);
    struct snapshot *pruned = store_take_snapshot(&store);
    store_deinit(&store);
    for (enum label_id label = 0; label < LABEL_COUNT; label++)
        assert_int_equal(sum_periods_with_label(pruned, label),
                         sum_periods_with_label(original, label));
    snapshot_unref(pruned);
    snapshot_unref(original);
    synthetic_run_destroy(labelled.run);
}

// Process and thread ids are grouped by host too, and by name where the id is absent.
static bool are_in_same_row(const uint8_t *first, const uint8_t *second, enum label_id label)
{
    if (label != LABEL_PID && label != LABEL_TID)
        return first[label] == second[label];
    int first_name = label == LABEL_PID ? first[LABEL_PROCESS] : 0;
    int second_name = label == LABEL_PID ? second[LABEL_PROCESS] : 0;
    return first[label] == second[label] && first[LABEL_HOST] == second[LABEL_HOST] &&
           (first[label] ||
            (first_name ?: first[LABEL_COMM]) == (second_name ?: second[LABEL_COMM]));
}

static bool has_row_with_period(const struct table *table, double period)
{
    for (size_t i = 0; i < table->row_count; i++)
        if (table_get_number(table, table_get_row(table, i),
                             (struct column){.kind = COLUMN_PERIOD}) == period)
            return true;
    return false;
}

TEST(every_sort_key_groups_samples_by_its_label)
{
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        struct labelled_run labelled;
        init_labelled_run(&labelled, seed);
        struct query_result result = query_sink(&labelled.run->sink, &(struct scope){});
        const struct profile *profile = result.profile;
        for (enum label_id label = 0; label < LABEL_SORT_KEY_COUNT; label++) {
            struct ranking ranking = {.keys = {1, {KEY_OF_LABEL(label)}}};
            struct query_result rows = query_table(profile, &ranking);
            const struct table *table = rows.table;
            for (int index = 0; index < SAMPLE_COUNT; index++) {
                double expected = 0;
                for (int other = 0; other < SAMPLE_COUNT; other++)
                    if (are_in_same_row(labelled.variants[index], labelled.variants[other], label))
                        expected += other + 1;
                if (!has_row_with_period(table, expected))
                    fail_msg("no row by %s has the period %.0f",
                             label_descriptors[label].sort_key.name, expected);
            }
            query_result_deinit(&rows);
        }
        query_result_deinit(&result);
        synthetic_run_destroy(labelled.run);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_descriptor_is_complete_and_has_its_own_keys),
        cmocka_unit_test(every_label_survives_save_and_reopen),
        cmocka_unit_test(every_label_survives_merge),
        cmocka_unit_test(copying_a_store_keeps_every_label),
        cmocka_unit_test(every_sort_key_groups_samples_by_its_label),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
