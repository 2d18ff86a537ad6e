// How measured time reaches the samples of each CPU and slice, on a fake kernel.
#include "agg/snapshot.h"
#include "base/alloc.h"
#include "tests/support/live_fixture.h"

#include <inttypes.h>

static constexpr uint64_t PERIOD = 6'000'000; // Of each cycles sample.

static void start_run(struct live_fixture *fixture, const char *events)
{
    fixture->options.call_graph = SAMPLING_CALL_GRAPH_NONE;
    live_fixture_open(fixture, events);
    live_source_begin(fixture->live);
}

static void set_release(struct live_fixture *fixture, const char *release)
{
    fake_kernel_write(fixture->fake, "/proc/sys/kernel/osrelease", release);
    fake_kernel_write(fixture->fake, "/proc/sys/kernel/timer_migration", "1");
}

// Cumulative times. The other columns are sampled at the tick, and have no effect.
static void set_idle_times(struct live_fixture *fixture, nanos cpu0, nanos cpu1)
{
    nanos tick = SECOND / sysconf(_SC_CLK_TCK);
    AUTO_FREE char *text = alloc_printf(
        "cpu0 7 0 0 %" PRId64 " 0 0 0\ncpu1 7 0 0 0 %" PRId64 " 0 0", cpu0 / tick, cpu1 / tick);
    fake_kernel_write(fixture->fake, "/proc/stat", text);
}

// Advances every event on `cpu`. Hardware events run for `counter_time` of `time`.
static void advance_events(struct live_fixture *fixture, int cpu, nanos time, nanos counter_time)
{
    for (size_t i = 0; i < arrlenu(fixture->fake->events); i++) {
        struct fake_event *event = &fixture->fake->events[i];
        bool is_other_thread = event->perf_target.task > 0 && event->perf_target.task != getpid();
        if (event->perf_target.cpu != cpu || is_other_thread)
            continue;
        event->enabled += time;
        event->running += event->attr.type == PERF_TYPE_HARDWARE ? counter_time : time;
    }
}

static void add_samples(struct live_fixture *fixture, const struct fake_event *event, int count,
                        uint64_t period)
{
    uint64_t pid = getpid();
    struct {
        struct perf_event_header header;
        uint64_t id, ip, task, time, cpu, period, cgroup;
    } sample = {{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, sizeof sample},
                event - fixture->fake->events + 1,
                0x1000,
                pid << 32 | pid,
                fixture->live->source.slice_start,
                event->perf_target.cpu,
                period,
                0};
    for (int i = 0; i < count; i++)
        collector_handle_record(fixture->live->source.collector, &sample.header);
}

static void add_cycles(struct live_fixture *fixture, int cpu, int count)
{
    add_samples(fixture, live_fixture_find_event(fixture, CYCLES, cpu), count, PERIOD);
}

static void close_slice(struct live_fixture *fixture)
{
    source_close_slice(&fixture->live->source, fixture->live->source.slice_start + SECOND);
}

// The sum of the last slice's items on `cpu`.
static struct slice_item sum_items(const struct live_fixture *fixture, int cpu)
{
    struct snapshot *snapshot = histogram_take_snapshot(fixture->synthetic_run->sink.histogram);
    const struct slice *slice = arrlast(snapshot->slices);
    struct slice_item sum = {};
    for (const struct slice_item *item = slice->items; item < slice->items + slice->item_count;
         item++) {
        if (snapshot_get_label(snapshot, &snapshot->cells[item->cell], LABEL_CPU).number != cpu)
            continue;
        sum.period += item->period;
        sum.cpu_time += item->cpu_time;
    }
    snapshot_unref(snapshot);
    return sum;
}

#define assert_milliseconds(time, expected) assert_float_equal((double)(time) / 1e6, expected, 0.01)

TEST(each_cpu_has_its_own_busy_time_from_the_idle_time)
{
    struct live_fixture *fixture = *state;
    set_release(fixture, "6.12.43+deb13-amd64");
    set_idle_times(fixture, 50 * SECOND, 0);
    start_run(fixture, nullptr);
    assert_null(fake_kernel_find(fixture->fake, CLOCK, 0));
    add_cycles(fixture, 0, 300);
    add_cycles(fixture, 1, 100);
    advance_events(fixture, 0, SECOND, SECOND);
    advance_events(fixture, 1, SECOND, SECOND);
    set_idle_times(fixture, 50 * SECOND + 610 * MILLISECOND, 0);
    close_slice(fixture);
    assert_milliseconds(sum_items(fixture, 0).cpu_time, 390);
    assert_milliseconds(sum_items(fixture, 1).cpu_time, 1000);
    assert_int_equal(sum_items(fixture, 0).period, 300 * PERIOD);
}

TEST(a_clock_is_sampled_where_the_tick_samples_the_idle_time)
{
    struct live_fixture *fixture = *state;
    set_release(fixture, "7.10.0");
    start_run(fixture, nullptr);
    const struct fake_event *clock = live_fixture_find_event(fixture, CLOCK, 0);
    assert_fixed_period(clock, 2 * SECOND, 499);
    assert_int_equal(clock->attr.sample_stack_user, 0);
    add_cycles(fixture, 0, 200);
    add_samples(fixture, clock, 100, 0);
    advance_events(fixture, 0, SECOND, SECOND);
    close_slice(fixture);
    assert_milliseconds(sum_items(fixture, 0).cpu_time, 100.0 * clock->attr.sample_period / 1e6);
}

TEST(each_mode_has_its_own_sampled_clock)
{
    struct live_fixture *fixture = *state;
    set_release(fixture, "6.1.0");
    start_run(fixture, "cycles:u,cycles:k");
    unsigned user_count = 0, kernel_count = 0;
    for (const struct fake_event *event = fixture->fake->events;
         event <= &arrlast(fixture->fake->events); event++) {
        user_count += event_attr_is_clock(&event->attr) && event->attr.exclude_kernel;
        kernel_count += event_attr_is_clock(&event->attr) && event->attr.exclude_user;
    }
    assert_int_equal(user_count, 4);
    assert_int_equal(kernel_count, 4);
}

static void start_run_on_own_process(struct live_fixture *fixture, const char *events)
{
    fixture->options.target.pids = fixture->own_pid;
    start_run(fixture, events);
}

// Only the main thread runs.
static void add_own_cycles(struct live_fixture *fixture, int count, nanos time, nanos counter_time)
{
    add_cycles(fixture, 0, count);
    advance_events(fixture, 0, time, counter_time);
}

TEST(time_without_a_sample_is_carried_to_the_next_sample)
{
    struct live_fixture *fixture = *state;
    start_run_on_own_process(fixture, nullptr);
    assert_null(fake_kernel_find(fixture->fake, CLOCK, 0));
    for (int slice = 0; slice < 3; slice++) {
        add_own_cycles(fixture, slice == 2, MILLISECOND, MILLISECOND);
        close_slice(fixture);
    }
    assert_milliseconds(sum_items(fixture, 0).cpu_time, 3);
}

TEST(a_sample_without_time_borrows_from_the_next_slice)
{
    struct live_fixture *fixture = *state;
    start_run_on_own_process(fixture, nullptr);
    add_own_cycles(fixture, 1, 0, 0);
    close_slice(fixture);
    assert_milliseconds(sum_items(fixture, 0).cpu_time, 1);
    add_own_cycles(fixture, 1, 10 * MILLISECOND, 10 * MILLISECOND);
    close_slice(fixture);
    assert_milliseconds(sum_items(fixture, 0).cpu_time, 9);
}

TEST(time_is_kept_across_a_reopen)
{
    struct live_fixture *fixture = *state;
    set_release(fixture, "6.1.0");
    set_idle_times(fixture, 50 * SECOND, 0);
    start_run_on_own_process(fixture, nullptr);
    add_own_cycles(fixture, 50, 100 * MILLISECOND, 100 * MILLISECOND);
    assert_true(
        attach_controller_reopen(&fixture->live->events.attach, true, UINT32_MAX, &fixture->error));
    add_own_cycles(fixture, 100, 500 * MILLISECOND, 500 * MILLISECOND);
    set_idle_times(fixture, 50 * SECOND + 300 * MILLISECOND, 0);
    close_slice(fixture);
    assert_milliseconds(sum_items(fixture, 0).cpu_time, 300);
}

TEST(a_multiplexed_counter_is_scaled)
{
    struct live_fixture *fixture = *state;
    start_run_on_own_process(fixture, nullptr);
    add_own_cycles(fixture, 50, 400 * MILLISECOND, 100 * MILLISECOND);
    close_slice(fixture);
    assert_milliseconds(sum_items(fixture, 0).cpu_time, 400);
    assert_int_equal(sum_items(fixture, 0).period, 200 * PERIOD);
    assert_true(live_fixture_has_notice(fixture, "scaled to the whole time"));
}

TEST(a_starved_cycle_counter_is_replaced_by_a_clock)
{
    struct live_fixture *fixture = *state;
    start_run_on_own_process(fixture, nullptr);
    advance_events(fixture, 0, 400 * MILLISECOND, 0);
    close_slice(fixture);
    assert_fixed_period(live_fixture_find_event(fixture, CLOCK, 0), SECOND, 499);
    assert_true(live_fixture_has_notice(fixture, "a clock has replaced cycles"));

    start_run_on_own_process(fixture, "instructions");
    advance_events(fixture, 0, 400 * MILLISECOND, 0);
    close_slice(fixture);
    assert_true(live_fixture_has_notice(fixture, "instructions has no samples"));
}

TEST(a_throttled_clock_is_scaled_to_the_busy_time)
{
    struct live_fixture *fixture = *state;
    fake_kernel_write(fixture->fake, "/proc/sys/kernel/perf_event_max_sample_rate", "500");
    set_idle_times(fixture, 0, 0);
    start_run(fixture, "cpu-clock");
    for (int cpu = 0; cpu < 2; cpu++) {
        add_samples(fixture, live_fixture_find_event(fixture, CLOCK, cpu), 135, 2 * MILLISECOND);
        advance_events(fixture, cpu, SECOND, SECOND);
    }
    uint64_t id = live_fixture_find_event(fixture, CLOCK, 0) - fixture->fake->events + 1;
    uint64_t time = fixture->live->source.slice_start;
    struct {
        struct perf_event_header header;
        uint64_t body[3], task, time, cpu, id;
    } throttle = {{PERF_RECORD_THROTTLE, 0, sizeof throttle}, {time, id, id}, 0, time, 0, id};
    collector_handle_record(fixture->live->source.collector, &throttle.header);
    set_idle_times(fixture, SECOND / 2, SECOND / 2);
    close_slice(fixture);
    assert_milliseconds(sum_items(fixture, 0).period, 500);
    assert_milliseconds(sum_items(fixture, 1).period, 270); // It was not throttled.
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIVE_TEST(each_cpu_has_its_own_busy_time_from_the_idle_time),
        LIVE_TEST(a_clock_is_sampled_where_the_tick_samples_the_idle_time),
        LIVE_TEST(each_mode_has_its_own_sampled_clock),
        LIVE_TEST(time_without_a_sample_is_carried_to_the_next_sample),
        LIVE_TEST(a_sample_without_time_borrows_from_the_next_slice),
        LIVE_TEST(time_is_kept_across_a_reopen),
        LIVE_TEST(a_multiplexed_counter_is_scaled),
        LIVE_TEST(a_starved_cycle_counter_is_replaced_by_a_clock),
        LIVE_TEST(a_throttled_clock_is_scaled_to_the_busy_time),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
