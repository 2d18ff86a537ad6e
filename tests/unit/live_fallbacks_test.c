// What is opened on kernels and processors of many kinds, and what the user is told.
#include "base/alloc.h"
#include "tests/support/live_fixture.h"

#include <errno.h>
#include <sys/sysinfo.h>

TEST(the_default_is_cycles_with_a_stack_copy_and_no_precision)
{
    struct live_fixture *fixture = *state;
    const struct event_info *info = live_fixture_open(fixture, nullptr);
    assert_string_equal(info->name, "cycles");
    assert_true(value_type_equals(info->type, VALUE_TYPE_CYCLES));
    assert_int_equal(info->frequency, 499);
    assert_true(fixture->live->source.run.is_system_wide);
    assert_int_equal(live_fixture_find_event(fixture, CYCLES, 3)->attr.precise_ip, 0);
    assert_true(live_fixture_find_event(fixture, CYCLES, 3)->attr.sample_stack_user >= 8192);
    assert_false(live_fixture_has_notice(fixture, ""));
}

TEST(cycles_fall_back_to_cpu_clock_without_counters)
{
    struct live_fixture *fixture = *state;
    static const int errnos[] = {ENOENT, ENXIO, ENODEV, EOPNOTSUPP};
    for (size_t i = 0; i < countof(errnos); i++) {
        fixture->fake->counter_errno = errnos[i];
        assert_string_equal(live_fixture_open(fixture, nullptr)->name, "cpu-clock");
        assert_true(value_type_equals(fixture->live->source.run.events->type, VALUE_TYPE_CPU_TIME));
    }
    fixture->fake->counter_errno = ENOENT;
    assert_string_equal(live_fixture_open(fixture, "cycles:upp")->name, "cpu-clock:u");
    assert_true(live_fixture_find_event(fixture, CLOCK, 0)->attr.exclude_kernel);
    assert_true(live_fixture_find_event(fixture, CLOCK, 0)->attr.sample_stack_user);
    assert_true(live_fixture_has_notice(fixture, "cpu-clock is used instead"));
    assert_open_fails(fixture, "instructions", "no such counter");
    fixture->options.branches = "any";
    assert_open_fails(fixture, nullptr, "records those branches");
}

TEST(precision_is_reduced_to_the_supported_maximum)
{
    struct live_fixture *fixture = *state;
    fixture->fake->precision = 2;
    fixture->fake->must_exclude_guests = true;
    live_fixture_open(fixture, "cycles:ppp");
    assert_int_equal(live_fixture_find_event(fixture, CYCLES, 0)->attr.precise_ip, 2);
    assert_int_equal(live_fixture_find_event(fixture, CYCLES, 0)->attr.sample_stack_user, 0);
    assert_string_equal(fixture->live->source.run.call_graph, "fp");
    assert_true(live_fixture_has_notice(fixture, "precision 2"));

    fixture->fake->precision = 0;
    live_fixture_open(fixture, "cycles:P");
    assert_true(live_fixture_find_event(fixture, CYCLES, 0)->attr.sample_stack_user);

    fixture->fake->precision = 3;
    fixture->options.call_graph = SAMPLING_CALL_GRAPH_DWARF;
    live_fixture_open(fixture, "cycles:pp");
    assert_int_equal(live_fixture_find_event(fixture, CYCLES, 0)->attr.precise_ip, 0);
}

TEST(both_core_types_feed_one_event)
{
    struct live_fixture *fixture = *state;
    fake_kernel_add_pmu(fixture->fake, "cpu_core", PERF_TYPE_RAW, "0-1");
    fake_kernel_add_pmu(fixture->fake, "cpu_atom", 10, "2-3");
    fake_kernel_write(fixture->fake, "/sys/bus/event_source/devices/cpu_core/events/mem-loads-aux",
                      "event=0x03,umask=0x82");
    fixture->fake->raw_cpus = 2;
    live_fixture_open(fixture, "cpu_atom/cycles/,r1a8");
    assert_non_null(fake_kernel_find(fixture->fake, PERF_TYPE_HARDWARE, 10ULL << 32, 2));
    assert_null(fake_kernel_find(fixture->fake, PERF_TYPE_HARDWARE, 10ULL << 32, 1));
    assert_true(live_fixture_has_notice(fixture, "do not have r1a8"));

    fixture->options.memory = true;
    assert_true(live_fixture_open(fixture, nullptr)->has_memory);
    assert_int_equal(fixture->live->source.run.event_count, 2);
    assert_int_equal(live_fixture_find_event(fixture, 10, 0x1cd, 3)->leader, -1);
    const struct fake_event *loads = live_fixture_find_event(fixture, PERF_TYPE_RAW, 0x1cd, 0),
                            *leader = loads;
    while ((--leader)->descriptor != loads->leader)
        continue;
    assert_int_equal(leader->attr.config, 0x8203);
    assert_int_equal(loads->attr.precise_ip, 3);
}

TEST(a_group_is_opened_under_its_leader)
{
    struct live_fixture *fixture = *state;
    fixture->fake->has_branch_records = true;
    fixture->options.call_graph = SAMPLING_CALL_GRAPH_LBR;
    assert_int_equal(live_fixture_open(fixture, "{cycles,instructions}:D")[1].leader, 0);
    const struct fake_event *grouped =
        live_fixture_find_event(fixture, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 2);
    assert_int_equal(grouped->leader, live_fixture_find_event(fixture, CYCLES, 2)->descriptor);
    assert_true(live_fixture_find_event(fixture, CYCLES, 2)->attr.pinned && !grouped->attr.pinned);
    assert_true(grouped->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
    assert_string_equal(fixture->live->source.run.call_graph, "lbr");
}

TEST(only_unsupported_features_are_dropped_on_old_kernels)
{
    struct live_fixture *fixture = *state;
    fixture->options.target =
        (struct sampling_target){.pids = fixture->own_pid, .no_inherit = true};
    fixture->options.weights = true;
    static const int versions[] = {418, 504, 512, 515, 601};
    for (size_t i = 0; i < countof(versions); i++) {
        fixture->fake->version = versions[i];
        assert_true(live_fixture_open(fixture, nullptr)->has_weights);
        assert_int_equal(live_fixture_find_event(fixture, DUMMY, 0)->attr.ksymbol,
                         versions[i] >= 501);
        assert_int_equal(live_fixture_find_event(fixture, CYCLES, 0)->attr.inherit_thread,
                         versions[i] >= 513);
        assert_int_equal(
            !(live_fixture_find_event(fixture, CYCLES, 0)->attr.sample_type & PERF_SAMPLE_CGROUP),
            versions[i] < 507);
        assert_int_equal(fixture->live->source.collector_options.filter.pids[0], getpid());
    }
}

TEST(the_frequency_is_capped_at_the_kernel_limit)
{
    struct live_fixture *fixture = *state;
    fake_kernel_write(fixture->fake, "/proc/sys/kernel/perf_event_max_sample_rate", "250");
    assert_int_equal(live_fixture_open(fixture, nullptr)->frequency, 250);
    assert_true(live_fixture_has_notice(fixture, "perf_event_max_sample_rate is 250"));
    fixture->options.period = 1000;
    assert_int_equal(live_fixture_open(fixture, "cpu-clock,cs")->frequency, 250);
    assert_false(live_fixture_find_event(fixture, SWITCHES, 0)->attr.sample_type &
                 PERF_SAMPLE_PERIOD);
}

TEST(the_frequency_follows_a_limit_that_falls_after_the_probe)
{
    struct live_fixture *fixture = *state;
    fixture->options.frequency = UINT32_MAX;
    live_fixture_open(fixture, "instructions");
    fake_kernel_write(fixture->fake, "/proc/sys/kernel/perf_event_max_sample_rate", "50000");
    assert_true(
        attach_controller_reopen(&fixture->live->events.attach, true, UINT32_MAX, &fixture->error));
    assert_int_equal(
        live_fixture_find_event(fixture, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0)
            ->attr.sample_freq,
        50000);
}

TEST(cycles_and_clocks_have_a_fixed_period)
{
    struct live_fixture *fixture = *state;
    live_fixture_open(fixture, "cycles,cpu-clock");
    assert_fixed_period(live_fixture_find_event(fixture, CYCLES, 0), 3 * SECOND, 499);
    live_fixture_open(fixture, "cpu-clock");
    assert_fixed_period(live_fixture_find_event(fixture, CLOCK, 0), SECOND, 499);

    for (int cpu = 0; cpu < get_nprocs_conf(); cpu++) {
        AUTO_FREE char *path =
            alloc_printf("/sys/devices/system/cpu/cpu%d/cpufreq/cpuinfo_max_freq", cpu);
        fake_kernel_write(fixture->fake, path, "5000000");
    }
    live_fixture_open(fixture, nullptr);
    assert_fixed_period(live_fixture_find_event(fixture, CYCLES, 0), 5 * SECOND, 499);

    fixture->options.period = 1000000;
    live_fixture_open(fixture, nullptr);
    assert_int_equal(live_fixture_find_event(fixture, CYCLES, 0)->attr.sample_period, 1000000);
}

TEST(a_cycle_counter_that_does_not_count_falls_back_to_cpu_clock)
{
    struct live_fixture *fixture = *state;
    fixture->fake->cycles_per_nanosecond = 0;
    assert_string_equal(live_fixture_open(fixture, nullptr)->name, "cpu-clock");
    assert_true(live_fixture_has_notice(fixture, "does not count"));
}

TEST(precision_is_probed_on_the_kind_of_target)
{
    struct live_fixture *fixture = *state;
    fixture->fake->is_precise_only_on_cpus = true;
    fixture->options.call_graph = SAMPLING_CALL_GRAPH_NONE;
    live_fixture_open(fixture, nullptr);
    assert_int_equal(live_fixture_find_event(fixture, CYCLES, 0)->attr.precise_ip, 3);
    fixture->options.target = (struct sampling_target){.command = getpid(), .command_name = "make"};
    live_fixture_open(fixture, nullptr);
    const struct perf_event_attr *attr = &live_fixture_find_event(fixture, CYCLES, 0)->attr;
    assert_true(attr->enable_on_exec && attr->inherit);
    assert_int_equal(attr->precise_ip, 0);
}

TEST(arm_has_precision_0_and_keeps_its_stack_copies)
{
    struct live_fixture *fixture = *state;
    fake_kernel_add_pmu(fixture->fake, "armv8_pmuv3_0", 8, "0-3");
    assert_non_null(strstr(live_fixture_open(fixture, "cycles:ppp")->opened_as, "precision 0"));
    assert_true(live_fixture_find_event(fixture, CYCLES, 0)->attr.sample_stack_user >= 8192);
    assert_true(live_fixture_has_notice(fixture, "precision 0"));
    assert_false(live_fixture_has_notice(fixture, "frame pointers"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIVE_TEST(the_default_is_cycles_with_a_stack_copy_and_no_precision),
        LIVE_TEST(cycles_fall_back_to_cpu_clock_without_counters),
        LIVE_TEST(precision_is_reduced_to_the_supported_maximum),
        LIVE_TEST(both_core_types_feed_one_event),
        LIVE_TEST(a_group_is_opened_under_its_leader),
        LIVE_TEST(only_unsupported_features_are_dropped_on_old_kernels),
        LIVE_TEST(the_frequency_is_capped_at_the_kernel_limit),
        LIVE_TEST(the_frequency_follows_a_limit_that_falls_after_the_probe),
        LIVE_TEST(cycles_and_clocks_have_a_fixed_period),
        LIVE_TEST(a_cycle_counter_that_does_not_count_falls_back_to_cpu_clock),
        LIVE_TEST(precision_is_probed_on_the_kind_of_target),
        LIVE_TEST(arm_has_precision_0_and_keeps_its_stack_copies),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
