#include "agg/query/table/chains.h"
#include "agg/slice_list.h"
#include "tests/support/query_fixture.h"
#include "tests/support/unit.h"

#include <math.h>
#include <pthread.h>

static size_t get_snapshot_bytes(const struct snapshot *snapshot)
{
    size_t bytes = snapshot->stack_count * sizeof(struct stack_node) +
                   snapshot->cell_count * sizeof(struct snapshot_cell) +
                   slice_list_get_bytes(snapshot->slices);
    for (label_set_id task = 0; task < snapshot->task_label_count; task++)
        bytes +=
            sizeof(struct label_set) +
            __builtin_popcountll(snapshot->task_labels[task]->mask) * sizeof(union label_value);
    return bytes;
}

struct size_monitor {
    struct histogram *histogram;
    atomic_bool should_stop;
    size_t maximum_bytes;
};

static void *monitor_size(void *argument)
{
    struct size_monitor *size_monitor = argument;
    do {
        struct snapshot *snapshot = histogram_take_snapshot(size_monitor->histogram);
        size_monitor->maximum_bytes =
            MAX(size_monitor->maximum_bytes, get_snapshot_bytes(snapshot));
        snapshot_unref(snapshot);
        usleep(1000);
    } while (!atomic_load(&size_monitor->should_stop));
    return nullptr;
}

// Unique call paths in a fork storm, beside one steady stack.
static void add_fork_storm(struct synthetic_run *run, uint64_t seed, double leaves[4])
{
    struct random random = {seed};
    for (int i = 0; i < 30000; i++) {
        char stack[256];
        char *end = stack + sprintf(stack, "storm/%d;main", i % 2 ? 7 : 1000 + i);
        for (int depth = 0; depth < 12; depth++)
            end += sprintf(end, ";f%u", random_below(&random, 4));
        uint32_t leaf = random_below(&random, 4);
        sprintf(end, ";leaf%u", leaf);
        leaves[leaf]++;
        synthetic_run_add_samples(run, stack, 1);
        synthetic_run_add_samples(run, "steady/8;main;outer;inner", 1);
        if (i % 200 == 199)
            synthetic_run_advance(run, SECOND);
    }
}

// A source that is not live waits for the pruner, so the result is deterministic.
static void init_with_budget(struct query_fixture *fixture, const struct memory_budget *budget)
{
    query_fixture_init(fixture, (struct histogram_options){.budget = budget});
    fixture->run->run.is_live = false;
    histogram_set_run_info(fixture->run->sink.histogram, &fixture->run->run);
}

static double get_pruned_share(const struct query_fixture *fixture)
{
    return fixture->profile->summary.sums[0].pruned.period /
           fixture->profile->summary.sums[0].period;
}

TEST(a_live_fork_storm_stays_within_the_limit_and_keeps_frequent_stacks_exact)
{
    struct query_fixture fixture;
    struct memory_budget budget = {.size = 4 * MIB};
    query_fixture_init(&fixture, (struct histogram_options){.budget = &budget});
    struct size_monitor size_monitor = {fixture.run->sink.histogram, false, 0};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, nullptr, monitor_size, &size_monitor), 0);
    double leaves[4] = {0};
    add_fork_storm(fixture.run, 1, leaves);
    atomic_store(&size_monitor.should_stop, true);
    pthread_join(thread, nullptr);
    assert_in_range(size_monitor.maximum_bytes, 1, budget.size / 4);

    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_true(get_pruned_share(&fixture) > 0.25);
    for (int leaf = 0; leaf < 4; leaf++) {
        char name[16];
        sprintf(name, "leaf%d", leaf);
        assert_near(query_fixture_get_number(&fixture, name, COLUMN_SAMPLES), leaves[leaf], 100);
    }
    assert_near(query_fixture_get_number(&fixture, "main", COLUMN_TOTAL), 100, 1e-6);
    assert_near(fixture.profile->summary.sums[0].samples, 60000, 0);
    assert_tree(table_build_chains(fixture.table, query_fixture_find_row(&fixture, "inner"),
                                   CALL_DIRECTION_CALLERS),
                "inner=30000(outer=30000(main=30000))");
    query_fixture_build_table(&fixture, "pid", nullptr);
    assert_near(query_fixture_get_number(&fixture, "7:storm", COLUMN_SAMPLES), 15000, 1200);
    query_fixture_deinit(&fixture);
}

TEST(thousands_of_rare_programs_leave_steady_functions_and_each_slices_sum_exact)
{
    constexpr int SECONDS = 100;
    constexpr int PROCESSES_PER_SECOND = 20;
    struct query_fixture fixture;
    struct memory_budget budget = {.size = MIB};
    init_with_budget(&fixture, &budget);
    for (int process = 1; process <= SECONDS * PROCESSES_PER_SECOND; process++) {
        char stack[64];
        sprintf(stack, "tool%d/%d;work", process, 100 + process);
        synthetic_run_add_samples(fixture.run, stack, 1);
        if (process % PROCESSES_PER_SECOND)
            continue;
        synthetic_run_add_samples(fixture.run, "db/7;main;outer;inner", 900);
        synthetic_run_add_samples(fixture.run, "db/7;main;seldom", 1);
        synthetic_run_advance(fixture.run, SECOND);
    }
    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_true(get_pruned_share(&fixture) > 0);
    assert_near(query_fixture_get_number(&fixture, "seldom", COLUMN_SAMPLES), SECONDS, 0);
    assert_near(query_fixture_get_number(&fixture, "inner", COLUMN_SAMPLES), 900 * SECONDS, 0);

    fixture.scope.window.span =
        (struct span){fixture.run->now - 50 * SECOND, fixture.run->now - 45 * SECOND};
    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_near(query_fixture_get_number(&fixture, "work", COLUMN_SAMPLES),
                5 * PROCESSES_PER_SECOND, 0);
    query_fixture_deinit(&fixture);
}

static constexpr int FUNCTION_COUNT = 100;

struct true_shares {
    double self[FUNCTION_COUNT], total[FUNCTION_COUNT];
    double
        pair_total; // Of the stacks with both f0 and f1, which no error term of the pruner follows.
};

// Every stack is new. Those of f0 are heavier, so a choice that ignored periods would be biased.
static struct true_shares add_distinct_stacks(struct synthetic_run *run, uint64_t seed, int count)
{
    struct random random = {seed};
    struct true_shares shares = {};
    double all = 0;
    for (int i = 0; i < count; i++) {
        char stack[256], *end = stpcpy(stack, "app");
        bool contains[FUNCTION_COUNT] = {};
        uint32_t function = 0;
        for (int depth = 0; depth < 30; depth++) {
            function = random_below(&random, FUNCTION_COUNT);
            contains[function] = true;
            end += sprintf(end, ";f%u", function);
        }
        uint32_t weight = contains[0] ? 1 + random_below(&random, 5) : 1;
        synthetic_run_add_samples(run, stack, weight);
        all += weight;
        shares.self[function] += weight;
        shares.pair_total += weight * (contains[0] && contains[1]);
        for (int each = 0; each < FUNCTION_COUNT; each++)
            shares.total[each] += weight * contains[each];
        if (i % 500 == 499)
            synthetic_run_advance(run, SECOND);
    }
    for (int each = 0; each < FUNCTION_COUNT; each++) {
        shares.self[each] *= 100 / all;
        shares.total[each] *= 100 / all;
    }
    shares.pair_total *= 100 / all;
    return shares;
}

TEST(with_endless_distinct_stacks_every_function_is_within_two_points)
{
    struct query_fixture fixture;
    struct memory_budget budget = {.size = 8 * MIB};
    init_with_budget(&fixture, &budget);
    struct true_shares expected = add_distinct_stacks(fixture.run, 1, 30000);
    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_true(get_pruned_share(&fixture) > 0.9);
    for (int function = 0; function < FUNCTION_COUNT; function++) {
        char name[16];
        sprintf(name, "f%d", function);
        assert_near(query_fixture_get_number(&fixture, name, COLUMN_SELF), expected.self[function],
                    1);
        assert_near(query_fixture_get_number(&fixture, name, COLUMN_TOTAL),
                    expected.total[function], 2);
    }
    query_fixture_deinit(&fixture);
}

TEST(the_errors_of_many_runs_average_zero)
{
    constexpr int RUN_COUNT = 40;
    double total_error = 0, pair_error = 0;
    for (uint64_t seed = 0; seed < RUN_COUNT; seed++) {
        struct query_fixture fixture;
        struct memory_budget budget = {.size = MIB};
        init_with_budget(&fixture, &budget);
        struct true_shares expected = add_distinct_stacks(fixture.run, seed, 2000);
        query_fixture_build_table(&fixture, "sym", nullptr);
        assert_true(get_pruned_share(&fixture) > 0.5);
        total_error += query_fixture_get_number(&fixture, "f0", COLUMN_TOTAL) - expected.total[0];
        identity id = query_fixture_find_row(&fixture, "f0")->function->id;
        zoom_push(&fixture.scope.zoom, &(struct filter){FILTER_THROUGH, 0, id, ""});
        fixture.ranking.of_everything = true;
        query_fixture_build_table(&fixture, "sym", nullptr);
        pair_error += query_fixture_get_number(&fixture, "f1", COLUMN_TOTAL) - expected.pair_total;
        query_fixture_deinit(&fixture);
    }
    // Three standard errors of independent choices.
    assert_near(total_error / RUN_COUNT, 0, 1.5);
    assert_near(pair_error / RUN_COUNT, 0, 1);
}

// As with generated code. The pruner cannot balance frames that never recur.
TEST(stacks_of_unique_frames_keep_the_shares_of_their_callers)
{
    constexpr int STACK_COUNT = 12000;
    struct random random = {1};
    struct query_fixture fixture;
    struct memory_budget budget = {.size = 8 * MIB};
    init_with_budget(&fixture, &budget);
    double rare = 0;
    for (int i = 0; i < STACK_COUNT; i++) {
        bool is_rare = random_below(&random, 4) == 0;
        char stack[256],
            *end = stack + sprintf(stack, "app;%s;%s", i < STACK_COUNT / 2 ? "early" : "late",
                                   is_rare ? "rare" : "common");
        for (int depth = 0; depth < 8; depth++)
            end += sprintf(end, ";u%u+%u", random_below(&random, 500), random_below(&random, 256));
        synthetic_run_add_samples(fixture.run, stack, 1);
        rare += is_rare;
    }
    synthetic_run_advance(fixture.run, SECOND);
    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_true(get_pruned_share(&fixture) > 0.5);
    assert_near(query_fixture_get_number(&fixture, "early", COLUMN_TOTAL), 50, 1);
    assert_near(query_fixture_get_number(&fixture, "rare", COLUMN_TOTAL), 100 * rare / STACK_COUNT,
                1);
    query_fixture_deinit(&fixture);
}

TEST(pruning_keeps_and_follows_cpu_time)
{
    constexpr int STACK_COUNT = 12000;
    struct random random = {1};
    struct query_fixture fixture;
    struct memory_budget budget = {.size = 8 * MIB};
    init_with_budget(&fixture, &budget);
    fixture.run->run.events[0].type = VALUE_TYPE_CYCLES;
    fixture.run->run.events[0].has_cpu_time = true;
    for (int i = 0; i < STACK_COUNT; i++) {
        char stack[256], *end = stack + sprintf(stack, "app;%s", i % 2 ? "slow" : "fast");
        for (int depth = 0; depth < 8; depth++)
            end += sprintf(end, ";u%u+%u", random_below(&random, 500), random_below(&random, 256));
        fixture.run->next.cpu_time = (i % 2 ? 75 : 25) * MICROSECOND; // For equal cycles.
        synthetic_run_add_samples(fixture.run, stack, 1);
    }
    synthetic_run_advance(fixture.run, SECOND);
    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_true(get_pruned_share(&fixture) > 0.5);
    assert_near(query_fixture_get_number(&fixture, "slow", COLUMN_TOTAL), 75, 2);
    const struct event_sums *sums = &fixture.profile->summary.sums[0];
    assert_near(sums->period * sums->cpu_percent_per_period, 60, 1e-6);
    assert_near(sums->period, STACK_COUNT * MILLISECOND, 1);
    query_fixture_deinit(&fixture);
}

TEST(the_histogram_gets_what_others_leave_of_the_budget)
{
    for (size_t used = 0; used <= 6 * MIB; used += 6 * MIB) {
        struct query_fixture fixture;
        struct memory_budget budget = {8 * MIB, used};
        init_with_budget(&fixture, &budget);
        add_distinct_stacks(fixture.run, 1, 2000);
        query_fixture_build_table(&fixture, "sym", nullptr);
        assert_int_equal(get_pruned_share(&fixture) > 0, used > 0);
        query_fixture_deinit(&fixture);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_live_fork_storm_stays_within_the_limit_and_keeps_frequent_stacks_exact),
        cmocka_unit_test(
            thousands_of_rare_programs_leave_steady_functions_and_each_slices_sum_exact),
        cmocka_unit_test(with_endless_distinct_stacks_every_function_is_within_two_points),
        cmocka_unit_test(the_errors_of_many_runs_average_zero),
        cmocka_unit_test(stacks_of_unique_frames_keep_the_shares_of_their_callers),
        cmocka_unit_test(pruning_keeps_and_follows_cpu_time),
        cmocka_unit_test(the_histogram_gets_what_others_leave_of_the_budget),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
