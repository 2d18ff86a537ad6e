// What the engine caches between queries must change no result.
#include "tests/support/query_fixture.h"
#include "tests/support/unit.h"

#include <math.h>
#include <pthread.h>

static void add_second(struct synthetic_run *run, struct random *random, int stacks,
                       uint32_t functions)
{
    for (int i = 0; i < stacks; i++) {
        char stack[256], *end = stack + sprintf(stack, "p%u", random_below(random, 3));
        for (uint32_t depth = 1 + random_below(random, 14); depth--;) {
            uint32_t function = random_below(random, functions);
            end += sprintf(end, ";f%u@lib%u", function, function % 3);
        }
        synthetic_run_add_samples(run, stack, 1 + random_below(random, 9));
    }
    synthetic_run_advance(run, SECOND);
}

static void assert_same_rows(const struct table *cached, const struct table *fresh)
{
    static const enum column_kind kinds[] = {COLUMN_SELF, COLUMN_TOTAL, COLUMN_CHANGE};
    assert_int_equal(cached->row_count, fresh->row_count);
    for (size_t index = 0; index < fresh->row_count; index++) {
        const struct table_row *a = table_get_row(cached, index), *b = table_get_row(fresh, index);
        assert_int_equal(a->id, b->id);
        for (size_t i = 0; i < countof(kinds); i++) {
            struct column column = {.kind = kinds[i]};
            double expected = table_get_number(fresh, b, column);
            if (!isnan(expected))
                assert_near(table_get_number(cached, a, column), expected, 1e-4);
        }
    }
}

static void assert_equals_uncached(const struct query_fixture *fixture, struct snapshot *baseline)
{
    struct query_engine *engine = query_engine_create();
    struct query query = query_fixture_make_query(fixture, fixture->profile->snapshot, baseline);
    struct query_result fresh;
    assert_true(query_engine_run(engine, &query, nullptr, &fresh));
    query_engine_destroy(engine);
    assert_same_rows(fixture->table, fresh.table);
    query_result_deinit(&fresh);
}

// Queries the same snapshot again, so that the engine finds its stages cached.
static void repeat_query(struct query_fixture *fixture, struct snapshot *baseline)
{
    struct query query = query_fixture_make_query(fixture, fixture->profile->snapshot, baseline);
    struct query_result result;
    assert_true(query_engine_run(fixture->engine, &query, nullptr, &result));
    assert_ptr_equal(result.profile, fixture->profile);
    query_result_deinit(&fixture->result);
    fixture->result = result;
    fixture->table = result.table;
}

static void change_scope(struct query_fixture *fixture, struct random *random)
{
    struct zoom *zoom = &fixture->scope.zoom;
    size_t rows = fixture->table->row_count;
    const struct table_row *row =
        rows ? table_get_row(fixture->table, random_below(random, rows)) : nullptr;
    if (zoom->depth == 2 || !row || !row->function)
        zoom->depth = 0;
    else if (random_below(random, 2))
        zoom_push(zoom, &(struct filter){FILTER_THROUGH, 0, row->function->id, ""});
    else
        zoom_push(zoom, &(struct filter){FILTER_KEY, KEY_DSO, row->function->dso_id, ""});
    fixture->scope.inlines = random_below(random, 2);
    fixture->scope.lines = !random_below(random, 4);
}

TEST(any_series_of_queries_gives_what_a_new_engine_does)
{
    static const char *const keys[] = {"comm,dso,sym", "sym", "dso,comm,sym", "comm", "parent,sym"};
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct random random = {seed};
        uint32_t functions = seed % 2 ? 5 : 200;
        struct query_fixture fixture;
        query_fixture_init(&fixture, (struct histogram_options){0});
        add_second(fixture.run, &random, 100, functions);
        query_fixture_build_table(&fixture, keys[0], nullptr);
        struct snapshot *old = snapshot_ref(fixture.profile->snapshot);
        for (int step = 0; step < 12; step++) {
            add_second(fixture.run, &random, 30, functions + step);
            change_scope(&fixture, &random);
            query_fixture_build_table(&fixture, keys[0], nullptr);
            for (int turn = 0; turn < 3; turn++) {
                struct snapshot *compared = random_below(&random, 2) ? old : nullptr;
                struct error error;
                sort_keys_parse(keys[random_below(&random, countof(keys))], &fixture.ranking.keys,
                                &error);
                fixture.ranking.hierarchy = random_below(&random, 2);
                repeat_query(&fixture, compared);
                assert_equals_uncached(&fixture, compared);
            }
        }
        snapshot_unref(old);
        query_fixture_deinit(&fixture);
    }
}

struct background_query {
    struct query_engine *engine;
    struct query query;
    atomic_bool is_cancelled;
};

static void *run_background_query(void *argument)
{
    struct background_query *job = argument;
    struct query_result result;
    query_engine_run(job->engine, &job->query, &job->is_cancelled, &result);
    query_result_deinit(&result);
    return nullptr;
}

// Wherever a cancellation happens to fall, the next query's result is right.
TEST(a_result_stays_valid_while_later_queries_run_or_are_cancelled)
{
    struct random random = {1};
    struct query_fixture fixture;
    struct memory_budget budget = {.size = 16 * MIB};
    query_fixture_init(&fixture, (struct histogram_options){.budget = &budget});
    add_second(fixture.run, &random, 100, 50);
    query_fixture_build_table(&fixture, "comm,dso,sym", nullptr);
    bool was_pruned = false;
    for (uint32_t second = 0; second < 6; second++) {
        add_second(fixture.run, &random, 6000, 50 << second);
        struct snapshot *next = histogram_take_snapshot(fixture.run->sink.histogram);
        struct background_query job = {fixture.engine,
                                       query_fixture_make_query(&fixture, next, nullptr), false};
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, nullptr, run_background_query, &job), 0);
        job.is_cancelled = second % 2;
        assert_equals_uncached(&fixture, nullptr);
        pthread_join(thread, nullptr);
        snapshot_unref(next);
        query_fixture_build_table(&fixture, "comm,dso,sym", nullptr);
        assert_equals_uncached(&fixture, nullptr);
        was_pruned |= fixture.profile->summary.sums[0].pruned.period > 0;
    }
    assert_true(was_pruned);
    query_fixture_deinit(&fixture);
}

TEST(a_cancelled_query_has_no_result_and_can_be_repeated)
{
    struct random random = {4};
    struct query_fixture fixture;
    query_fixture_init(&fixture, (struct histogram_options){0});
    add_second(fixture.run, &random, 100, 50);
    struct query query = query_fixture_make_query(
        &fixture, histogram_take_snapshot(fixture.run->sink.histogram), nullptr);
    atomic_bool is_cancelled = true;
    assert_false(query_engine_run(fixture.engine, &query, &is_cancelled, &fixture.result));
    assert_null(fixture.result.profile);
    assert_true(query_engine_run(fixture.engine, &query, nullptr, &fixture.result));
    fixture.profile = fixture.result.profile;
    fixture.table = fixture.result.table;
    assert_int_not_equal(fixture.table->row_count, 0);
    assert_equals_uncached(&fixture, nullptr);
    snapshot_unref(query.snapshot);
    query_fixture_deinit(&fixture);
}

TEST(the_top_of_a_long_table_is_the_same_before_and_after_the_rest_is_ordered)
{
    enum { TOP = 40 };
    struct random random = {3};
    struct query_fixture fixture;
    query_fixture_init(&fixture, (struct histogram_options){0});
    add_second(fixture.run, &random, 3000, 3000);
    query_fixture_build_table(&fixture, "comm,sym", nullptr);
    size_t count = fixture.table->row_count;
    assert_true(count > 5000);
    const struct table_row *top[TOP];
    for (size_t index = 0; index < TOP; index++)
        top[index] = table_get_row(fixture.table, index);
    double above = INFINITY, sum = 0;
    for (size_t index = 0; index < count; index++) {
        double self = table_get_number(fixture.table, table_get_row(fixture.table, index),
                                       (struct column){0});
        assert_true(self <= above);
        sum += above = self;
    }
    assert_near(sum, 100, 1e-6);
    assert_int_equal(fixture.table->row_count, count);
    for (size_t index = 0; index < TOP; index++)
        assert_ptr_equal(table_get_row(fixture.table, index), top[index]);
    query_fixture_deinit(&fixture);
}

TEST(incremental_queries_fill_a_long_timeline_from_the_newest_step)
{
    enum { SECONDS = 8 };
    struct random random = {2};
    struct query_fixture fixture;
    query_fixture_init(&fixture, (struct histogram_options){0});
    for (int second = 0; second < SECONDS; second++)
        add_second(fixture.run, &random, 5000, 50);
    fixture.scope.comms = "p1";
    query_fixture_build_table(&fixture, "comm", nullptr);
    struct span span = fixture.profile->summary.span;
    double steps[SECONDS], expected[SECONDS];
    assert_false(fixture.result.timeline.is_complete);
    timeline_resample(&fixture.result.timeline, span, steps, SECONDS);
    assert_true(isnan(steps[0]) && steps[SECONDS - 1] > 0);
    for (int query_count = 1; !fixture.result.timeline.is_complete; query_count++) {
        assert_true(query_count < SECONDS);
        repeat_query(&fixture, nullptr);
    }
    timeline_resample(&fixture.result.timeline, span, steps, SECONDS);

    struct query_engine *engine = query_engine_create();
    struct query query = {fixture.profile->snapshot, fixture.scope, .timeline = TIMELINE_COMPLETE};
    struct query_result complete;
    assert_true(query_engine_run(engine, &query, nullptr, &complete));
    timeline_resample(&complete.timeline, span, expected, SECONDS);
    assert_memory_equal(steps, expected, sizeof expected);
    query_result_deinit(&complete);
    query_engine_destroy(engine);
    query_fixture_deinit(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_series_of_queries_gives_what_a_new_engine_does),
        cmocka_unit_test(a_result_stays_valid_while_later_queries_run_or_are_cancelled),
        cmocka_unit_test(a_cancelled_query_has_no_result_and_can_be_repeated),
        cmocka_unit_test(the_top_of_a_long_table_is_the_same_before_and_after_the_rest_is_ordered),
        cmocka_unit_test(incremental_queries_fill_a_long_timeline_from_the_newest_step),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
