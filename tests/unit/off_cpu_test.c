#include "tests/support/record_feed.h"
#include "tests/support/unit.h"

#define OUT PERF_RECORD_MISC_SWITCH_OUT
#define PREEMPTED (OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT)

static pid_t *list_main_thread(pid_t pid)
{
    pid_t *tids = nullptr;
    arrput(tids, pid);
    return tids;
}

static bool read_runnable_status(pid_t, pid_t, struct procfs_status *status)
{
    *status = (struct procfs_status){.state = 'R'};
    return true;
}

static struct record_feed *create_feed(void)
{
    static struct process_info_provider provider;
    provider = process_info_recorded;
    provider.list_threads = list_main_thread;
    provider.read_status = read_runnable_status;
    struct record_feed *feed = feed_create((struct collector_options){.process_info = &provider});
    feed_add_stream(feed, (struct stream){.role = STREAM_WAITS, .attr.context_switch = true});
    feed_comm(feed, "app", true);
    feed_mmap(feed, 0x1000, 0x1000, "/bin/app");
    return feed;
}

static void feed_switch(struct record_feed *feed, uint16_t misc)
{
    feed_sideband(feed, PERF_RECORD_SWITCH, misc, nullptr, 0, nullptr);
}

// With an `ip` of 0 the wait is not sampled.
static void feed_wait(struct record_feed *feed, run_address ip, uint16_t misc, nanos length)
{
    if (ip)
        feed_sample(feed, ip);
    feed_switch(feed, misc);
    feed->time += length;
    feed_switch(feed, 0);
    feed->time += MICROSECOND;
}

static void end_waits(struct record_feed *feed)
{
    collector_end_waits(feed->collector, 0, feed->time);
}

TEST(sleep_and_preemption_are_distinguished)
{
    struct record_feed *feed = create_feed();
    for (int i = 0; i < 5; i++) {
        feed_wait(feed, 0x1001, OUT, 30 * MILLISECOND);
        feed_wait(feed, 0x1001, PREEMPTED, 10 * MILLISECOND);
    }
    assert_int_equal(feed_sum_matching(feed, "0 S *;app+1").period, 150 * MILLISECOND);
    assert_int_equal(feed_sum_matching(feed, "0 P *;app+1").period, 50 * MILLISECOND);
    assert_count(feed, "*", 10);
    feed_destroy(feed);
}

TEST(ongoing_wait_is_emitted_and_counted_once)
{
    struct record_feed *feed = create_feed();
    nanos since = feed->time;
    feed_sample(feed, 0x1001);
    feed_switch(feed, OUT);
    for (int i = 0; i < 3; i++) {
        feed->time += SECOND / 2;
        feed_switch(feed, OUT); // From a second event on the same thread.
        struct feed_totals sum = feed_sum_matching(feed, "*;app+1");
        assert_int_equal(sum.period, feed->time - since);
        assert_int_equal(sum.count, 1);
    }
    end_waits(feed);
    nanos length = feed->time - since;
    feed->time += SECOND;
    assert_int_equal(feed_sum_matching(feed, "*").period, length);
    feed_destroy(feed);
}

TEST(records_of_an_ended_stream_start_no_wait)
{
    struct record_feed *feed = create_feed();
    feed_wait(feed, 0x1001, OUT, MILLISECOND);
    end_waits(feed);
    feed_sample(feed, 0x1001);
    feed_switch(feed, OUT);
    feed->time += SECOND;
    assert_int_equal(feed_sum_matching(feed, "*").period, MILLISECOND);
    feed_destroy(feed);
}

TEST(a_thread_that_has_exited_does_not_wait)
{
    struct record_feed *feed = create_feed();
    feed_wait(feed, 0, OUT, MILLISECOND);
    feed_exit(feed);
    feed_sample(feed, 0x1001);
    feed_switch(feed, OUT);
    feed_set_task(feed, 11, 11); // Nothing was known of this one.
    feed_exit(feed);
    feed_switch(feed, OUT);
    feed->time += 5 * SECOND;
    assert_count(feed, "*+1", 0);
    assert_int_equal(feed_sum_matching(feed, "*").period, MILLISECOND);
    feed_destroy(feed);
}

TEST(time_without_a_stack_gets_a_placeholder)
{
    struct record_feed *feed = create_feed();
    feed_wait(feed, 0, OUT, MILLISECOND);
    feed_wait(feed, 0x1001, OUT, SECOND);
    end_waits(feed);
    assert_int_equal(feed_sum_matching(feed, "*;[truncated];[no stack]+0").period, MILLISECOND);
    feed_destroy(feed);
}

TEST(only_pid_drops_other_processes)
{
    struct record_feed *feed = feed_create((struct collector_options){0});
    feed_add_stream(feed, (struct stream){.role = STREAM_WAITS, .only_pid = 10});
    feed_wait(feed, 0x1001, OUT, MILLISECOND);
    feed_set_task(feed, 11, 11);
    feed_wait(feed, 0x1001, OUT, MILLISECOND);
    end_waits(feed);
    assert_int_equal(feed_sum_matching(feed, "*").period, MILLISECOND);
    feed_destroy(feed);
}

TEST(clock_samples_and_waits_add_up_to_the_wall_clock)
{
    struct record_feed *feed = create_feed();
    nanos since = feed->time;
    feed_add_stream(feed, (struct stream){.per_task = true, .attr.sample_period = MILLISECOND});
    for (int i = 1; i <= 100; i++) {
        feed->id = 1;
        feed_wait(feed, 0x1001, OUT, 3 * MICROSECOND);
        feed->id = 2;
        if (i % 10 == 0)
            feed_sample(feed, 0x1002);
    }
    nanos length = feed->time - since;
    assert_int_equal(feed_sum_matching(feed, "0 R *+2").period, length / 4);
    assert_int_equal(feed_sum_matching(feed, "*").period, length);
    feed_destroy(feed);
}

// Two call sites wait alternately, and one wait in 17 is sampled.
static void assert_subsampling_is_unbiased(nanos first, nanos second)
{
    struct record_feed *feed = create_feed();
    struct random random = {7};
    nanos sums[2] = {0};
    for (int i = 0; i < 200000; i++) {
        nanos length = (i % 2 ? second : first) + random_below(&random, 500);
        feed_wait(feed, i % 17 ? 0 : 0x1001 + i % 2, OUT, length);
        sums[i % 2] += length;
    }
    end_waits(feed);
    double total = (double)(sums[0] + sums[1]);
    struct feed_totals all = feed_sum_matching(feed, "*");
    assert_int_equal(all.period, sums[0] + sums[1]);
    assert_int_equal(all.count, 200000);
    assert_near(100 * (double)feed_sum_matching(feed, "*+1").period / total,
                100 * (double)sums[0] / total, 2.5);
    feed_destroy(feed);
}

TEST(subsampling_keeps_the_total_exact_and_the_shares_unbiased)
{
    assert_subsampling_is_unbiased(30 * MICROSECOND, 10 * MICROSECOND);
    assert_subsampling_is_unbiased(32 * MICROSECOND, 17 * MICROSECOND); // Within one bucket.
}

TEST(a_thread_that_is_queued_at_the_start_waits_from_then)
{
    for (int is_queued = 0; is_queued <= 1; is_queued++) {
        struct record_feed *feed = create_feed();
        collector_adopt_waits(feed->collector, 0, feed->pid, feed->time); // Runnable in both cases.
        feed->time += 40 * MILLISECOND;
        if (is_queued)
            feed_switch(feed, 0);
        feed_wait(feed, 0, PREEMPTED, 2 * MILLISECOND);
        end_waits(feed);
        assert_int_equal(feed_sum_matching(feed, "0 P *").period,
                         (is_queued ? 42 : 2) * MILLISECOND);
        feed_destroy(feed);
    }
}

TEST(the_cost_of_a_sample_does_not_separate_its_wait_from_the_unsampled_ones)
{
    struct record_feed *feed = create_feed();
    for (int i = 0; i < 8000; i++) {
        bool is_sampled = i % 20 == 19;
        if (is_sampled) {
            feed_sample(feed, i % 40 == 19 ? 0x1001 : 0x1002);
            feed->time += 10 * MICROSECOND; // The rest of the wait is below 2^16 ns.
        }
        feed_wait(feed, 0, OUT, (is_sampled ? 60 : 70) * MICROSECOND);
    }
    end_waits(feed);
    assert_in_range(feed_sum_matching(feed, "*;app+1").count, 3600, 4400);
    feed_destroy(feed);
}

TEST(a_stream_of_cpu_time_makes_no_rows)
{
    struct record_feed *feed = feed_create((struct collector_options){0});
    feed_add_stream(feed,
                    (struct stream){.role = STREAM_CPU_TIME, .attr.sample_period = MILLISECOND});
    feed_sample(feed, 0x1001);
    feed_sample(feed, 0x1002);
    struct feed_totals sum = feed_sum_matching(feed, "*");
    assert_int_equal(sum.count, 0);
    feed_destroy(feed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sleep_and_preemption_are_distinguished),
        cmocka_unit_test(ongoing_wait_is_emitted_and_counted_once),
        cmocka_unit_test(records_of_an_ended_stream_start_no_wait),
        cmocka_unit_test(a_thread_that_has_exited_does_not_wait),
        cmocka_unit_test(time_without_a_stack_gets_a_placeholder),
        cmocka_unit_test(only_pid_drops_other_processes),
        cmocka_unit_test(clock_samples_and_waits_add_up_to_the_wall_clock),
        cmocka_unit_test(subsampling_keeps_the_total_exact_and_the_shares_unbiased),
        cmocka_unit_test(a_thread_that_is_queued_at_the_start_waits_from_then),
        cmocka_unit_test(the_cost_of_a_sample_does_not_separate_its_wait_from_the_unsampled_ones),
        cmocka_unit_test(a_stream_of_cpu_time_makes_no_rows),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
