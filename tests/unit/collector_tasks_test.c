#include "base/alloc.h"
#include "sampler/collector/tasks/table.h"
#include "tests/support/record_feed.h"
#include "tests/support/unit.h"

static struct record_feed *create_feed(struct collector_options options)
{
    struct record_feed *feed = feed_create(options);
    feed_add_stream(feed, (struct stream){0});
    if (!options.process_info) {
        feed_comm(feed, "sh", true);
        feed_mmap(feed, 0x1000, 0x1000, "/bin/sh");
    }
    return feed;
}

TEST(a_child_has_its_parents_name_and_maps_until_it_execs)
{
    struct record_feed *feed = create_feed((struct collector_options){0});
    feed_fork(feed, 11, 11);
    feed_mmap(feed, 0x5000, 0x1000, "/lib/late.so");
    feed_set_task(feed, 11, 11);
    feed_sample(feed, 0x1010);
    feed_sample(feed, 0x5010);
    feed_comm(feed, "cc", true);
    feed_mmap(feed, 0x3000, 0x1000, "/bin/cc");
    feed_sample(feed, 0x1010);
    feed_sample(feed, 0x3020);
    feed_set_task(feed, 10, 10);
    feed_sample(feed, 0x1010);

    assert_count(feed, "* sh/11/11;sh+10", 1);
    assert_count(feed, "* sh/11/11;5010", 1);
    assert_count(feed, "* cc/11/11;1010", 1);
    assert_count(feed, "* cc/11/11;cc+20", 1);
    assert_count(feed, "* sh/10/10;sh+10", 1);
    feed_destroy(feed);
}

TEST(threads_share_maps_and_outlive_the_main_thread)
{
    struct record_feed *feed = create_feed((struct collector_options){0});
    feed_fork(feed, 10, 12);
    feed_exit(feed);
    feed_set_task(feed, 10, 12);
    feed_comm(feed, "worker", false);
    feed->time += 5 * SECOND;
    assert_count(feed, "*", 0);
    feed_sample(feed, 0x1010);
    assert_string_equal(
        TASK_LABEL(feed_sum_matching(feed, "* worker/10/12;sh+10"), LABEL_PROCESS).text, "sh");
    feed_destroy(feed);
}

TEST(task_remains_valid_after_its_exit_record)
{
    struct record_feed *feed = create_feed((struct collector_options){0});
    feed_exit(feed);
    feed_sample(feed, 0x1010);
    assert_count(feed, "* sh/10/10;sh+10", 1);

    feed_comm(feed, "sudo", true);
    feed_mmap(feed, 0x1000, 0x1000, "/bin/sudo");
    feed->time += 5 * SECOND;
    assert_count(feed, "* sudo*", 0);
    feed_sample(feed, 0x1010);
    assert_count(feed, "* sudo/10/10;sudo+10", 1);
    feed_destroy(feed);
}

TEST(reused_pid_gets_new_state)
{
    struct record_feed *feed = create_feed((struct collector_options){0});
    feed_set_task(feed, 20, 20);
    feed_comm(feed, "init", false);
    feed_fork(feed, 10, 10);
    feed_set_task(feed, 10, 10);
    feed_sample(feed, 0x1010);
    assert_count(feed, "* init/10/10;1010", 1);
    feed_destroy(feed);
}

TEST(a_recorded_task_is_never_looked_up_in_proc)
{
    struct record_feed *feed = create_feed((struct collector_options){.keep_idle = true});
    feed_set_task(feed, getpid(), getpid());
    feed_sample(feed, (run_address)create_feed);
    feed_set_task(feed, 0, 0);
    feed_sample(feed, FEED_KERNEL);

    struct feed_totals sum = feed_sum_matching(feed, "* :*");
    assert_int_equal(sum.count, 1);
    assert_null(TASK_LABEL(sum, LABEL_USER).text);
    assert_count(feed, "*+*", 0);
    assert_count(feed, "* I swapper/0/0;*", 1);
    feed_destroy(feed);
}

TEST(idle_samples_are_dropped)
{
    struct record_feed *feed = create_feed((struct collector_options){0});
    feed_set_task(feed, 0, 0);
    feed_sample(feed, FEED_KERNEL);
    assert_count(feed, "*", 0);
    feed_destroy(feed);
}

TEST(a_live_task_is_read_from_proc_and_again_after_a_loss)
{
    if (getenv("EMULATOR"))
        skip(); // /proc describes the emulator.
    struct record_feed *feed =
        create_feed((struct collector_options){.process_info = &process_info_procfs});
    run_address here = (run_address)create_feed;
    feed_set_task(feed, getpid(), getpid());
    feed_sample(feed, here);
    struct feed_totals sum = feed_sum_matching(feed, "* collector_tasks/*;collector_tasks_test+*");
    assert_int_equal(sum.count, 1);
    assert_non_null(TASK_LABEL(sum, LABEL_USER).text);

    feed_comm(feed, "stale", false);
    feed_mmap(feed, here, 1, "/no/such/stale.so");
    feed_sample(feed, here);
    assert_count(feed, "* stale/*;stale.so+0", 1);
    feed_sideband(feed, PERF_RECORD_LOST, 0, WORDS(1, 7), nullptr);
    feed_sample(feed, here);
    sum = feed_sum_matching(feed, "* collector_tasks/*;collector_tasks_test+*");
    assert_int_equal(sum.count, 2);
    assert_int_equal(sum.counts.lost, 7);
    feed_destroy(feed);
}

TEST(exited_thread_has_the_user_of_its_process)
{
    if (getenv("EMULATOR"))
        skip(); // /proc describes the emulator.
    struct task_filter filter = {.by_user = true, .user = geteuid()};
    struct record_feed *feed = create_feed(
        (struct collector_options){.process_info = &process_info_procfs, .filter = filter});
    feed_set_task(feed, getpid(), INT32_MAX);
    feed_sample(feed, (run_address)create_feed);
    assert_count(feed, "*;collector_tasks_test+*", 1);
    feed_destroy(feed);
}

static uint64_t count_matching(struct task_filter filter)
{
    static const pid_t tasks[][2] = {{10, 10}, {10, 11}, {12, 12}, {13, 13}, {20, 20}};
    struct record_feed *feed = create_feed((struct collector_options){.filter = filter});
    feed_fork(feed, 10, 11);
    feed_fork(feed, 12, 12);
    feed_set_task(feed, 12, 12);
    feed_fork(feed, 13, 13);
    for (size_t i = 0; i < countof(tasks); i++) {
        feed_set_task(feed, tasks[i][0], tasks[i][1]);
        feed_sample(feed, 0x1010);
    }
    uint64_t count = feed_sum_matching(feed, "*").count;
    feed_destroy(feed);
    return count;
}

TEST(filter_matches_processes_descendants_and_threads)
{
    pid_t *pids = nullptr, *tids = nullptr;
    arrput(pids, 10);
    arrput(tids, 20);
    assert_int_equal(count_matching((struct task_filter){0}), 5);
    assert_int_equal(count_matching((struct task_filter){.pids = pids}), 2);
    assert_int_equal(count_matching((struct task_filter){.pids = pids, .descendants = true}), 4);
    assert_int_equal(count_matching((struct task_filter){.tids = tids}), 1);
    assert_int_equal(count_matching((struct task_filter){.pids = pids, .tids = tids}), 3);
    arrfree(pids);
    arrfree(tids);
}

static uint64_t count_self(struct task_filter filter)
{
    struct record_feed *feed = create_feed(
        (struct collector_options){.process_info = &process_info_procfs, .filter = filter});
    feed_set_task(feed, getpid(), getpid());
    feed_sample(feed, (run_address)create_feed);
    uint64_t count = feed_sum_matching(feed, "*").count;
    feed_destroy(feed);
    return count;
}

TEST(filter_reads_ancestors_user_and_cgroup_from_proc)
{
    pid_t *parent = nullptr;
    arrput(parent, getppid());
    assert_int_equal(count_self((struct task_filter){.pids = parent, .descendants = true}), 1);
    assert_int_equal(count_self((struct task_filter){.pids = parent}), 0);
    assert_int_equal(count_self((struct task_filter){.by_user = true, .user = geteuid()}), 1);
    assert_int_equal(count_self((struct task_filter){.by_user = true, .user = geteuid() + 1}), 0);
    assert_int_equal(count_self((struct task_filter){.cgroup = "/no/such/cgroup"}), 0);
    arrfree(parent);
}

TEST(a_thread_with_two_events_on_a_cpu_counts_once)
{
    struct record_feed *feed = feed_create((struct collector_options){0});
    stream_index stream = feed_add_stream(feed, (struct stream){.per_task = true});
    for (feed->cpu = 0; feed->cpu < 2; feed->cpu++) {
        for (int i = 0; i < 6; i++) {
            feed->id = 100 + 10 * feed->cpu + i % 2;
            collector_add_id(feed->collector, stream, feed->id);
            feed_sample(feed, 0x1010);
        }
    }
    assert_count(feed, "*", 6);
    feed_destroy(feed);
}

TEST(parallelism_is_the_number_of_threads_on_a_cpu)
{
    struct record_feed *feed = create_feed((struct collector_options){.parallelism = true});
    feed_sample(feed, 0x1001);
    feed_set_task(feed, 10, 11);
    feed_sideband(feed, PERF_RECORD_SWITCH, 0, nullptr, 0, nullptr);
    feed_sideband(feed, PERF_RECORD_SWITCH, 0, nullptr, 0, nullptr);
    feed_set_task(feed, 10, 12);
    feed_sample(feed, 0x1003);
    feed_exit(feed);
    feed_set_task(feed, 10, 10);
    feed_sample(feed, 0x1002);
    feed_sideband(feed, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, nullptr, 0, nullptr);
    feed_set_task(feed, 10, 11);
    feed_sample(feed, 0x1011);

    assert_int_equal(SAMPLE_LABEL(feed_sum_matching(feed, "*+1"), LABEL_PARALLELISM).number, 1);
    assert_int_equal(SAMPLE_LABEL(feed_sum_matching(feed, "*+2"), LABEL_PARALLELISM).number, 2);
    assert_int_equal(SAMPLE_LABEL(feed_sum_matching(feed, "*+3"), LABEL_PARALLELISM).number, 3);
    assert_int_equal(SAMPLE_LABEL(feed_sum_matching(feed, "*+11"), LABEL_PARALLELISM).number, 1);
    feed_destroy(feed);
}

TEST(exited_tasks_are_freed_under_a_high_fork_rate)
{
    struct maps_context context = {.process_info = &process_info_recorded};
    struct task_table tasks = {&process_info_recorded, &context,
                               .labeler.process_info = &process_info_recorded};
    struct mapping_event program = {
        .start = 0x1000, .end = 0x2000, .path = "/bin/true", .is_executable = true};
    for (pid_t pid = 100; pid < 20000; pid++) {
        struct task_key key = {pid, pid};
        nanos time = pid * MILLISECOND;
        task_table_handle_fork(&tasks, (struct task_key){10, 10}, key, time);
        maps_add(task_table_get_thread(&tasks, key, time)->process->maps, &program);
        task_table_handle_exit(&tasks, key, time);
        task_table_get_thread(&tasks, (struct task_key){100, 100},
                              time); // It is sampled after its EXIT.
    }
    assert_in_range(HASH_COUNT(tasks.threads), 2, 1010);
    assert_int_equal(HASH_COUNT(tasks.processes), HASH_COUNT(tasks.threads));
    assert_in_range(context.region_count, 1, 1010);
    task_table_deinit(&tasks);
    assert_int_equal(context.region_count, 0);
}

TEST(recorded_modules_override_the_kernel_mapping)
{
    struct record_feed *feed = create_feed((struct collector_options){0});
    feed_mmap(feed, FEED_KERNEL, UINT64_MAX, "[kernel.kallsyms]_text");
    feed_mmap(feed, FEED_KERNEL + 0x1000, 0x1000, "/lib/modules/6.1/snd-hda.ko.gz");
    for (run_address offset = 0x800; offset < 0x3000; offset += 0x1000)
        feed_sample(feed, FEED_KERNEL + offset);
    assert_count(feed, "*;[kernel]+*", 2);
    assert_count(feed, "*;[snd_hda]+ffffffff81001800", 1);
    feed_destroy(feed);
}

static void feed_program(struct record_feed *feed, const char *name, uint32_t flags)
{
    feed_sideband(feed, PERF_RECORD_KSYMBOL, 0,
                  WORDS(FEED_KERNEL, HALVES(0x100, PERF_RECORD_KSYMBOL_TYPE_BPF | flags << 16)),
                  name);
}

TEST(bpf_programs_are_registered_and_unregistered)
{
    struct record_feed *feed = create_feed((struct collector_options){0});
    feed_mmap(feed, FEED_KERNEL, 0x1000, "[kernel.kallsyms]_text");
    feed_program(feed, "bpf_prog_1_first", 0);
    feed_sample(feed, FEED_KERNEL + 1);
    feed_program(feed, "bpf_prog_1_first", PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER);
    feed_sample(feed, FEED_KERNEL + 2);
    feed_program(feed, "bpf_prog_2_second", 0);
    feed_sample(feed, FEED_KERNEL + 3);
    assert_count(feed, "*;bpf_prog_1_first+1", 1);
    assert_count(feed, "*;[kernel]+ffffffff81000002", 1);
    assert_count(feed, "*;bpf_prog_2_second+3", 1);
    feed_destroy(feed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_has_its_parents_name_and_maps_until_it_execs),
        cmocka_unit_test(threads_share_maps_and_outlive_the_main_thread),
        cmocka_unit_test(task_remains_valid_after_its_exit_record),
        cmocka_unit_test(reused_pid_gets_new_state),
        cmocka_unit_test(a_recorded_task_is_never_looked_up_in_proc),
        cmocka_unit_test(idle_samples_are_dropped),
        cmocka_unit_test(a_live_task_is_read_from_proc_and_again_after_a_loss),
        cmocka_unit_test(exited_thread_has_the_user_of_its_process),
        cmocka_unit_test(filter_matches_processes_descendants_and_threads),
        cmocka_unit_test(filter_reads_ancestors_user_and_cgroup_from_proc),
        cmocka_unit_test(a_thread_with_two_events_on_a_cpu_counts_once),
        cmocka_unit_test(parallelism_is_the_number_of_threads_on_a_cpu),
        cmocka_unit_test(exited_tasks_are_freed_under_a_high_fork_rate),
        cmocka_unit_test(recorded_modules_override_the_kernel_mapping),
        cmocka_unit_test(bpf_programs_are_registered_and_unregistered),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
