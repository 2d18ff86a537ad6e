// Event name parsing, against a synthetic sysfs and tracefs.
#include "base/alloc.h"
#include "sampler/event_spec/event_listing.h"
#include "sampler/event_spec/event_parser.h"
#include "tests/support/fake_kernel.h"
#include "tests/support/unit.h"

#include <errno.h>

struct event_spec_fixture {
    struct fake_kernel *fake;
    struct event_spec_list list;
    struct error error;
};

static void add_tracepoint(struct fake_kernel *fake, const char *name, const char *id)
{
    AUTO_FREE char *format_path = alloc_printf("/tracing/events/sched/%s/format", name);
    AUTO_FREE char *id_path = alloc_printf("/tracing/events/sched/%s/id", name);
    AUTO_FREE char *format =
        alloc_printf("name: %s\nID: %s\nformat:\n"
                     "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
                     "\tfield:int pid;\toffset:8;\tsize:4;\tsigned:1;\n\n"
                     "print fmt: \"pid=%%d\", REC->pid",
                     name, id);
    fake_kernel_write(fake, format_path, format);
    fake_kernel_write(fake, id_path, id);
}

static int set_up(void **state)
{
    struct event_spec_fixture *fixture = *state = ALLOC(struct event_spec_fixture);
    fixture->fake = fake_kernel_create("0-3");
    fake_kernel_add_pmu(fixture->fake, "cpu", PERF_TYPE_RAW, nullptr);
    add_tracepoint(fixture->fake, "sched_switch", "300");
    add_tracepoint(fixture->fake, "sched_wakeup", "301");
    fake_kernel_write(fixture->fake, "/tracing/events/sched/enable", "0");
    return setenv("LIBPFM_FORCE_PMU", "skl", 1);
}

static int tear_down(void **state)
{
    struct event_spec_fixture *fixture = *state;
    event_parser_free_list(&fixture->list);
    fake_kernel_destroy(fixture->fake);
    free(fixture);
    return 0;
}

// nullptr if the list is rejected.
static const struct event_spec *parse_filtered(struct event_spec_fixture *fixture, const char *list,
                                               const char *filter)
{
    AUTO_ARRAY struct sampling_event_request *requests = nullptr;
    arrput(requests, ((struct sampling_event_request){.list = list, .filter = filter}));
    event_parser_free_list(&fixture->list);
    struct sampling_options options = {.events = requests};
    bool is_read =
        event_parser_parse(&fixture->list, &options, &fixture->fake->kernel, &fixture->error);
    return is_read ? fixture->list.events : nullptr;
}

static const struct event_spec *parse(struct event_spec_fixture *fixture, const char *list)
{
    const struct event_spec *events = parse_filtered(fixture, list, nullptr);
    if (!events)
        fail_msg("%s: %s", list, fixture->error.message);
    return events;
}

TEST(names_are_encoded)
{
    static const struct {
        const char *name;
        uint32_t type;
        uint64_t config, config1;
    } cases[] = {
        {"cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0},
        {"faults:u", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 0},
        {"dTLB-store-misses", PERF_TYPE_HW_CACHE, 0x10103, 0},
        {"r1a8", PERF_TYPE_RAW, 0x1a8, 0},
        {"cpu/event=0x3c/", PERF_TYPE_RAW, 0x3c, 0},
        {"cpu/event=0x2c4,umask=16,inv/u", PERF_TYPE_RAW, 0x2008010c4, 0},
        {"cpu/config=0x1234,config1=7/", PERF_TYPE_RAW, 0x1234, 7},
        {"cpu/mem-loads,ldlat=30/pp", PERF_TYPE_RAW, 0x1cd, 30},
        {"mem-loads", PERF_TYPE_RAW, 0x1cd, 3},
        {"cpu/instructions/", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0},
        {"sched:sched_wakeup", PERF_TYPE_TRACEPOINT, 301, 0},
    };
    for (size_t i = 0; i < countof(cases); i++) {
        const struct event_spec *event = parse(*state, cases[i].name);
        assert_string_equal(event->name, cases[i].name);
        assert_int_equal(event->encodings->attr.type, cases[i].type);
        assert_int_equal(event->encodings->attr.config, cases[i].config);
        assert_int_equal(event->encodings->attr.config1, cases[i].config1);
    }
}

TEST(lists_groups_and_modifiers)
{
    const struct event_spec *events =
        parse(*state, "cs, {cycles:ppp,cpu/event=1,name=mine,period=5000/}:u,wall,off-cpu");
    assert_int_equal(arrlenu(events), 5);
    assert_false(events[0].in_group || events[0].modifiers.user);
    assert_int_equal(events[1].modifiers.precision, 3);
    assert_true(events[1].modifiers.user && events[2].modifiers.user);
    assert_string_equal(events[2].name, "mine");
    assert_int_equal(events[2].leader, 1);
    assert_int_equal(events[2].encodings->attr.sample_period, 5000);
    assert_int_equal(events[3].leader, 3);
    assert_int_equal(events[3].kind, EVENT_SPEC_WALL);
    assert_int_equal(events[4].kind, EVENT_SPEC_OFF_CPU);
}

TEST(a_pattern_expands_to_filtered_tracepoints)
{
    const struct event_spec *events = parse_filtered(*state, "cs,sched:*", "pid == 1");
    assert_int_equal(arrlenu(events), 3);
    assert_null(events[0].filter);
    assert_string_equal(events[2].name, "sched:sched_wakeup");
    assert_string_equal(events[2].filter, "pid == 1");
    assert_non_null(events[2].tracepoint);
    assert_null(parse_filtered(*state, "cs", "pid == 1"));
}

TEST(libpfm_names_accept_both_modifier_syntaxes)
{

#ifndef __x86_64__
    skip();
#endif
    const struct event_spec *event = parse(*state, "br_inst_retired:near_call:upp");
    assert_int_equal(event->encodings->attr.config & 0xffff, 0x2c4);
    assert_true(event->modifiers.user && !event->modifiers.kernel);
    assert_int_equal(event->modifiers.precision, 2);
    event = parse(*state, "MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=64:precise=2");
    assert_int_equal(event->encodings->attr.config1, 64);
    assert_int_equal(event->modifiers.precision, 2);
}

TEST(invalid_names_report_the_cause)
{
    static const char *const cases[][2] = {
        {"cylces", "did you mean 'cycles'"},
        {"cpu-clok:u", "did you mean 'cpu-clock'"},
        {"sched:sched_swich", "did you mean 'sched:sched_switch'"},
        {"sched_switch", "did you mean 'sched:sched_switch'"},
        {"qqqqqqqqqq", "--list-events"},
        {"cycles:z", "modifiers"},
        {"cycles:pppp", "too precise"},
        {"cpu/event=0x1000/", "12 bits"},
        {"cpu/event=x/", "needs a number"},
        {"cpu/colour=1/", "event, inv, ldlat, umask"},
        {"cpu/event=1", "closing '/'"},
        {"gpu/event=1/", "no event source 'gpu'"},
        {"{cycles,cs", "closing '}'"},
        {"cycles}", "unexpected '}'"},
        {"{cs,cs,cs,cs,cs,cs,cs,cs,cs}", "at most 8"},
        {"cycles,", "missing"},
        {"", "missing"},
    };
    struct event_spec_fixture *fixture = *state;
    for (size_t i = 0; i < countof(cases); i++) {
        assert_null(parse_filtered(fixture, cases[i][0], nullptr));
        assert_int_equal(fixture->error.kind, ERROR_USAGE);
        if (!strstr(fixture->error.message, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], fixture->error.message);
    }
}

TEST(the_listing_reports_which_events_open)
{
    struct fake_kernel *fake = ((struct event_spec_fixture *)*state)->fake;
    fake->counter_errno = ENOENT;
    struct event_listing *listing = event_listing_search(&fake->kernel, nullptr);
    for (size_t i = 0; i < arrlenu(listing); i++)
        assert_int_equal(listing[i].can_open, strcmp(listing[i].source, "software") == 0 ||
                                                  strcmp(listing[i].source, "tracepoint") == 0);
    event_listing_free(listing);
    listing = event_listing_search(&fake->kernel, "SCHED_W");
    assert_int_equal(arrlenu(listing), 1);
    assert_string_equal(listing->name, "sched:sched_wakeup");
    event_listing_free(listing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_encoded),
        cmocka_unit_test(lists_groups_and_modifiers),
        cmocka_unit_test(a_pattern_expands_to_filtered_tracepoints),
        cmocka_unit_test(libpfm_names_accept_both_modifier_syntaxes),
        cmocka_unit_test(invalid_names_report_the_cause),
        cmocka_unit_test(the_listing_reports_which_events_open),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
