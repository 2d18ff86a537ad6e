#include "agg/query/annotate/hits.h"
#include "agg/query/table/chains.h"
#include "agg/query/table/columns.h"
#include "tests/support/query_fixture.h"
#include "tests/support/unit.h"

#include <math.h>

static void init_fixture(struct query_fixture *fixture)
{
    query_fixture_init(fixture, (struct histogram_options){0});
    synthetic_run_add_samples(fixture->run, "db/10;main;big;leaf+4", 400);
    synthetic_run_add_samples(fixture->run, "db/10/11;main;big;leaf+8", 200);
    synthetic_run_add_samples(fixture->run, "db/10;main;small;leaf+4", 200);
    synthetic_run_add_samples(fixture->run, "db/10;main;small;read@libc.so.6;copy_[k]", 100);
    synthetic_run_add_samples(fixture->run, "web/20;[truncated];walk;visit;walk;visit;walk", 100);
    synthetic_run_advance(fixture->run, 2 * SECOND);
    query_fixture_build_table(fixture, "comm,dso,sym", nullptr);
}

static void zoom_into(struct query_fixture *fixture, const char *row, enum sort_key key)
{
    identity id = table_get_key(fixture->table, query_fixture_find_row(fixture, row), key).id;
    zoom_push(&fixture->scope.zoom, &(struct filter){FILTER_KEY, key, id, ""});
}

TEST(rows_have_self_total_and_cpu)
{
    struct query_fixture fixture;
    init_fixture(&fixture);
    assert_ptr_equal(table_get_row(fixture.table, 0), query_fixture_find_row(&fixture, "leaf"));
    assert_near(query_fixture_get_number(&fixture, "leaf", COLUMN_SELF), 80, 1e-9);
    assert_near(query_fixture_get_number(&fixture, "leaf", COLUMN_CPU_PERCENT), 40, 1e-9);
    assert_near(query_fixture_get_number(&fixture, "leaf", COLUMN_SAMPLES), 800, 0);
    assert_near(query_fixture_get_number(&fixture, "main", COLUMN_TOTAL), 90, 1e-9);
    assert_near(query_fixture_get_number(&fixture, "walk", COLUMN_TOTAL), 10, 1e-9);
    assert_near(query_fixture_get_number(&fixture, "copy", COLUMN_KERNEL), 10, 1e-9);
    assert_true(isnan(query_fixture_get_number(&fixture, "leaf", COLUMN_LATENCY)));
    assert_null(query_fixture_find_row(&fixture, "[truncated]"));
    assert_near(fixture.profile->summary.sums[0].truncated.samples, 100, 0);

    fixture.ranking.self_only = true;
    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_int_equal(fixture.table->row_count, 3);
    query_fixture_deinit(&fixture);
}

TEST(regrouping_keeps_every_sample)
{
    struct query_fixture fixture;
    init_fixture(&fixture);
    query_fixture_build_table(&fixture, "tid", nullptr);
    assert_near(query_fixture_get_number(&fixture, "11:db", COLUMN_SELF), 20, 1e-9);
    query_fixture_build_table(&fixture, "dso", nullptr);
    assert_near(query_fixture_get_number(&fixture, "libc.so.6", COLUMN_TOTAL), 10, 1e-9);
    assert_near(query_fixture_get_number(&fixture, "db", COLUMN_TOTAL), 90, 1e-9);
    query_fixture_build_table(&fixture, "symoff", nullptr);
    assert_near(query_fixture_get_number(&fixture, "leaf+0x4", COLUMN_SELF), 60, 1e-9);
    query_fixture_build_table(&fixture, "parent", nullptr);
    assert_near(query_fixture_get_number(&fixture, "big", COLUMN_SELF), 60, 1e-9);
    for (enum sort_key key = 0; key < KEY_COUNT; key++) {
        query_fixture_build_table(&fixture, key_get_info(key)->name, nullptr);
        assert_int_equal(fixture.ranking.keys.keys[0], key);
        double sum = 0;
        for (size_t i = 0; i < fixture.table->row_count; i++)
            sum += table_get_number(fixture.table, table_get_row(fixture.table, i),
                                    (struct column){0});
        assert_near(sum, 100, 1e-9);
    }
    query_fixture_deinit(&fixture);
}

TEST(zoom_filters_stack_and_come_off_in_any_order)
{
    struct query_fixture fixture;
    init_fixture(&fixture);
    zoom_into(&fixture, "main", KEY_PID);
    struct filter through = {FILTER_THROUGH, 0,
                             query_fixture_find_row(&fixture, "small")->function->id, ""};
    zoom_push(&fixture.scope.zoom, &through);
    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_near(query_fixture_get_number(&fixture, "leaf", COLUMN_SELF), 200.0 / 3, 1e-9);
    assert_near(query_fixture_get_number(&fixture, "leaf", COLUMN_CPU_PERCENT), 10, 1e-9);

    zoom_remove(&fixture.scope.zoom, 0);
    assert_int_equal(zoom_find(&fixture.scope.zoom, &through), 0);
    zoom_push(&fixture.scope.zoom, &(struct filter){.kind = FILTER_KERNEL});
    fixture.ranking.of_everything = true;
    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_int_equal(fixture.table->row_count, 1);
    assert_near(query_fixture_get_number(&fixture, "copy", COLUMN_SELF), 10, 1e-9);

    fixture.scope = (struct scope){.comms = "w,web", .hide_kernel = true};
    query_fixture_build_table(&fixture, "comm", nullptr);
    assert_int_equal(fixture.table->row_count, 1);
    assert_non_null(query_fixture_find_row(&fixture, "web"));
    query_fixture_deinit(&fixture);
}

TEST(a_hierarchy_has_sums_at_each_level_and_a_search_keeps_the_way_down)
{
    struct query_fixture fixture;
    init_fixture(&fixture);
    fixture.ranking.hierarchy = true;
    query_fixture_build_table(&fixture, "pid,dso,sym", nullptr);
    assert_near(query_fixture_get_number(&fixture, "10:db", COLUMN_SELF), 90, 1e-9);
    assert_near(query_fixture_get_number(&fixture, "db", COLUMN_SELF), 80, 1e-9);
    assert_ptr_equal(table_get_row(fixture.table, 2), query_fixture_find_row(&fixture, "leaf"));
    assert_int_equal(table_get_row(fixture.table, 2)->parent, table_get_row(fixture.table, 1)->id);

    strcpy(fixture.ranking.search, "COPY");
    query_fixture_build_table(&fixture, "pid,dso,sym", nullptr);
    assert_int_equal(fixture.table->row_count, 3);
    assert_ptr_equal(table_get_row(fixture.table, 1), query_fixture_find_row(&fixture, "[kernel]"));
    query_fixture_deinit(&fixture);
}

TEST(chains_go_both_ways_and_recursion_folds)
{
    struct query_fixture fixture;
    init_fixture(&fixture);
    assert_tree(table_build_chains(fixture.table, query_fixture_find_row(&fixture, "leaf"),
                                   CALL_DIRECTION_CALLERS),
                "leaf=800(big=600(main=600) small=200(main=200))");
    assert_tree(table_build_chains(fixture.table, query_fixture_find_row(&fixture, "small"),
                                   CALL_DIRECTION_CALLEES),
                "small=300(leaf=200 read=100(copy=100))");
    assert_tree(table_build_chains(fixture.table, query_fixture_find_row(&fixture, "walk"),
                                   CALL_DIRECTION_CALLERS),
                "walk*=100([truncated]=100)");
    assert_tree(table_build_chains(fixture.table, query_fixture_find_row(&fixture, "visit"),
                                   CALL_DIRECTION_CALLEES),
                "visit*=100(walk=100)");

    fixture.scope = (struct scope){.comms = "db", .ignore_callees = "^sma", .hide_kernel = true};
    query_fixture_build_table(&fixture, "comm", nullptr);
    assert_tree(query_fixture_build_flame(&fixture, CALL_DIRECTION_CALLEES, nullptr),
                "all=800(db=800(main=600(big=600(leaf=600)) small=200(leaf=200)))");
    assert_tree(query_fixture_build_flame(&fixture, CALL_DIRECTION_CALLERS, nullptr),
                "all=800(leaf=800(big=600(main=600(db=600)) small=200(db=200)))");
    query_fixture_deinit(&fixture);
}

TEST(a_flame_graph_in_focus_leaves_out_what_is_under_light_nodes)
{
    struct query_fixture fixture;
    init_fixture(&fixture);
    struct flame_focus focus = {.min_share = 0.5};
    assert_tree(query_fixture_build_flame(&fixture, CALL_DIRECTION_CALLERS, &focus),
                "all=1000(copy=100 leaf=800(big=600(main=600(db=600)) small=200) walk=100)");
    struct call_tree tree = query_fixture_build_flame(&fixture, CALL_DIRECTION_CALLEES, &focus);
    call_index web = call_tree_get_next_sibling(&tree, 1);
    assert_true(tree.nodes[web].is_collapsed);
    identity path[] = {tree.details->id, tree.details[web].id};
    assert_tree(tree, "all=1000(db=900(main=900(big=600(leaf=600) small=300)) web=100)");
    focus = (struct flame_focus){path, 2, 1, 0.5, nullptr};
    assert_tree(query_fixture_build_flame(&fixture, CALL_DIRECTION_CALLEES, &focus),
                "all=1000(db=900 web=100([truncated]=100))");
    focus = (struct flame_focus){path, 1, 0, 2, "COPY"};
    assert_tree(
        query_fixture_build_flame(&fixture, CALL_DIRECTION_CALLEES, &focus),
        "all=1000(db=900(main=900(big=600 small=300(leaf=200 read=100(copy=100)))) web=100)");
    focus.search = "small";
    assert_tree(query_fixture_build_flame(&fixture, CALL_DIRECTION_CALLERS, &focus),
                "all=1000(copy=100(read=100(small=100)) leaf=800(big=600 small=200) walk=100)");
    query_fixture_deinit(&fixture);
}

TEST(a_baseline_matches_another_build_by_name)
{
    struct query_fixture old, now;
    init_fixture(&old);
    query_fixture_init(&now, (struct histogram_options){0});
    synthetic_run_add_samples(now.run, "db2;main;big;leaf", 500);
    synthetic_run_add_samples(now.run, "db2;main;fresh", 100);
    synthetic_run_advance(now.run, SECOND);
    query_fixture_build_table(&now, "comm,dso,sym", old.profile->snapshot);
    assert_near(query_fixture_get_number(&now, "leaf", COLUMN_CHANGE), 10, 1e-4);
    assert_near(query_fixture_get_number(&now, "fresh", COLUMN_CHANGE), 10, 1e-4);
    assert_near(query_fixture_get_number(&now, "walk", COLUMN_CHANGE), -5, 1e-4);
    assert_near(query_fixture_get_number(&now, "walk", COLUMN_SELF), 0, 0);

    for (enum call_direction direction = CALL_DIRECTION_CALLERS;
         direction <= CALL_DIRECTION_CALLEES; direction++) {
        struct call_tree tree = query_fixture_build_flame(&now, direction, nullptr);
        double big = 0, fresh = 0, command = 0;
        for (const struct call_tree_details *node = tree.details; node < tree.details + tree.count;
             node++) {
            big += strcmp(node->name, "big") == 0 ? node->change : 0;
            fresh += strcmp(node->name, "fresh") == 0 ? node->change : 0;
            command += strcmp(node->name, "db2") == 0 ? node->change : 0;
        }
        assert_near(tree.details->change, 10, 1e-4);
        assert_near(big, 20, 1e-4);
        assert_near(fresh, 10, 1e-4);
        assert_near(command, direction == CALL_DIRECTION_CALLEES ? 15 : 30, 1e-4);
        call_tree_deinit(&tree);
    }
    query_fixture_deinit(&now);
    query_fixture_deinit(&old);
}

TEST(a_group_has_a_ratio_and_latency_follows_parallelism)
{
    struct query_fixture fixture;
    query_fixture_init(&fixture, (struct histogram_options){0});
    struct synthetic_run *run = fixture.run;
    run->run.event_count = 2;
    run->run.events[0] = (struct event_info){"cycles", .has_parallelism = true};
    run->run.events[1] = (struct event_info){"instructions", .leader = 0};
    label_values_set_number(&run->next.labels, LABEL_PARALLELISM, 1);
    synthetic_run_add_samples(run, "make;link", 100);
    label_values_set_number(&run->next.labels, LABEL_PARALLELISM, 4);
    synthetic_run_add_samples(run, "make;compile", 400);
    run->next.event = 1;
    synthetic_run_add_samples(run, "make;compile", 1000);
    synthetic_run_advance(run, SECOND);
    query_fixture_build_table(&fixture, "sym", nullptr);
    assert_near(query_fixture_get_number(&fixture, "link", COLUMN_LATENCY), 50, 1e-9);
    assert_true(isnan(query_fixture_get_number(&fixture, "link", COLUMN_CPU_PERCENT)));
    struct column ratio = {COLUMN_RATIO, 0, 1};
    assert_near(table_get_number(fixture.table, query_fixture_find_row(&fixture, "compile"), ratio),
                2.5, 1e-9);
    assert_string_equal(column_get_name(fixture.table, ratio).text, "ipc");
    query_fixture_deinit(&fixture);
}

TEST(an_event_on_demand_is_a_rate_over_the_time_that_it_was_watched)
{
    struct query_fixture fixture;
    query_fixture_init(&fixture, (struct histogram_options){0});
    struct synthetic_run *run = fixture.run;
    run->run.events[0] =
        (struct event_info){"off-cpu", .type = VALUE_TYPE_WAIT_TIME, .is_on_demand = true};
    synthetic_run_advance(run, SECOND);
    for (int watch = 0; watch < 2; watch++) {
        synthetic_run_add_samples(run, "db;sleep", 1000);
        histogram_close_slice(run->sink.histogram, run->now += SECOND,
                              &(struct interval_counts){.watched = SECOND});
        synthetic_run_advance(run, SECOND);
    }
    for (nanos half_life = 0; half_life <= 3 * SECOND; half_life += 3 * SECOND) {
        fixture.scope.window.half_life = half_life;
        query_fixture_build_table(&fixture, "sym", nullptr);
        assert_near(query_fixture_get_number(&fixture, "sleep", COLUMN_CPU_PERCENT), 100, 1e-9);
    }
    query_fixture_deinit(&fixture);
}

TEST(hits_are_by_offset)
{
    struct query_fixture fixture;
    init_fixture(&fixture);
    struct function_hits found =
        hits_find_in_function(fixture.profile, hits_find_function(fixture.profile, "leaf")->id);
    assert_int_equal(arrlenu(found.hits), 2);
    assert_int_equal(found.hits[0].offset, found.start + 4);
    assert_near(found.hits[0].samples, 600, 0);
    arrfree(found.hits);
    assert_null(hits_find_function(fixture.profile, "lea"));
    query_fixture_deinit(&fixture);
}

TEST(wrong_keys_and_fields_are_named)
{
    struct error error;
    struct sort_keys keys;
    struct columns columns;
    assert_false(sort_keys_parse("comm,bogus", &keys, &error));
    assert_non_null(strstr(error.message, "'bogus'"));
    assert_true(columns_parse("overhead,sample,sym", &columns, &error));
    assert_true(column_equals(columns.columns[2], (struct column){COLUMN_KEY, KEY_SYMBOL, 0}));
    assert_false(columns_parse("self,bogus", &columns, &error));
    assert_false(scope_check(&(struct scope){.parent = "("}, &error));
}

// A total is the share of the stacks that hold the function, however often they do.
TEST(totals_of_random_recursive_stacks_equal_a_plain_count)
{
    enum { FUNCTIONS = 6 };
    for (uint64_t seed = 0; seed < 30; seed++) {
        struct random random = {seed};
        struct query_fixture fixture;
        query_fixture_init(&fixture, (struct histogram_options){0});
        double containing[FUNCTIONS] = {0}, all = 0;
        for (int i = 0; i < 200; i++) {
            char stack[128], *end = stack + sprintf(stack, "p%u", random_below(&random, 3));
            uint32_t count = 1 + random_below(&random, 9), seen = 0;
            for (uint32_t depth = 1 + random_below(&random, 9); depth--;) {
                uint32_t function = random_below(&random, FUNCTIONS);
                end += sprintf(end, ";f%u@lib+%u", function, random_below(&random, 3));
                seen |= 1U << function;
            }
            for (int function = 0; function < FUNCTIONS; function++)
                containing[function] += (seen >> function & 1) * count;
            all += count;
            synthetic_run_add_samples(fixture.run, stack, count);
        }
        synthetic_run_advance(fixture.run, SECOND);
        query_fixture_build_table(&fixture, "sym", nullptr);
        for (int function = 0; function < FUNCTIONS; function++) {
            char name[] = {'f', (char)('0' + function), 0};
            double share = 100 * containing[function] / all;
            assert_near(query_fixture_get_number(&fixture, name, COLUMN_TOTAL), share, 1e-9);
            for (enum call_direction direction = CALL_DIRECTION_CALLERS;
                 direction <= CALL_DIRECTION_CALLEES; direction++) {
                struct call_tree tree = table_build_chains(
                    fixture.table, query_fixture_find_row(&fixture, name), direction);
                assert_near(tree.nodes[0].total, containing[function] * MILLISECOND, 1);
                call_tree_deinit(&tree);
            }
        }
        query_fixture_deinit(&fixture);
    }
}

// Returns the tree's total for the path, which is a list of names that each end in a semicolon.
static double find_total(const struct call_tree *tree, const char *path)
{
    call_index node = 0;
    for (size_t length; *path; path += length + 1) {
        length = strcspn(path, ";");
        node = call_tree_get_first_child(tree, node);
        while (node && (strncmp(tree->details[node].name, path, length) != 0 ||
                        tree->details[node].name[length]))
            node = call_tree_get_next_sibling(tree, node);
        assert_int_not_equal(node, 0);
    }
    return tree->nodes[node].total;
}

TEST(flame_graphs_of_random_stacks_equal_a_plain_count_in_both_directions)
{
    constexpr int STACK_COUNT = 60;
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct random random = {seed};
        struct query_fixture fixture;
        query_fixture_init(&fixture, (struct histogram_options){0});
        char paths[2][STACK_COUNT][64] = {}; // By direction. Names have two letters.
        double matching = 0;
        for (int i = 0; i < STACK_COUNT; i++) {
            char stack[128], *end = stack + sprintf(stack, "p%u", random_below(&random, 2));
            char *down = paths[CALL_DIRECTION_CALLEES][i];
            size_t length = sprintf(down, "%s;", stack);
            for (uint32_t depth = 1 + random_below(&random, 5); depth--;) {
                uint32_t function = random_below(&random, 3);
                end += sprintf(end, ";f%u@lib%u", function, random_below(&random, 2));
                length += sprintf(down + length, "f%u;", function);
            }
            for (size_t at = 0; at < length; at += 3)
                memcpy(&paths[CALL_DIRECTION_CALLERS][i][length - 3 - at], down + at, 3);
            matching += strchr(down, '1') != nullptr;
            synthetic_run_add_samples(fixture.run, stack, 1);
        }
        synthetic_run_advance(fixture.run, SECOND);
        query_fixture_build_table(&fixture, "sym", nullptr);
        assert_near(flame_sum_matches(fixture.result.commands, "1"), matching * MILLISECOND, 1);
        for (int direction = 0; direction < 2; direction++) {
            struct call_tree tree = query_fixture_build_flame(&fixture, direction, nullptr);
            for (int i = 0; i < STACK_COUNT; i++) {
                const char *path = paths[direction][i];
                double expected = 0;
                for (int other = 0; other < STACK_COUNT; other++)
                    expected += strncmp(paths[direction][other], path, strlen(path)) == 0;
                assert_near(find_total(&tree, path), expected * MILLISECOND, 1);
            }
            call_tree_deinit(&tree);
        }
        query_fixture_deinit(&fixture);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_have_self_total_and_cpu),
        cmocka_unit_test(regrouping_keeps_every_sample),
        cmocka_unit_test(zoom_filters_stack_and_come_off_in_any_order),
        cmocka_unit_test(a_hierarchy_has_sums_at_each_level_and_a_search_keeps_the_way_down),
        cmocka_unit_test(chains_go_both_ways_and_recursion_folds),
        cmocka_unit_test(a_flame_graph_in_focus_leaves_out_what_is_under_light_nodes),
        cmocka_unit_test(a_baseline_matches_another_build_by_name),
        cmocka_unit_test(a_group_has_a_ratio_and_latency_follows_parallelism),
        cmocka_unit_test(an_event_on_demand_is_a_rate_over_the_time_that_it_was_watched),
        cmocka_unit_test(hits_are_by_offset),
        cmocka_unit_test(wrong_keys_and_fields_are_named),
        cmocka_unit_test(totals_of_random_recursive_stacks_equal_a_plain_count),
        cmocka_unit_test(flame_graphs_of_random_stacks_equal_a_plain_count_in_both_directions),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
