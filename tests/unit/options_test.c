#include "tests/support/unit.h"
#include "ui/options/options.h"
#include "ui/options/table.h"

// Options point into their arguments, so both are kept together.
struct call {
    char line[256];
    char *arguments[32];
    struct options options;
    struct error error;
};

static bool parse(struct call *call, const char *line, bool on_terminal)
{
    options_deinit(&call->options);
    snprintf(call->line, sizeof call->line, "stacktop %s", line);
    int count = 0;
    for (char *rest = call->line; (call->arguments[count] = strtok_r(rest, " ", &rest));)
        count++;
    return options_parse(&call->options, count, call->arguments, on_terminal, &call->error);
}

static void call_deinit(struct call *call)
{
    options_deinit(&call->options);
}

#define CALL(name) __attribute__((cleanup(call_deinit))) struct call name = {0}

static const struct options *accepted(struct call *call, const char *line)
{
    if (!parse(call, line, true))
        fail_msg("%s: %s", line, call->error.message);
    return &call->options;
}

TEST(the_job_follows_from_the_options_and_the_terminal)
{
    static const struct {
        const char *line;
        enum options_job on_terminal, in_pipe;
    } cases[] = {
        {"", OPTIONS_JOB_SCREEN, OPTIONS_JOB_REPEAT},
        {"--stdio", OPTIONS_JOB_REPEAT, OPTIONS_JOB_REPEAT},
        {"--format json", OPTIONS_JOB_REPEAT, OPTIONS_JOB_REPEAT},
        {"--format folded", OPTIONS_JOB_REPORT, OPTIONS_JOB_REPORT},
        {"--duration 1 --stdio", OPTIONS_JOB_REPORT, OPTIONS_JOB_REPORT},
        {"-o p.html", OPTIONS_JOB_REPORT, OPTIONS_JOB_REPORT},
        {"--input p", OPTIONS_JOB_SCREEN, OPTIONS_JOB_REPORT},
        {"--input p --stdio", OPTIONS_JOB_REPORT, OPTIONS_JOB_REPORT},
        {"-- make --stdio", OPTIONS_JOB_SCREEN, OPTIONS_JOB_REPORT},
        {"--list-events cache", OPTIONS_JOB_LIST_EVENTS, OPTIONS_JOB_LIST_EVENTS},
    };
    CALL(call);
    for (size_t i = 0; i < countof(cases); i++) {
        assert_int_equal(accepted(&call, cases[i].line)->job, cases[i].on_terminal);
        assert_true(parse(&call, cases[i].line, false));
        assert_int_equal(call.options.job, cases[i].in_pipe);
    }
    assert_false(parse(&call, "--format pprof", true));
}

TEST(decay_history_and_memory_depend_on_the_job)
{
    CALL(call);
    const struct options *options = accepted(&call, "");
    assert_int_equal(options->view.scope.window.half_life, 3 * SECOND);
    assert_int_equal(options->histogram.keep, 3600 * SECOND);
    assert_int_equal(options->symbols.memory_limit, 128 * MIB / 6);
    assert_int_equal(options->histogram.budget->size, 116 * MIB - 3 * (128 * MIB / 6));
    assert_ptr_equal(options->symbols.budget, options->histogram.budget);
    assert_int_equal(accepted(&call, "--half-life 1h")->histogram.keep, 8 * (3600 * SECOND));
    assert_int_equal(accepted(&call, "--half-life 0")->histogram.keep, 0);
    assert_int_equal(accepted(&call, "--duration 2h")->histogram.keep, 0);
    assert_int_equal(options->view.scope.window.half_life, 0);
    assert_null(accepted(&call, "--input p")->histogram.budget);
    assert_int_equal(accepted(&call, "--input p --max-memory 1G")->histogram.budget->size,
                     1012 * MIB - 1024 * MIB / 6);
    assert_int_equal(accepted(&call, "--max-memory 40M")->histogram.budget->size, 16 * MIB);
    assert_int_equal(accepted(&call, "--max-memory 40M --duration 1")->histogram.budget->size,
                     20 * MIB);
    assert_false(accepted(&call, "--max-memory 28M")->is_cap_too_low);
    assert_true(accepted(&call, "--max-memory 8M")->is_cap_too_low);
}

TEST(values_have_units_and_lists_add_up)
{
    CALL(call);
    const struct sampling_options *sampling =
        &accepted(&call, "-d 250ms --duration .5 -m 100 -p 1 -p 2,3 -e a -e b --filter f -b")
             ->sampling;
    assert_int_equal(sampling->refresh, 250 * MILLISECOND);
    assert_int_equal(sampling->duration, 500 * MILLISECOND);
    assert_int_equal(sampling->ring_pages, 128);
    assert_string_equal(sampling->target.pids, "1,2,3");
    assert_null(sampling->events[0].filter);
    assert_string_equal(sampling->events[1].filter, "f");
    assert_string_equal(sampling->branches, "any");
    assert_int_equal(accepted(&call, "-m 4M")->sampling.ring_pages * sysconf(_SC_PAGESIZE),
                     4 * MIB);
}

TEST(call_graph_takes_the_words_of_perf)
{
    CALL(call);
    const struct options *options = accepted(&call, "--call-graph dwarf,4099,graph,0.5,caller -g");
    assert_int_equal(options->sampling.call_graph, SAMPLING_CALL_GRAPH_DWARF);
    assert_int_equal(options->sampling.stack_bytes, 4104);
    assert_int_equal(options->view.direction, CALL_DIRECTION_CALLEES);
    assert_int_equal(options->view.ranking.order.kind, COLUMN_TOTAL);
    assert_int_equal(accepted(&call, "--call-graph fp,32")->sampling.max_stack, 32);
    assert_true(options->view.show_chains);
    assert_false(accepted(&call, "--call-graph fp,none")->view.show_chains);
    assert_int_equal(accepted(&call, "--call-graph fractal,5")->sampling.call_graph,
                     SAMPLING_CALL_GRAPH_AUTO);
    assert_int_equal(accepted(&call, "-g --no-children")->view.ranking.order.kind, COLUMN_SELF);
    assert_false(parse(&call, "--call-graph 8192", true));
    assert_false(parse(&call, "--call-graph dwarf,", true));
}

TEST(keys_and_fields_ask_for_what_they_need)
{
    CALL(call);
    assert_false(accepted(&call, "")->sampling.parallelism);
    assert_true(accepted(&call, "--latency")->sampling.parallelism);
    assert_true(accepted(&call, "--fields latency,symbol")->sampling.parallelism);
    assert_true(accepted(&call, "-s parallelism")->sampling.parallelism);
    assert_true(accepted(&call, "-s srcfile")->view.scope.lines);
    assert_true(sort_keys_have(&accepted(&call, "--parent main")->view.ranking.keys, KEY_PARENT));
    assert_int_equal(accepted(&call, "-s +cpu")->view.ranking.keys.count, 4);
    assert_int_equal(accepted(&call, "--fields +cpu")->view.ranking.keys.count, 4);
    assert_int_equal(accepted(&call, "--fields self,pid")->view.ranking.keys.count, 1);
    assert_int_equal(accepted(&call, "--fields self,pid -s sym")->view.ranking.keys.count, 2);
    assert_int_equal(accepted(&call, "-s period,comm")->view.ranking.order.kind, COLUMN_PERIOD);
    assert_int_equal(call.options.view.ranking.keys.count, 1);
}

// An option that is in the table but read nowhere would be accepted in silence.
TEST(every_option_refuses_an_empty_value_and_has_a_use)
{
    CALL(plain);
    CALL(call);
    accepted(&plain, "");
    for (const struct argp_option *option = option_table; option->key || option->doc; option++) {
        if (!option->arg || (option->flags & OPTION_ARG_OPTIONAL))
            continue;
        AUTO_FREE char *empty = alloc_printf("--%s=", option->name);
        AUTO_FREE char *given = alloc_printf("--%s=7", option->name);
        assert_false(parse(&call, empty, true));
        assert_int_equal(call.error.kind, ERROR_USAGE);
        const uint8_t *before = (const uint8_t *)&plain.options;
        if (parse(&call, given, true) &&
            memcmp(before, (const uint8_t *)&call.options, sizeof call.options) == 0)
            fail_msg("%s changes nothing", given);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_job_follows_from_the_options_and_the_terminal),
        cmocka_unit_test(decay_history_and_memory_depend_on_the_job),
        cmocka_unit_test(values_have_units_and_lists_add_up),
        cmocka_unit_test(call_graph_takes_the_words_of_perf),
        cmocka_unit_test(keys_and_fields_ask_for_what_they_need),
        cmocka_unit_test(every_option_refuses_an_empty_value_and_has_a_use),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
