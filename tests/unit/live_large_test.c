// Sampling on a machine of many CPUs.
#include "agg/snapshot.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "sampler/sampler.h"
#include "tests/support/live_fixture.h"

#include <errno.h>

TEST(a_large_machine_has_a_bounded_rate_and_rings)
{
    struct live_fixture *fixture = *state;
    if (access_raise_file_limit() < 2000)
        skip();
    fake_kernel_write(fixture->fake, "/sys/devices/system/cpu/online", "0-255");
    assert_int_equal(live_fixture_open(fixture, nullptr)->frequency, 49);
    assert_true(fixture->live->source.run.ring_bytes <= 192 * MIB);
    fixture->options.target.cpus = "7-8";
    assert_int_equal(live_fixture_open(fixture, nullptr)->frequency, 499);
    assert_int_equal(fixture->live->source.run.cpu_count, 2);
    assert_null(fake_kernel_find(fixture->fake, CYCLES, 9));
    assert_true(live_fixture_find_event(fixture, DUMMY, 9)->attr.mmap2);
}

static void sum_periods_by_cpu(const struct snapshot *snapshot, uint64_t *periods)
{
    for (size_t i = 0; i < arrlenu(snapshot->slices); i++) {
        for (size_t j = 0; j < snapshot->slices[i]->item_count; j++) {
            struct slice_item item = snapshot->slices[i]->items[j];
            periods[snapshot_get_label(snapshot, &snapshot->cells[item.cell], LABEL_CPU).number] +=
                item.period;
        }
    }
}

TEST(the_reader_drains_256_busy_rings)
{
    enum { CPUS = 256, ROUNDS = 200 };
    struct live_fixture *fixture = *state;
    if (access_raise_file_limit() < 2000)
        skip();
    fake_kernel_write(fixture->fake, "/sys/devices/system/cpu/online", "0-255");
    fixture->options.call_graph = SAMPLING_CALL_GRAPH_NONE;
    fixture->fake->counter_errno = ENOENT;
    struct sampler *sampler = sampler_start_with_kernel(
        &fixture->fake->kernel, &fixture->options, &fixture->synthetic_run->sink, &fixture->error);
    assert_non_null(sampler);
    const struct fake_event *clocks[CPUS];
    for (int cpu = 0; cpu < CPUS; cpu++)
        clocks[cpu] = live_fixture_find_event(fixture, CLOCK, cpu);
    for (int i = 0; i < CPUS * ROUNDS; i++)
        assert_true(fake_kernel_sample(fixture->fake, clocks[i % CPUS], clock_now(), 1000));
    live_fixture_find_event(fixture, CLOCK, 5)->lost = 42;
    sampler_stop(sampler);

    struct snapshot *snapshot = histogram_take_snapshot(fixture->synthetic_run->sink.histogram);
    assert_true(snapshot_get_run_info(snapshot)->has_ended);
    assert_int_equal(
        snapshot_get_slice_counts(snapshot, snapshot_get_slice_count(snapshot) - 1).lost, 42);
    uint64_t periods[CPUS] = {0};
    sum_periods_by_cpu(snapshot, periods);
    for (int cpu = 0; cpu < CPUS; cpu++)
        assert_int_equal(periods[cpu], ROUNDS * 1000);
    snapshot_unref(snapshot);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LIVE_TEST(a_large_machine_has_a_bounded_rate_and_rings),
        LIVE_TEST(the_reader_drains_256_busy_rings),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
