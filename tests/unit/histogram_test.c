#include "agg/query/aggregate/timeline.h"
#include "agg/slice_list.h"
#include "base/alloc.h"
#include "tests/support/query_fixture.h"
#include "tests/support/unit.h"

static void add_steady_load(struct query_fixture *fixture, const char *stack, nanos duration,
                            nanos step)
{
    for (nanos elapsed = 0; elapsed < duration; elapsed += step) {
        synthetic_run_add_samples(fixture->run, stack, (uint32_t)(step / MILLISECOND));
        synthetic_run_advance(fixture->run, step);
    }
}

TEST(decay_follows_the_half_life_whatever_the_refresh)
{
    const nanos steps[] = {SECOND, SECOND / 10};
    for (size_t i = 0; i < countof(steps); i++) {
        struct query_fixture fixture;
        query_fixture_init(&fixture, (struct histogram_options){0});
        fixture.scope.window.half_life = 3 * SECOND;
        add_steady_load(&fixture, "p;main;old", steps[i], steps[i]);
        query_fixture_build_table(&fixture, "sym", nullptr);
        assert_near(query_fixture_get_number(&fixture, "old", COLUMN_CPU_PERCENT), 100, 1e-6);

        add_steady_load(&fixture, "p;main;old", 40 * SECOND, steps[i]);
        add_steady_load(&fixture, "p;main;new", 3 * SECOND, steps[i]);
        query_fixture_build_table(&fixture, "sym", nullptr);
        assert_near(query_fixture_get_number(&fixture, "old", COLUMN_CPU_PERCENT), 50, 1);
        assert_near(query_fixture_get_number(&fixture, "main", COLUMN_TOTAL), 100, 1e-6);
        float trend[TREND_STEPS];
        table_get_trend(fixture.table, query_fixture_find_row(&fixture, "new"), trend);
        assert_near(trend[0], 0, 0);
        assert_near(trend[TREND_STEPS - 1], 1e9, 1e4);

        add_steady_load(&fixture, "p;main;new", 30 * SECOND, steps[i]);
        query_fixture_build_table(&fixture, "sym", nullptr);
        assert_null(query_fixture_find_row(&fixture, "old"));
        query_fixture_deinit(&fixture);
    }
}

TEST(a_burst_a_minute_ago_can_be_found_and_selected)
{
    struct query_fixture fixture;
    query_fixture_init(&fixture, (struct histogram_options){.keep = 900 * SECOND});
    fixture.run->run.is_live = false;
    add_steady_load(&fixture, "p;main;calm", 2000 * SECOND, SECOND);
    struct span burst = {fixture.run->now, fixture.run->now + 3 * SECOND};
    for (int i = 0; i < 3; i++) {
        synthetic_run_add_samples(fixture.run, "p;main;spike", 2000);
        add_steady_load(&fixture, "p;main;calm", SECOND, SECOND);
    }
    add_steady_load(&fixture, "p;main;calm", 60 * SECOND, SECOND);
    fixture.scope.window.span = burst;
    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_near(query_fixture_get_number(&fixture, "spike", COLUMN_CPU_PERCENT), 200, 1e-6);

    double steps[5];
    timeline_resample(&fixture.result.timeline,
                      (struct span){burst.start - SECOND, burst.end + SECOND}, steps, 5);
    for (size_t i = 0; i < 5; i++)
        assert_near(steps[i], (i % 4 ? 300 : 100), 1e-6);
    const struct snapshot *snapshot = fixture.profile->snapshot;
    assert_in_range(span_get_length(snapshot_get_span(snapshot)) / SECOND, 900, 930);
    assert_in_range(snapshot_get_slice_count(snapshot), 128, 400);
    query_fixture_deinit(&fixture);
}

TEST(cycles_get_their_cpu_percent_from_measured_time)
{
    struct query_fixture fixture;
    query_fixture_init(&fixture, (struct histogram_options){0});
    fixture.run->run.events[0].type = VALUE_TYPE_CYCLES;
    histogram_set_run_info(fixture.run->sink.histogram, &fixture.run->run);
    synthetic_run_add_samples(fixture.run, "p;a", 30);
    synthetic_run_add_samples(fixture.run, "p;b", 10);
    histogram_close_slice(fixture.run->sink.histogram, fixture.run->now + SECOND,
                          &(struct interval_counts){.cpu_time = 2 * SECOND, .lost = 5});
    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_near(query_fixture_get_number(&fixture, "a", COLUMN_CPU_PERCENT), 150, 1e-6);
    assert_int_equal(fixture.profile->summary.lost_in_all, 5);
    query_fixture_deinit(&fixture);
}

TEST(the_sums_of_a_slice_saturate)
{
    struct slice_builder builder = {};
    struct interval_counts counts = {.lost = UINT64_MAX - 1, .cpu_time = INT64_MAX - 1};
    slice_builder_add_item(&builder, (struct slice_item){.count = 1, .period = UINT64_MAX - 1});
    slice_builder_add_item(&builder, (struct slice_item){.count = 1, .period = 5});
    interval_counts_add(&counts, counts);
    assert_int_equal(arrlenu(builder.items), 1);
    assert_int_equal(builder.items[0].period, UINT64_MAX);
    assert_int_equal(counts.lost, UINT64_MAX);
    assert_int_equal(counts.cpu_time, INT64_MAX);
    slice_builder_deinit(&builder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decay_follows_the_half_life_whatever_the_refresh),
        cmocka_unit_test(a_burst_a_minute_ago_can_be_found_and_selected),
        cmocka_unit_test(cycles_get_their_cpu_percent_from_measured_time),
        cmocka_unit_test(the_sums_of_a_slice_saturate),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
