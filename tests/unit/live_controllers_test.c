// How the rate, attach and off-CPU controllers react to overload, hotplug, exits and requests.
#include "base/alloc.h"
#include "base/clock.h"
#include "tests/support/live_fixture.h"

static struct live_events *get_events(const struct live_fixture *fixture)
{
    return &fixture->live->events;
}

// These two update the run's description if the controller reports a change, as the reader does.
static void lower_rate(const struct live_fixture *fixture)
{
    struct live_events *events = get_events(fixture);
    events->rate.should_lower = true;
    if (rate_controller_apply(&events->rate, &events->attach))
        live_events_describe(events, &fixture->live->source.run);
}

static void watch_waits(const struct live_fixture *fixture, pid_t pid, nanos time)
{
    if (off_cpu_controller_watch(&get_events(fixture)->off_cpu, pid, time))
        live_events_describe(get_events(fixture), &fixture->live->source.run);
}

// Returns whether the controller would lower the rate after this slice.
static bool add_slice(struct rate_controller *controller, uint64_t sample_count, nanos reader_time)
{
    controller->should_lower = false;
    rate_controller_add_slice(controller, controller->previous_sample_total + sample_count,
                              reader_time, SECOND);
    return controller->should_lower;
}

TEST(only_a_sustained_overload_lowers_the_rate)
{
    struct rate_controller controller = {};
    for (int second = 1; second < 49; second++)
        assert_false(add_slice(&controller, 1000, second % 4 ? SECOND / 2 : 0));
    for (int second = 1; second <= 10; second++)
        assert_int_equal(add_slice(&controller, 1000, SECOND / 8), second % 5 == 0);
    for (int second = 1; second <= 10; second++) // The samples are too few to be the cause.
        assert_false(add_slice(&controller, 50, SECOND / 2));
}

// Simulates a workload with `rate` page faults a second for `duration`, in steps of 1 ms. Counts in
// `step_counts` how often each period was enabled.
static void simulate_faults(struct live_fixture *fixture, uint64_t rate, nanos duration, nanos *now,
                            unsigned step_counts[static 270])
{
    struct live_events *events = get_events(fixture);
    uint64_t pending = 0; // Thousandths of a fault.
    for (nanos end = *now + duration; *now < end; *now += MILLISECOND) {
        uint64_t period = live_fixture_find_event(fixture, FAULTS, 0)->attr.sample_period;
        step_counts[period]++;
        pending += rate;
        arrlast(events->rings.rings).record_count += pending / (1000 * period);
        pending %= 1000 * period;
        if (live_events_apply_thinning(events, *now))
            live_events_describe(events, &fixture->live->source.run);
    }
}

TEST(the_period_of_a_software_event_tracks_its_rate)
{
    static const uint32_t phases[][2] = {{100, 1}, {20000, 23}, {100000, 263}, {2000, 23}, {50, 1}};
    struct live_fixture *fixture = *state;
    const struct event_info *info = live_fixture_open(fixture, "page-faults");
    assert_false(live_fixture_find_event(fixture, FAULTS, 0)->attr.freq);
    nanos now = 0;
    for (size_t i = 0; i < countof(phases); i++) {
        unsigned transient[270] = {}, steady[270] = {};
        simulate_faults(fixture, phases[i][0], 3 * SECOND / 2, &now, transient);
        simulate_faults(fixture, phases[i][0], 2 * SECOND, &now, steady);
        assert_int_equal(info->period, phases[i][1]);
        if (info->period == 1)
            assert_int_equal(steady[1], 2000);
        else // The level's other period has the remaining steps.
            assert_in_range(steady[info->period], 750, 1250);
    }
}

TEST(a_backlog_from_the_previous_period_does_not_raise_it_again)
{
    struct live_fixture *fixture = *state;
    live_fixture_open(fixture, "page-faults");
    struct live_events *events = get_events(fixture);
    for (int drain = 1; drain <= 2; drain++) {
        arrlast(events->rings.rings).record_count += 500;
        assert_int_equal(live_events_apply_thinning(events, drain * 40 * MILLISECOND), drain == 1);
    }
    assert_int_equal(thinning_get_period(&events->occurrences), 23);
}

TEST(thinning_is_not_in_phase_with_a_loop_of_the_same_length)
{
    struct live_fixture *fixture = *state;
    live_fixture_open(fixture, "page-faults");
    struct live_events *events = get_events(fixture);
    for (uint64_t loop_length = 23; loop_length <= 29; loop_length++) {
        static nanos now;
        uint64_t counters[270] = {}, sample_count = 0, first_step_count = 0;
        for (uint64_t step = 0; step < 100000; step++, now += MILLISECOND / 12) {
            uint64_t period = live_fixture_find_event(fixture, FAULTS, 0)->attr.sample_period;
            if (++counters[period] % period == 0) {
                arrlast(events->rings.rings).record_count++;
                sample_count++;
                first_step_count += step % loop_length == 0;
            }
            (void)live_events_apply_thinning(events, now);
        }
        assert_float_equal(100.0 * first_step_count / sample_count, 100.0 / loop_length, 2);
    }
}

TEST(only_the_default_rate_is_lowered)
{
    struct live_fixture *fixture = *state;
    fixture->options.frequency = 499;
    live_fixture_open(fixture, nullptr);
    lower_rate(fixture);
    assert_fixed_period(live_fixture_find_event(fixture, CYCLES, 1), 3 * SECOND, 499);
    assert_false(live_fixture_has_notice(fixture, "lowered"));

    fixture->options.frequency = 0;
    const char *targets[] = {nullptr, fixture->own_pid};
    for (size_t i = 0; i < countof(targets); i++) {
        fixture->options.target.pids = targets[i];
        const struct event_info *infos = live_fixture_open(fixture, "{cycles,instructions}");
        static const uint32_t rates[] = {99, 19, 9, 9};
        for (size_t step = 0; step < countof(rates); step++) {
            lower_rate(fixture);
            assert_fixed_period(live_fixture_find_event(fixture, CYCLES, 1), 3 * SECOND,
                                rates[step]);
            assert_int_equal(live_fixture_find_event(fixture, CYCLES, 1)->perf_target.task ==
                                 KERNEL_ALL_TASKS,
                             !targets[i]);
            assert_int_equal(infos[1].frequency, rates[step]);
        }
    }
    assert_true(live_fixture_has_notice(fixture, "lowered to 9 Hz"));
}

TEST(a_reparented_descendant_stays_attached_at_a_lower_rate)
{
    struct live_fixture *fixture = *state;
    fixture->fake->allowed = ACCESS_KERNEL_MODE;
    fixture->options.target.pids = fixture->own_pid;
    live_fixture_open(fixture, nullptr);
    pid_t self = getpid(), orphan = getppid(); // In /proc, it is not our descendant.
    if (orphan <= 0)
        skip();
    struct {
        struct perf_event_header header;
        pid_t ids[4];
        uint64_t times_task_and_cpu[4], id;
    } fork_record = {.header = {.type = PERF_RECORD_FORK, .size = sizeof fork_record},
                     .ids = {orphan, self, orphan, self},
                     .id = live_fixture_find_event(fixture, DUMMY, 0) - fixture->fake->events + 1};
    collector_handle_record(fixture->live->source.collector, &fork_record.header);
    lower_rate(fixture);
    size_t count = 0;
    for (size_t i = 0; i < arrlenu(fixture->fake->events); i++)
        count += fixture->fake->events[i].perf_target.task == orphan &&
                 fixture->fake->events[i].attr.sample_period > 3 * SECOND / 99;
    assert_int_equal(count, 4);
}

TEST(cpus_are_attached_when_they_come_online)
{
    struct live_fixture *fixture = *state;
    live_fixture_open(fixture, nullptr);
    size_t opened = arrlenu(fixture->fake->events);
    assert_false(live_events_update_cpus(get_events(fixture), &fixture->live->source.run));
    assert_int_equal(arrlenu(fixture->fake->events), opened);

    live_fixture_find_event(fixture, DUMMY, 1)->is_detached = true;
    fake_kernel_write(fixture->fake, "/sys/devices/system/cpu/online", "0-3,6");
    assert_true(live_events_update_cpus(get_events(fixture), &fixture->live->source.run));
    live_events_describe(get_events(fixture), &fixture->live->source.run);
    assert_int_equal(fixture->live->source.run.cpu_count, 5);
    assert_true(live_fixture_has_notice(fixture, "came online"));
    for (int cpu = 0; cpu <= 6; cpu += cpu == 3 ? 3 : 1)
        assert_int_equal((size_t)(live_fixture_find_event(fixture, CYCLES, cpu) -
                                  fixture->fake->events) >= opened,
                         cpu == 1 || cpu == 6);
}

static void report_exits(struct live_fixture *fixture, size_t count)
{
    struct {
        struct perf_event_header header;
        pid_t ids[4];
        uint64_t time;
    } record = {.header = {.type = PERF_RECORD_EXIT, .size = sizeof record},
                .ids = {INT32_MAX, 1, INT32_MAX, 1}};
    for (size_t i = 0; i < count; i++)
        attach_controller_add_exit(&get_events(fixture)->attach, &record.header);
    attach_controller_handle_exits(&get_events(fixture)->attach);
}

TEST(short_tasks_move_sampling_to_whole_cpus)
{
    struct live_fixture *fixture = *state;
    fixture->options.target = (struct sampling_target){.command = getpid(), .command_name = "make"};
    live_fixture_open(fixture, nullptr);
    report_exits(fixture, 3);
    assert_int_not_equal(live_fixture_find_event(fixture, CYCLES, 0)->perf_target.task,
                         KERNEL_ALL_TASKS);
    report_exits(fixture, 50);
    assert_int_equal(live_fixture_find_event(fixture, CYCLES, 0)->perf_target.task,
                     KERNEL_ALL_TASKS);
    assert_false(live_fixture_find_event(fixture, CYCLES, 0)->attr.disabled);
    assert_true(fixture->live->source.collector_options.filter.descendants);

    fixture->fake->allowed = ACCESS_KERNEL_MODE;
    live_fixture_open(fixture, nullptr);
    report_exits(fixture, 50);
    assert_true(live_fixture_has_notice(fixture, "short-lived"));
}

TEST(a_watch_can_be_opened_and_closed_during_a_run)
{
    struct live_fixture *fixture = *state;
    const struct event_info *infos = live_fixture_open(fixture, nullptr);
    watch_waits(fixture, getpid(), clock_now());
    assert_int_equal(fixture->live->source.run.event_count, 2);
    assert_string_equal(infos[1].name, "off-cpu");
    assert_int_equal(live_fixture_find_event(fixture, SWITCHES, 0)->attr.sample_period, 1);
    struct live_events *events = get_events(fixture);
    arrlast(events->rings.rings).record_count = 100000;
    assert_true(off_cpu_controller_thin_stacks(&events->off_cpu,
                                               events->off_cpu.thinning.window_start + SECOND));
    live_events_describe(events, &fixture->live->source.run);
    assert_in_range(live_fixture_find_event(fixture, SWITCHES, 0)->attr.sample_period, 23, 29);
    assert_int_equal(infos[1].thinned_by, 23);

    watch_waits(fixture, INT32_MAX, clock_now());
    assert_true(live_fixture_has_notice(fixture, "has exited"));
    assert_int_equal(fixture->live->source.run.event_count, 2);
    assert_true(value_type_equals(infos[1].type, VALUE_TYPE_WAIT_TIME));
}

TEST(a_watch_records_when_it_moved_to_another_process)
{
    struct live_fixture *fixture = *state;
    const struct event_info *info = &live_fixture_open(fixture, nullptr)[1];
    watch_waits(fixture, getpid(), 100);
    watch_waits(fixture, 0, 200);
    watch_waits(fixture, getpid(), 300);
    assert_int_equal(info->only_pid, getpid());
    assert_int_equal(info->moved_at, 0);
    watch_waits(fixture, KERNEL_ALL_TASKS, 400);
    assert_int_equal(info->only_pid, 0);
    assert_int_equal(info->moved_at, 400);
}

TEST(a_named_off_cpu_event_disables_watches)
{
    struct live_fixture *fixture = *state;
    live_fixture_open(fixture, "off-cpu");
    assert_false(off_cpu_controller_watch(&get_events(fixture)->off_cpu, getpid(), 100));
    assert_false(off_cpu_controller_is_watching(&get_events(fixture)->off_cpu));
}

TEST(waits_of_a_running_command_need_no_exec)
{
    struct live_fixture *fixture = *state;
    fixture->options.target = (struct sampling_target){.command = getpid(), .command_name = "make"};
    live_fixture_open(fixture, nullptr);
    target_mark_started(&get_events(fixture)->target);
    watch_waits(fixture, -1, clock_now());
    assert_false(live_fixture_find_event(fixture, SWITCHES, 0)->attr.disabled);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_sustained_overload_lowers_the_rate),
        LIVE_TEST(the_period_of_a_software_event_tracks_its_rate),
        LIVE_TEST(a_backlog_from_the_previous_period_does_not_raise_it_again),
        LIVE_TEST(thinning_is_not_in_phase_with_a_loop_of_the_same_length),
        LIVE_TEST(only_the_default_rate_is_lowered),
        LIVE_TEST(a_reparented_descendant_stays_attached_at_a_lower_rate),
        LIVE_TEST(cpus_are_attached_when_they_come_online),
        LIVE_TEST(short_tasks_move_sampling_to_whole_cpus),
        LIVE_TEST(a_watch_can_be_opened_and_closed_during_a_run),
        LIVE_TEST(a_watch_records_when_it_moved_to_another_process),
        LIVE_TEST(a_named_off_cpu_event_disables_watches),
        LIVE_TEST(waits_of_a_running_command_need_no_exec),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
