#include "agg/merge.h"
#include "base/text.h"
#include "tests/support/imported.h"
#include "tests/support/query_fixture.h"
#include "tests/support/unit.h"

#include <math.h>

struct recording {
    const char *host, *event;
    int start, seconds; // The start is in seconds of wall time, or -1 if the file does not say.
    uint32_t cpu_percent;
};

struct merge_fixture {
    struct synthetic_run **inputs;
    struct query_fixture merged;
};

static void merge_recordings(struct merge_fixture *fixture, const struct recording *recordings,
                             size_t count)
{
    *fixture = (struct merge_fixture){};
    AUTO_ARRAY struct snapshot **snapshots = nullptr;
    for (const struct recording *each = recordings; each < recordings + count; each++) {
        struct synthetic_run *run = synthetic_run_create((struct histogram_options){});
        arrput(fixture->inputs, run);
        TEXT_COPY(run->run.host, each->host);
        TEXT_COPY(run->run.events[0].name, each->event);
        // "cycles" has measured time, at 3 cycles a nanosecond, and "cycles:P" has none.
        if (strncmp(each->event, "cycles", 6) == 0)
            run->run.events[0].type = VALUE_TYPE_CYCLES;
        run->run.events[0].has_cpu_time = strcmp(each->event, "cycles") == 0;
        run->run.wall_offset = each->start < 0 ? 0 : run->run.wall_offset + each->start * SECOND;
        for (int second = 0; second < each->seconds; second++) {
            synthetic_run_add_samples(run, "p;main;work", 10 * each->cpu_percent);
            if (run->run.events[0].has_cpu_time)
                histogram_scale_open_slice(run->sink.histogram, 0, &(struct histogram_scale){3, 1},
                                           1);
            synthetic_run_advance(run, SECOND);
        }
        arrput(snapshots, histogram_take_snapshot(run->sink.histogram));
    }
    query_fixture_init(&fixture->merged, (struct histogram_options){});
    merge_runs(fixture->merged.run->sink.histogram, snapshots);
    for (size_t i = 0; i < count; i++)
        snapshot_unref(snapshots[i]);
    query_fixture_build_table(&fixture->merged, "sym,host", nullptr);
}

static void merge_fixture_deinit(struct merge_fixture *fixture)
{
    query_fixture_deinit(&fixture->merged);
    for (size_t i = 0; i < arrlenu(fixture->inputs); i++)
        synthetic_run_destroy(fixture->inputs[i]);
    arrfree(fixture->inputs);
}

static double get_cpu_percent(const struct profile *profile)
{
    return profile->summary.sums[0].period * profile->summary.sums[0].cpu_percent_per_period;
}

TEST(hosts_are_laid_over_each_other_from_their_starts)
{
    const struct recording recordings[] = {{"db-1", "cpu-clock", 0, 4, 100},
                                           {"db-2", "cpu-clock", 500, 10, 100}};
    struct merge_fixture fixture;
    merge_recordings(&fixture, recordings, countof(recordings));
    assert_near(query_fixture_get_number(&fixture.merged, "db-1", COLUMN_SAMPLES), 4000, 0);
    assert_near(query_fixture_get_number(&fixture.merged, "db-2", COLUMN_CPU_PERCENT), 100, 1e-6);
    assert_string_equal(fixture.merged.profile->summary.run->host, "2 hosts");
    merge_fixture_deinit(&fixture);
}

TEST(consecutive_recordings_lie_on_one_timeline_in_any_order)
{
    const struct recording recordings[] = {{"db", "cpu-clock", 6, 3, 14},
                                           {"db", "cpu-clock", 0, 3, 13},
                                           {"db", "cpu-clock", 3, 3, 66}};
    struct merge_fixture fixture;
    merge_recordings(&fixture, recordings, countof(recordings));
    const struct profile *profile = fixture.merged.profile;
    assert_near(get_cpu_percent(profile), 31, 1e-6);
    assert_near(profile->summary.seconds, 9, 1e-9);
    assert_int_equal(profile->summary.span.start + profile->summary.run->wall_offset,
                     fixture.inputs[1]->now - 3 * SECOND + fixture.inputs[1]->run.wall_offset);
    double steps[3];
    timeline_resample(&fixture.merged.result.timeline, profile->summary.span, steps, 3);
    assert_near(steps[0], 13, 1e-6);
    assert_near(steps[1], 66, 1e-6);
    assert_near(steps[2], 14, 1e-6);
    merge_fixture_deinit(&fixture);
}

TEST(simultaneous_recordings_and_those_without_a_wall_time_add_up)
{
    const struct recording recordings[] = {{"db", "cpu-clock", 0, 4, 10},
                                           {"db", "cpu-clock", 2, 2, 40},
                                           {"db", "cpu-clock", -1, 4, 5}};
    struct merge_fixture fixture;
    merge_recordings(&fixture, recordings, countof(recordings));
    double steps[2];
    timeline_resample(&fixture.merged.result.timeline, fixture.merged.profile->summary.span, steps,
                      2);
    assert_near(steps[0], 15, 1e-6);
    assert_near(steps[1], 55, 1e-6);
    merge_fixture_deinit(&fixture);
}

TEST(a_gap_has_no_rate_and_dilutes_none_even_after_saving)
{
    const struct recording recordings[] = {{"db", "cpu-clock", 0, 3, 20},
                                           {"db", "cpu-clock", 86400, 3, 60}};
    struct merge_fixture fixture;
    merge_recordings(&fixture, recordings, countof(recordings));
    const struct profile *profile = fixture.merged.profile;
    assert_near(get_cpu_percent(profile), 40, 1e-6);
    double steps[3];
    timeline_resample(&fixture.merged.result.timeline, profile->summary.span, steps, 3);
    assert_near(steps[0], 20, 1e-6);
    assert_true(isnan(steps[1]));
    assert_near(steps[2], 60, 1e-6);

    size_t size;
    AUTO_FREE char *saved = profile_write_pprof(profile, fixture.merged.run->sink.notices, &size);
    struct imported reopened = imported_from(saved, size);
    assert_near(get_cpu_percent(reopened.profile), 40, 1e-6);
    imported_deinit(&reopened);
    merge_fixture_deinit(&fixture);
}

TEST(clocks_merge_whatever_their_names)
{
    const struct recording recordings[] = {{"a", "cpu-clock", 0, 2, 10},
                                           {"b", "cpu-clock:ppp", 0, 2, 20},
                                           {"c", "task-clock", 0, 2, 30},
                                           {"d", "cpu", 0, 2, 40}};
    struct merge_fixture fixture;
    merge_recordings(&fixture, recordings, countof(recordings));
    assert_int_equal(fixture.merged.profile->summary.run->event_count, 1);
    assert_near(get_cpu_percent(fixture.merged.profile), 100, 1e-6);
    merge_fixture_deinit(&fixture);
}

TEST(timed_cycles_merge_with_clocks_and_keep_their_cycles_otherwise)
{
    static const struct {
        const char *events[2], *merged_name;
        double period;
    } cases[] = {
        {{"cycles", "task-clock"}, "task-clock", 1e9},
        {{"task-clock", "cycles"}, "task-clock", 1e9},
        {{"cycles", "cycles"}, "cycles", 3e9},
    };
    for (size_t i = 0; i < countof(cases); i++) {
        const struct recording recordings[] = {{"a", cases[i].events[0], 0, 2, 10},
                                               {"b", cases[i].events[1], 0, 2, 40}};
        struct merge_fixture fixture;
        merge_recordings(&fixture, recordings, countof(recordings));
        const struct profile_summary *summary = &fixture.merged.profile->summary;
        assert_int_equal(summary->run->event_count, 1);
        assert_string_equal(summary->run->events[0].name, cases[i].merged_name);
        assert_near(summary->sums[0].period, cases[i].period, 1);
        assert_near(get_cpu_percent(fixture.merged.profile), 50, 1e-6);
        merge_fixture_deinit(&fixture);
    }
}

TEST(cycles_without_measured_time_have_no_cpu_percent)
{
    const struct recording recordings[] = {{"a", "cycles:P", 0, 2, 10},
                                           {"b", "cpu-clock", 0, 2, 40}};
    struct merge_fixture fixture;
    merge_recordings(&fixture, recordings, countof(recordings));
    assert_int_equal(fixture.merged.profile->summary.run->event_count, 2);
    assert_true(isnan(get_cpu_percent(fixture.merged.profile)));
    merge_fixture_deinit(&fixture);
}

TEST(random_recordings_keep_their_samples_and_cover_the_union_of_their_times)
{
    for (uint64_t seed = 0; seed < 50; seed++) {
        struct random random = {seed};
        struct recording recordings[5];
        bool is_covered[40] = {};
        double samples = 0, seconds = 0;
        for (struct recording *each = recordings; each < recordings + countof(recordings); each++) {
            *each = (struct recording){"db", "cpu-clock", (int)random_below(&random, 30),
                                       1 + (int)random_below(&random, 9),
                                       1 + random_below(&random, 99)};
            samples += 10.0 * each->cpu_percent * each->seconds;
            for (int second = each->start; second < each->start + each->seconds; second++) {
                seconds += !is_covered[second];
                is_covered[second] = true;
            }
        }
        struct merge_fixture fixture;
        merge_recordings(&fixture, recordings, countof(recordings));
        assert_near(fixture.merged.profile->summary.sums[0].samples, samples, 0);
        assert_near(fixture.merged.profile->summary.seconds, seconds, 1e-9);
        merge_fixture_deinit(&fixture);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_are_laid_over_each_other_from_their_starts),
        cmocka_unit_test(consecutive_recordings_lie_on_one_timeline_in_any_order),
        cmocka_unit_test(simultaneous_recordings_and_those_without_a_wall_time_add_up),
        cmocka_unit_test(a_gap_has_no_rate_and_dilutes_none_even_after_saving),
        cmocka_unit_test(clocks_merge_whatever_their_names),
        cmocka_unit_test(timed_cycles_merge_with_clocks_and_keep_their_cycles_otherwise),
        cmocka_unit_test(cycles_without_measured_time_have_no_cpu_percent),
        cmocka_unit_test(random_recordings_keep_their_samples_and_cover_the_union_of_their_times),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
