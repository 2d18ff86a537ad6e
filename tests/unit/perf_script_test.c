#include "base/alloc.h"
#include "tests/support/import_assertions.h"
#include "tests/support/unit.h"

#define CHAIN                                                                                      \
    "\tffffffff81000e46 sys_read+0x16 ([kernel.kallsyms])\n"                                       \
    "\t            1198 hot+0x18 (/usr/bin/app)\n\n"
#define LEAF "      55bf78daf198 hot+0x18 (/usr/bin/app)\n"
#define HEADER "app   453  2027.750407:       1000 cpu-clock:ppp: \n"

TEST(each_field_of_the_header_is_optional)
{
    static const struct {
        const char *header, *command;
        int period;
    } layouts[] = {
        {"worker 1   455  2027.750407:       1000 cpu-clock:ppp:", "worker 1", 1000},
        {"worker 1   453/455   [001] U      2027.750407570:       1000 cycles:P:", "worker 1",
         1000},
        {"        postgres:   455 [001]  2027.750407: cpu-clock:", "postgres:", 1},
        {"              dd   455  2027.750407:       1000", "dd", 1000},
        {"app 455 2027.750407: 1000 cpu-clock:", "app", 1000},
        {"app       1000 cpu-clock:", "app", 1000},
        {"app 1234567 cpu-clock:", "app", 1},
        {"             :-1    -1 [000]     1.000000:          7 faults:", ":-1", 7},
        {"              dd", "dd", 1},
    };
    for (size_t i = 0; i < countof(layouts); i++) {
        AUTO_FREE char *chain = alloc_printf("%s \n" CHAIN, layouts[i].header);
        AUTO_FREE char *expected_chain =
            alloc_printf("%s;hot;sys_read_[k] %d\n", layouts[i].command, layouts[i].period);
        assert_reads_as(chain, expected_chain);
        AUTO_FREE char *leaf = alloc_printf("%s" LEAF, layouts[i].header);
        AUTO_FREE char *expected_leaf =
            alloc_printf("%s;hot %d\n", layouts[i].command, layouts[i].period);
        assert_reads_as(leaf, expected_leaf);
    }
    assert_reads_as("\n" CHAIN "\n" CHAIN, "hot;sys_read_[k] 2\n");
    assert_reads_as("worker 1 \n" CHAIN "app \n" CHAIN,
                    "app;hot;sys_read_[k] 1\nworker 1;hot;sys_read_[k] 1\n");
    assert_reads_as(HEADER "\n", "app;[no stack] 1000\n");
}

TEST(frames_have_their_names_objects_and_lines)
{
    const char *text = HEADER "\t            1198 mix+0x18 (inlined)\n"
                              "  mix.h:5\n"
                              "\t            1198 run(void (*)(int))+0x18 (/opt/my app (deleted))\n"
                              "  ??:0\n"
                              "\t    7f0000001000 JS:*f (a) /a.js:1+0x4 (/tmp/perf-7.map)\n"
                              "\t            2000 [unknown] (/lib/libz.so.1+0x2000)\n"
                              "\t               0 [unknown] ([unknown])\n";
    assert_reads_as(text,
                    "app;[unknown];[libz.so.1];JS:*f (a) /a.js:1;run(void (*)(int));mix 1000\n");
    AUTO_IMPORTED struct imported imported = import_text(text);
    assert_near(imported_get_self(&imported, KEY_DSO, "my app (deleted)"), 100, 0);
    assert_near(imported_get_self(&imported, KEY_DSO, "[jit]"), 0, 0);
    assert_near(imported_get_self(&imported, KEY_SRCLINE, "mix.h:5"), 100, 0);
}

TEST(a_data_address_is_not_a_frame)
{
    assert_reads_as("app 1 1.0: 1 faults:     7ffe00001000 [unknown] ([stack])" LEAF,
                    "app;hot 1\n");
    assert_reads_as("app 1 1.0: 1 faults:     7ffe00001000\n" CHAIN, "app;hot;sys_read_[k] 1\n");
}

TEST(events_times_and_losses_are_read)
{
    AUTO_IMPORTED struct imported imported =
        import_text("# hostname : db-3\n#\n"
                    "app 7/7 [000] 10.000000: PERF_RECORD_COMM exec: app:7/7\n"
                    "app 7/7 [000] 10.000000: sched:sched_switch: prev_comm=a b: prev_pid=7\n" CHAIN
                    "app 7/7 [000] 10.000000: 500000000 cpu-clock: \n" CHAIN
                    "app 7/7 [000] 11.000000: PERF_RECORD_LOST lost 12\n"
                    "app 7/7 [000] 12.000000: 5 cpu_core/cycles/P: \n" CHAIN
                    "app 7/7 [001] 12.000000: 5 cpu_atom/cycles/P: \n" CHAIN
                    "job 7/8 [001] 14.000000: 1500000000 cpu-clock: \n" CHAIN
                    "job 7/8 [001] 18446744069.414584: 9 offcpu-time: \n" CHAIN);
    const struct profile_summary *summary = &imported.profile->summary;
    const struct event_info *events = summary->run->events;
    assert_string_equal(summary->run->host, "db-3");
    assert_int_equal(summary->run->event_count, 4);
    assert_string_equal(events[0].name, "cpu-clock");
    assert_true(events[1].has_trace);
    assert_string_equal(events[2].name, "cycles:P");
    assert_true(value_type_equals(events[3].type, VALUE_TYPE_WAIT_TIME));
    assert_near(summary->seconds, 4, 1e-6);
    assert_near(summary->sums->period * summary->sums->cpu_percent_per_period, 50, 1e-3);
    assert_int_equal(summary->counts.lost, 12);
    assert_near(imported_get_self(&imported, KEY_PID, "7:app"), 100, 0);
    assert_near(imported_get_self(&imported, KEY_CPU, "1"), 75, 0);
}

TEST(an_edited_file_gives_the_same_result)
{
    const char *expected = "app;hot;sys_read_[k] 1000\n";
    assert_reads_as("\xef\xbb\xbfProfile of the night\r\n\r\n" HEADER CHAIN, expected);
    assert_reads_as(HEADER "\n        ffffffff81000e46 sys_read ([kernel.kallsyms])\r\n\r\n"
                           "                    1198 hot (/usr/bin/app)",
                    expected);
}

TEST(samples_span_blocks_and_deep_stacks_are_marked)
{
    AUTO_ARRAY char *text = nullptr;
    for (size_t i = 0; i < 40000; i++)
        memcpy(arraddnptr(text, strlen(HEADER CHAIN)), HEADER CHAIN, strlen(HEADER CHAIN));
    assert_bytes_read_as(text, arrlenu(text), "app;hot;sys_read_[k] 40000000\n");
    arrsetlen(text, strlen(HEADER));
    for (size_t i = 0; i < STACK_DEPTH_MAX; i++)
        memcpy(arraddnptr(text, strlen(CHAIN)), CHAIN, strlen(CHAIN));
    AUTO_IMPORTED struct imported imported = imported_from(text, arrlenu(text));
    assert_near(imported.profile->summary.sums->truncated.samples, 1, 0);
}

TEST(invalid_text_is_rejected_with_the_line)
{
    ASSERT_REJECTED(HEADER CHAIN "Segmentation fault\n", "line 5: expected a sample");
    ASSERT_REJECTED(HEADER CHAIN "app 1 10.0: 1 cpu-clock: \n", "joined");
    ASSERT_REJECTED("app 1 10.0: PERF_RECORD_EXIT(1:1):(1:1)\n", "no samples");
    AUTO_FREE char *text = alloc_string("");
    for (int i = 0; i <= EVENTS_MAX; i++)
        alloc_append(&text, "app 1 10.0: 1 event%d:\n", i);
    assert_bytes_rejected(text, strlen(text), "line 65: over the limit of 64 events");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_field_of_the_header_is_optional),
        cmocka_unit_test(frames_have_their_names_objects_and_lines),
        cmocka_unit_test(a_data_address_is_not_a_frame),
        cmocka_unit_test(events_times_and_losses_are_read),
        cmocka_unit_test(an_edited_file_gives_the_same_result),
        cmocka_unit_test(samples_span_blocks_and_deep_stacks_are_marked),
        cmocka_unit_test(invalid_text_is_rejected_with_the_line),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
