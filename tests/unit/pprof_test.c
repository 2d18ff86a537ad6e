#include "agg/formats/pprof/encoder.h"
#include "agg/query/table/columns.h"
#include "agg/query/table/order.h"
#include "symbols/lookup.h"
#include "symbols/object.h"
#include "tests/support/imported.h"
#include "tests/support/unit.h"

enum { OBJECTS = 3, OFFSETS = 64, FUNCTION_SIZE = 8 };

struct random_run {
    struct random random;
    struct synthetic_run *synthetic_run;
    struct object *objects[OBJECTS];
};

static uint32_t get_random(struct random_run *run, uint32_t limit)
{
    return random_below(&run->random, limit);
}

// The last functions have no names, and in the last object they are one lump.
static void define_objects(struct random_run *run)
{
    static const char *const paths[OBJECTS] = {"/bin/app", "[kernel]", "[jit]"};
    static const char *const names[] = {"main", "a;b", "<b>\"x\"", "\x1b[2J\xff",
                                        "main", "é f", nullptr,    nullptr};
    for (size_t i = 0; i < OBJECTS; i++) {
        struct build_id build_id = {2, {0xab, i}};
        run->objects[i] =
            objects_create_defined(run->synthetic_run->sink.objects, paths[i], &build_id, i == 1);
        for (file_offset offset = 0; offset < OFFSETS; offset++) {
            const char *name = names[offset / FUNCTION_SIZE];
            struct lookup_symbol symbol = {name, offset - offset % FUNCTION_SIZE, FUNCTION_SIZE,
                                           .is_lump = !name && i == 2};
            struct lookup_source source = {.depth = get_random(run, 4)};
            for (size_t level = 0; level < source.depth; level++)
                source.frames[level] = (struct lookup_frame){
                    level + 1 < source.depth ? names[get_random(run, 6)] : nullptr,
                    get_random(run, 2) ? "/src/a.c" : "b.h", 1 + get_random(run, 9)};
            object_define(run->objects[i], offset, &symbol, &source);
        }
    }
}

static struct frame get_random_frame(struct random_run *run)
{
    return (struct frame){.object = get_random(run, 20) ? run->objects[get_random(run, OBJECTS)]
                                                        : nullptr,
                          .offset = 1 + get_random(run, OFFSETS - 1)};
}

// Sets about two in three of the labels. `addresses` is storage for their values.
static void set_random_labels(struct random_run *run, struct sample *sample,
                              struct frame addresses[LABEL_COUNT])
{
    static const char *const texts[] = {"app", "wor;ker\xff", "fd=3", "/app.slice"};
    for (enum label_id label = 0; label < LABEL_COUNT; label++) {
        const struct label_descriptor *descriptor = &label_descriptors[label];
        struct label_values *labels =
            descriptor->scope == LABEL_SCOPE_TASK ? &sample->task->labels : &sample->labels;
        addresses[label] = get_random_frame(run);
        if (!get_random(run, 3))
            continue;
        if (descriptor->type == LABEL_TYPE_TEXT)
            label_values_set_text(labels, label, texts[get_random(run, countof(texts))]);
        else if (descriptor->type == LABEL_TYPE_NUMBER || descriptor->type == LABEL_TYPE_ENUM)
            label_values_set_number(labels, label,
                                    get_random(run, MIN(descriptor->maximum, 15) + 1));
        else
            label_values_set_address(labels, label, &addresses[label]);
    }
}

static void add_random_sample(struct random_run *run)
{
    struct sample_task task = {};
    struct frame frames[8], addresses[LABEL_COUNT];
    struct sample sample = {.time = run->synthetic_run->now, .task = &task, .frames = frames};
    set_random_labels(run, &sample, addresses);
    sample.depth = 1 + get_random(run, countof(frames));
    for (size_t i = 0; i < sample.depth; i++)
        frames[i] = get_random_frame(run);
    if (sample.depth > 6)
        frames[sample.depth - 1] = FRAME_TRUNCATED;
    sample.period = get_random(run, 9) * MILLISECOND;
    sample.count = get_random(run, 4) + !sample.period;
    sample.event = get_random(run, 3);
    histogram_add_sample(run->synthetic_run->sink.histogram, &sample);
}

static struct synthetic_run *create_random_run(uint64_t seed)
{
    struct random_run run = {{seed}, synthetic_run_create((struct histogram_options){0}), {0}};
    struct synthetic_run *synthetic_run = run.synthetic_run;
    synthetic_run->run.event_count = 3;
    synthetic_run->run.socket_of[3] = 1;
    synthetic_run->run.events[0].is_on_demand = true;
    synthetic_run->run.events[1] = (struct event_info){"cycles", .type = VALUE_TYPE_CYCLES,
                                                       .leader = 1, .has_parallelism = true};
    synthetic_run->run.events[2] = (struct event_info){"loads", .period = 9, .leader = 2,
                                                       .has_weights = true, .has_memory = true};
    histogram_set_run_info(synthetic_run->sink.histogram, &synthetic_run->run);
    notices_post(synthetic_run->sink.notices, "topic", "100%% \"worth\" knowing");
    define_objects(&run);
    for (int slice = 0; slice < 5; slice++) {
        for (uint32_t count = slice == 2 ? 0 : 40; count--;)
            add_random_sample(&run);
        synthetic_run->now += (1000 + get_random(&run, 2000)) * MILLISECOND;
        struct interval_counts counts = {get_random(&run, 9), MILLISECOND, SECOND,
                                         MICROSECOND,         SECOND / 2,  0};
        histogram_close_slice(synthetic_run->sink.histogram, synthetic_run->now, &counts);
    }
    for (size_t i = 0; i < OBJECTS; i++)
        object_unref(run.objects[i]);
    return synthetic_run;
}

static void assert_same_number(double actual, double expected)
{
    if (expected == expected || actual == actual)
        assert_near(actual, expected, 1e-6);
}

static void assert_same_rows(const struct profile *actual, const struct profile *expected,
                             enum sort_key key)
{
    struct ranking ranking = {.keys = {1, {key}}};
    AUTO_RESULT struct query_result actual_rows = query_table(actual, &ranking);
    AUTO_RESULT struct query_result expected_rows = query_table(expected, &ranking);
    const struct table *left = actual_rows.table, *right = expected_rows.table;
    struct columns columns = columns_choose(
        right, &(struct column_options){.samples = true, .period = true, .cpu_modes = true});
    if (left->row_count != right->row_count)
        fail_msg("%zu rows by %s, not %zu", left->row_count, key_get_info(key)->name,
                 right->row_count);
    for (size_t i = 0; i < right->row_count; i++) {
        const struct table_row *row = table_get_row(right, i);
        ptrdiff_t index = table_find_row(left, row->id);
        if (index < 0)
            fail_msg("no row for %s %s", key_get_info(key)->name,
                     table_get_key(right, row, key).text);
        for (const struct column *column = columns.columns; column->kind != COLUMN_KEY; column++)
            assert_same_number(table_get_number(left, table_get_row(left, index), *column),
                               table_get_number(right, row, *column));
    }
}

static void assert_same_view(const struct sink *reopened, const struct sink *original,
                             const struct scope *scope)
{
    AUTO_RESULT struct query_result actual_result = query_sink(reopened, scope);
    AUTO_RESULT struct query_result expected_result = query_sink(original, scope);
    const struct profile *actual = actual_result.profile, *expected = expected_result.profile;
    AUTO_FREE char *actual_stacks = profile_write_folded(actual);
    AUTO_FREE char *expected_stacks = profile_write_folded(expected);
    assert_string_equal(actual_stacks, expected_stacks);
    for (enum sort_key key = 0; key < KEY_COUNT; key++)
        assert_same_rows(actual, expected, key);
    const struct profile_summary *a = &actual->summary, *b = &expected->summary;
    assert_memory_equal(&a->span, &b->span, sizeof a->span);
    assert_memory_equal(&a->counts, &b->counts, sizeof a->counts);
    assert_same_number(a->sums->unnamed.samples, b->sums->unnamed.samples);
    assert_same_number(a->sums->truncated.samples, b->sums->truncated.samples);
    assert_same_number(a->sums->pruned.samples, b->sums->pruned.samples);
}

static struct imported save_and_reopen(const struct sink *sink, const struct scope *scope)
{
    struct query_result result = query_sink(sink, scope);
    const struct profile *profile = result.profile;
    size_t size;
    AUTO_FREE char *saved = profile_write_pprof(profile, sink->notices, &size);
    query_result_deinit(&result);
    struct imported imported = imported_from(saved, size);
    assert_string_equal(imported.error.message, "");
    return imported;
}

TEST(a_saved_profile_reopens_to_the_same_rows_stacks_and_history)
{
    for (uint64_t seed = 0; seed < 8; seed++) {
        struct synthetic_run *run = create_random_run(seed);
        struct scope scope = {.lines = true, .inlines = seed % 2};
        AUTO_IMPORTED struct imported reopened = save_and_reopen(&run->sink, &scope);
        const struct snapshot *snapshot = reopened.profile->snapshot;
        assert_int_equal(snapshot_get_slice_count(snapshot), 5);
        for (scope.event = 0; scope.event < 3; scope.event++)
            assert_same_view(&reopened.sink, &run->sink, &scope);
        scope.event = 0;
        for (size_t slice = 0; slice < snapshot_get_slice_count(snapshot); slice++) {
            scope.window.span = snapshot_get_slice_span(snapshot, slice);
            assert_same_view(&reopened.sink, &run->sink, &scope);
        }
        synthetic_run_destroy(run);
    }
}

TEST(the_run_info_and_notices_are_saved)
{
    struct synthetic_run *run = create_random_run(0);
    AUTO_IMPORTED struct imported reopened = save_and_reopen(&run->sink, &(struct scope){0});
    run->run.is_live = false;
    run->run.has_ended = true;
    assert_memory_equal(reopened.profile->summary.run, &run->run, sizeof run->run);
    struct notice notices[NOTICES_MAX];
    assert_int_equal(notices_read(reopened.sink.notices, notices), 1);
    assert_string_equal(notices[0].text, "input: 100% \"worth\" knowing");
    synthetic_run_destroy(run);
}

// The rules that Pyroscope and Parca enforce on an upload.
TEST(types_have_no_separators_and_ids_follow_the_order_of_the_file)
{
    struct synthetic_run *run = synthetic_run_create((struct histogram_options){});
    strcpy(run->run.events[0].name, "cpu-clock:ppp");
    synthetic_run_add_samples(run, "tool;main;read@libc.so.6;copy_[k]", 1);
    synthetic_run_add_samples(run, "app;main;work;write@libc.so.6", 5);
    synthetic_run_advance(run, SECOND);
    struct query_result result = query_sink(&run->sink, &(struct scope){});
    size_t size;
    AUTO_FREE char *saved = profile_write_pprof(result.profile, run->sink.notices, &size);
    query_result_deinit(&result);
    synthetic_run_destroy(run);

    uint8_t content[8192];
    z_stream zip = {(uint8_t *)saved, size, .next_out = content, .avail_out = sizeof content};
    assert_int_equal(inflateInit2(&zip, 16 + MAX_WBITS), Z_OK);
    assert_int_equal(inflate(&zip, Z_FINISH), Z_STREAM_END);
    inflateEnd(&zip);
    Pprof__Profile *file = pprof__profile__unpack(nullptr, zip.total_out, content);
    assert_string_equal(file->strings[file->sample_types[0]->name], "cpu_clock_ppp");
    assert_int_equal(file->period_type->name, file->sample_types[0]->name);
    assert_int_equal(file->n_mappings, 4);
    assert_string_equal(basename(file->strings[file->mappings[0]->path]), "app");
    for (size_t i = 0; i < file->n_mappings; i++)
        assert_int_equal(file->mappings[i]->id, i + 1);
    for (size_t i = 0; i < file->n_locations; i++)
        assert_int_equal(file->locations[i]->id, i + 1);
    for (size_t i = 0; i < file->n_functions; i++)
        assert_int_equal(file->functions[i]->id, i + 1);
    pprof__profile__free_unpacked(file, nullptr);

    AUTO_IMPORTED struct imported reopened = imported_from(saved, size);
    assert_string_equal(profile_get_event(reopened.profile)->name, "cpu-clock:ppp");
}

TEST(only_the_window_and_the_zoom_are_saved)
{
    struct synthetic_run *run = synthetic_run_create((struct histogram_options){0});
    for (int second = 0; second < 4; second++) {
        synthetic_run_add_samples(run, "app;main;work", 100);
        synthetic_run_add_samples(run, "app;main;sys_read_[k]", 1 << second);
        synthetic_run_advance(run, SECOND);
    }
    struct scope scope = {.window.span = {run->now - 3 * SECOND, run->now - SECOND}};
    zoom_push(&scope.zoom, &(struct filter){FILTER_KERNEL, .label = "the kernel"});
    AUTO_IMPORTED struct imported reopened = save_and_reopen(&run->sink, &scope);
    AUTO_FREE char *stacks = profile_write_folded(reopened.profile);
    assert_string_equal(stacks, "app;main;sys_read_[k] 6000000\n");
    assert_memory_equal(&reopened.profile->summary.span, &scope.window.span, sizeof(struct span));
    struct notice notices[NOTICES_MAX];
    assert_int_equal(notices_read(reopened.sink.notices, notices), 1);
    assert_non_null(strstr(notices[0].text, "zoom or filter (the kernel)"));
    assert_true(reopened.profile->summary.run->events[0].is_partial);
    synthetic_run_destroy(run);
}

// What to vary in another program's file, which has one sample of main → outer → inlined.
struct foreign {
    const char *types[2][2]; // Names and units.
    int64_t values[2];
    uint64_t extra_location;
    int64_t extra_string;
    const char *comment;
    int64_t second_values[2]; // Unless 0, those of a second sample with the same stack.
};

static void write_foreign_code(struct encoder *encoder, const struct foreign *foreign)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = 9;
    mapping.start = 0x400000;
    mapping.path = encoder_intern_string(encoder, "/usr/bin/server");
    ENCODER_WRITE_ELEMENT(encoder, mappings, &mapping);

    const char *names[] = {"inlined", "outer", "main"};
    Pprof__Line lines[3], *pointers[] = {&lines[0], &lines[1], &lines[2]};
    for (size_t i = 0; i < 3; i++) {
        Pprof__Function function = PPROF__FUNCTION__INIT;
        pprof__line__init(&lines[i]);
        lines[i].function = function.id = 100 - i;
        function.name = encoder_intern_string(encoder, names[i]) + foreign->extra_string;
        ENCODER_WRITE_ELEMENT(encoder, functions, &function);
    }
    for (size_t i = 0; i < 3; i++) {
        Pprof__Location location = PPROF__LOCATION__INIT;
        location.id = 3 - i;
        location.mapping = mapping.id;
        location.address = 0x400010;
        location.lines = &pointers[i ? 2 : 0];
        location.n_lines = 2 - i;
        ENCODER_WRITE_ELEMENT(encoder, locations, &location);
    }
}

static struct imported import_foreign(struct foreign foreign)
{
    AUTO_FREE char *data = nullptr;
    size_t size;
    FILE *stream = open_memstream(&data, &size);
    struct encoder encoder;
    encoder_init(&encoder, stream);
    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.duration = 2 * SECOND;
    encoder_write_fragment(&encoder, &header);
    ENCODER_WRITE_ELEMENT(&encoder, comments, encoder_intern_string(&encoder, foreign.comment));
    for (size_t i = 0; i < 2 && foreign.types[i][0]; i++) {
        Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
        type.name = encoder_intern_string(&encoder, foreign.types[i][0]);
        type.unit = encoder_intern_string(&encoder, foreign.types[i][1]);
        ENCODER_WRITE_ELEMENT(&encoder, sample_types, &type);
    }
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.locations = (uint64_t[]){3, 2, 1, foreign.extra_location};
    sample.n_locations = foreign.extra_location ? 4 : 3;
    sample.values = foreign.values;
    sample.n_values = 2;
    ENCODER_WRITE_ELEMENT(&encoder, samples, &sample);
    sample.values = foreign.second_values;
    if (*foreign.second_values)
        ENCODER_WRITE_ELEMENT(&encoder, samples, &sample);
    write_foreign_code(&encoder, &foreign);
    encoder_finish(&encoder);
    fclose(stream);
    return imported_from(data, size);
}

#define CPU_TYPES .types = {{"samples", "count"}, {"cpu", "milliseconds"}}

TEST(another_programs_cpu_profile_has_counts_time_and_inlined_frames)
{
    AUTO_IMPORTED struct imported imported = import_foreign((struct foreign){CPU_TYPES, {50, 500}});
    const struct profile_summary *summary = &imported.profile->summary;
    assert_int_equal(summary->run->event_count, 1);
    assert_near(summary->sums->samples, 50, 0);
    assert_near(summary->sums->period * summary->sums->cpu_percent_per_period, 25, 1e-6);
    AUTO_FREE char *stacks = profile_write_folded(imported.profile);
    assert_string_equal(stacks, "server;[server+0x10];main;outer;inlined 500000000\n");
}

TEST(the_last_sample_type_is_the_first_event)
{
    AUTO_IMPORTED struct imported imported = import_foreign(
        (struct foreign){.types = {{"objects", "count"}, {"space", "bytes"}}, .values = {2, 64}});
    const struct run_info *run = imported.profile->summary.run;
    assert_string_equal(run->events[0].name, "space");
    assert_true(value_type_equals(run->events[0].type, VALUE_TYPE_BYTES));
    assert_string_equal(run->events[1].name, "objects");
    assert_near(imported.profile->summary.sums->period, 64, 0);
}

TEST(a_heap_profiles_memory_in_use_is_a_gauge_after_saving_too)
{
    AUTO_IMPORTED struct imported imported = import_foreign((struct foreign){
        .types = {{"alloc_space", "bytes"}, {"inuse_space", "bytes"}}, .values = {96, 64}});
    AUTO_IMPORTED struct imported reopened = save_and_reopen(&imported.sink, &(struct scope){});
    const struct profile *profiles[] = {imported.profile, reopened.profile};
    for (size_t i = 0; i < countof(profiles); i++) {
        const struct event_info *events = profiles[i]->summary.run->events;
        assert_true(
            value_type_equals(events[0].type, (struct value_type){VALUE_GAUGE, UNIT_BYTES}));
        assert_true(value_type_equals(events[1].type, VALUE_TYPE_BYTES));
    }
}

TEST(a_stacks_net_decrease_is_marked)
{
    AUTO_IMPORTED struct imported imported = import_foreign(
        (struct foreign){.types = {{"alloc_space", "bytes"}, {"inuse_space", "bytes"}},
                         .values = {16, 16},
                         .second_values = {1, -80}});
    AUTO_FREE char *stacks = profile_write_folded(imported.profile);
    assert_string_equal(stacks, "server [decrease];[server+0x10] [decrease];main [decrease];"
                                "outer [decrease];inlined [decrease] 64\n");
}

static void assert_rejected(struct foreign foreign, const char *reason)
{
    AUTO_IMPORTED struct imported imported = import_foreign(foreign);
    assert_null(imported.profile);
    if (!strstr(imported.error.message, reason))
        fail_msg("no '%s' in: %s", reason, imported.error.message);
}

TEST(a_corrupt_file_is_rejected_with_the_cause)
{
    assert_rejected((struct foreign){CPU_TYPES, .extra_location = 77}, "missing location");
    assert_rejected((struct foreign){CPU_TYPES, .extra_string = 77}, "missing string");
    assert_rejected((struct foreign){CPU_TYPES, {1, INT64_MIN}}, "2^63");
    assert_rejected((struct foreign){CPU_TYPES, {1, INT64_MAX}}, "2^63");
    assert_rejected((struct foreign){.types = {{"cpu", "seconds"}}}, "number of values");
    assert_rejected((struct foreign){0}, "no sample type");
    assert_rejected((struct foreign){CPU_TYPES, .comment = "#stacktop {"}, "description");
    assert_rejected((struct foreign){CPU_TYPES, .comment = "#stacktop {\"version\": 2}"},
                    "newer stacktop");
}

TEST(a_file_truncated_anywhere_is_rejected)
{
    struct synthetic_run *run = create_random_run(0);
    struct query_result result = query_sink(&run->sink, &(struct scope){0});
    const struct profile *profile = result.profile;
    size_t size;
    AUTO_FREE char *saved = profile_write_pprof(profile, run->sink.notices, &size);
    for (size_t length = size - 1; length; length = length * 9 / 10) {
        AUTO_IMPORTED struct imported imported = imported_from(saved, length);
        assert_null(imported.profile);
    }
    query_result_deinit(&result);
    synthetic_run_destroy(run);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_saved_profile_reopens_to_the_same_rows_stacks_and_history),
        cmocka_unit_test(the_run_info_and_notices_are_saved),
        cmocka_unit_test(types_have_no_separators_and_ids_follow_the_order_of_the_file),
        cmocka_unit_test(only_the_window_and_the_zoom_are_saved),
        cmocka_unit_test(another_programs_cpu_profile_has_counts_time_and_inlined_frames),
        cmocka_unit_test(the_last_sample_type_is_the_first_event),
        cmocka_unit_test(a_heap_profiles_memory_in_use_is_a_gauge_after_saving_too),
        cmocka_unit_test(a_stacks_net_decrease_is_marked),
        cmocka_unit_test(a_corrupt_file_is_rejected_with_the_cause),
        cmocka_unit_test(a_file_truncated_anywhere_is_rejected),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
