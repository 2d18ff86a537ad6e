// Folded stacks as other programs write them, and those of runtime frames.
#include "agg/formats/import/decimal.h"
#include "agg/merge.h"
#include "tests/support/import_assertions.h"
#include "tests/support/query_fixture.h"
#include "tests/support/unit.h"

static void assert_command(const char *text, const char *command)
{
    AUTO_IMPORTED struct imported imported = import_text(text);
    if (imported_get_self(&imported, KEY_COMM, command) <= 0)
        fail_msg("no command '%s' in: %s", command, text);
}

TEST(an_empty_stack_is_counted_on_any_line)
{
    const char *expected = "<module> (p.py:3);f (p.py:1) 7\n[no stack] 3\n";
    assert_reads_as(" 3\n<module> (p.py:3);f (p.py:1) 7\n", expected);
    assert_reads_as("<module> (p.py:3);f (p.py:1) 7\r\n 1\r\n 2", expected);
    assert_reads_as("\xef\xbb\xbf 3\n", "[no stack] 3\n");
    assert_reads_as("process 1:\"sh a\" 2\nprocess 2:\"py\";f (p.py:1) 7\n",
                    "process 1:\"sh a\";[no stack] 2\nprocess 2:\"py\";f (p.py:1) 7\n");
    AUTO_IMPORTED struct imported imported = import_text("[no stack] 3\napp;work 1\n");
    assert_near(imported_get_self(&imported, KEY_SYMBOL, "[no stack]"), 75, 0);
    assert_near(imported_get_self(&imported, KEY_COMM, "app"), 25, 0);
    ASSERT_REJECTED("1\n2\n3\n", "not a profile");
}

TEST(decimals_convert_exactly)
{
    static const struct {
        const char *text;
        int places;
        uint64_t expected;
    } cases[] = {{"12", 0, 12},
                 {"0.1", 17, 10000000000000000},
                 {"2.5E-3", 4, 25},
                 {".5", 0, 1},
                 {"0.449", 0, 0},
                 {"1e+3", 0, 1000},
                 {"1e30", 0, UINT64_MAX},
                 {"9223372036854775807", 0, INT64_MAX},
                 {"0.000000000000000000000000007", 27, 7}};
    struct decimal number;
    for (size_t i = 0; i < countof(cases); i++) {
        assert_true(
            decimal_parse((struct text_span){cases[i].text, strlen(cases[i].text)}, &number));
        assert_int_equal(decimal_to_integer(number, cases[i].places), cases[i].expected);
    }
    static const char *const invalid[] = {"",   ".",  "-1",    "1,5", "1.2.3",
                                          "1e", "e5", "1e999", "nan"};
    for (size_t i = 0; i < countof(invalid); i++)
        assert_false(decimal_parse((struct text_span){invalid[i], strlen(invalid[i])}, &number));
}

TEST(fractional_weights_keep_their_shares_at_any_scale)
{
    assert_reads_as("app;f 1.50\napp;g .5\napp;h 2\n", "app;f 1.5\napp;g 0.5\napp;h 2\n");
    for (int exponent = -300; exponent <= 15; exponent += 7) {
        AUTO_FREE char *text = alloc_printf("app;f 1.5e%d\napp;g 0.25e%d\napp;g 0.25e%d\n",
                                            exponent, exponent, exponent);
        AUTO_IMPORTED struct imported imported = import_text(text);
        assert_near(imported_get_self(&imported, KEY_SYMBOL, "f"), 75, 1e-12);
    }
    AUTO_IMPORTED struct imported imported =
        import_text("app;f 0.30000000000000004\napp;g 999999.7\napp;h 1e-40\n");
    assert_near(imported_get_self(&imported, KEY_SYMBOL, "f"), 3e-5, 1e-13);
    assert_near(imported_get_self(&imported, KEY_SYMBOL, "h"), 0, 1e-12);
}

TEST(a_late_fraction_rescales_the_earlier_blocks)
{
    const char *line = "app;main;some_function_with_a_long_name 1\n";
    AUTO_ARRAY char *text = nullptr;
    for (size_t i = 0; i < 150000; i++)
        memcpy(arraddnptr(text, strlen(line)), line, strlen(line));
    const char *last_lines = "other;f 0.5\nother;g 0.125\n";
    memcpy(arraddnptr(text, strlen(last_lines)), last_lines, strlen(last_lines));
    assert_bytes_read_as(
        text, arrlenu(text),
        "app;main;some_function_with_a_long_name 150000\nother;f 0.5\nother;g 0.125\n");
    arrput(text, 'x');
    assert_bytes_rejected(text, arrlenu(text), "line 150003:");
}

TEST(different_scales_merge_and_are_saved)
{
    AUTO_IMPORTED struct imported first = import_text("app;f 3\n"),
                                  second = import_text("app;f 0.5\napp;g 0.125\n");
    size_t size;
    AUTO_FREE char *saved = profile_write_pprof(second.profile, second.sink.notices, &size);
    AUTO_IMPORTED struct imported reopened = imported_from(saved, size);
    AUTO_ARRAY struct snapshot **runs = nullptr;
    arrput(runs, first.profile->snapshot);
    arrput(runs, reopened.profile->snapshot);
    struct sink sink = first.sink;
    sink.histogram = histogram_create((struct histogram_options){});
    merge_runs(sink.histogram, runs);
    AUTO_RESULT struct query_result result = query_sink(&sink, &(struct scope){});
    histogram_destroy(sink.histogram);
    AUTO_FREE char *merged = profile_write_folded(result.profile);
    assert_string_equal(merged, "app;f 3.5\napp;g 0.125\n");
}

TEST(compilation_tiers_of_a_method_are_one_function)
{
    assert_reads_as("M.main_[0];M.f_[j] 1\nM.main_[1];M.f_[i] 2\nM.main_[j];M.f_[0];read_[k] 4\n",
                    "M.main;M.f 3\nM.main;M.f;read_[k] 4\n");
}

TEST(root_frames_are_not_commands)
{
    static const char *const inputs[] = {
        "<main> - /srv/a.rb:2;Object#f - /srv/a.rb:1 3\n",
        "block in run - a.rb:12;f - a.rb:1 3\n",
        "Kernel#require [c function] - (unknown);f - a.rb:1 3\n",
        "entry_SYSCALL_64_after_hwframe;do_syscall_64;ksys_read 3\n",
        "ret_from_fork_asm;ret_from_fork;kthread 3\n",
        "el0t_64_sync;el0t_64_sync_handler 3\n",
        "secondary_startup_64_no_verify;do_idle 3\n",
        "some_entry+118;ksys_read+117 3\n",
        "vfs_read_[k];read_zero_[k] 3\n",
        "unix`thread_start;unix`idle 3\n",
        "__libc_start_call_main;main;work 3\n",
        "org/example/Server.serve;java/util/HashMap.get 3\n",
        "Main.main;Main.work 3\n",
    };
    for (size_t i = 0; i < countof(inputs); i++)
        assert_command(inputs[i], "[no command]");
    assert_reads_as("<main> - a.rb:9 5\n<main> - a.rb:2;f - a.rb:1 3\n",
                    "<main> - a.rb:2;f - a.rb:1 3\n<main> - a.rb:9 5\n");
}

TEST(commands_are_not_root_frames)
{
    assert_command("dd;entry_SYSCALL_64_after_hwframe_[k];do_syscall_64_[k] 3\n", "dd");
    assert_command("kworker/0:1-events;process_one_work_[k] 3\n", "kworker/0:1-events");
    assert_command("irq/24-0000:00:1f.3;irq_thread_[k] 3\n", "irq/24-0000:00:1f.3");
    assert_command("Thread-1 (run);clone3;start_thread 3\n", "Thread-1 (run)");
    assert_command("g++-12;work 3\n", "g++-12");
    assert_command("[pool (1) tid=7];M.run_[j] 3\n", "[pool (1) tid=7]");
    assert_command("process 7:\"python (x) a.py\";f (a.py:1) 3\n", "process 7:\"python (x) a.py\"");
}

TEST(runtime_frames_have_their_function_file_and_language)
{
    AUTO_IMPORTED struct imported imported =
        import_text("node;(anonymous:1:1) (run_main) 1\nnode;Cart.total (cart.js) 2\n"
                    "py;<module> (gunicorn);Cart.total (cart.py);helper (parse.c) 3\n"
                    "py;Cart.total (cart.py);run (gunicorn) 4\n");
    assert_near(imported_get_self(&imported, KEY_DSO, "cart.js"), 20, 0);
    assert_near(imported_get_self(&imported, KEY_SYMBOL, "helper (parse.c)"), 30, 0);
    assert_near(imported_get_self(&imported, KEY_RUNTIME, "node"), 30, 0);
    assert_near(imported_get_self(&imported, KEY_RUNTIME, "python"), 40, 0);
}

TEST(runtime_frames_round_trip_whether_or_not_their_files_are_recognized)
{
    static const char *const functions[] = {"f", "f !", "f2", "(anonymous:1:2)", "a;b", "f (x)"};
    static const char *const files[] = {"a.py",   "/b/b.rb",  "c.unknown",
                                        "script", "d (1).js", nullptr};
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct random random = {seed};
        struct synthetic_run *run = synthetic_run_create((struct histogram_options){});
        struct sample_task task = synthetic_run_make_task("app", 1, 1);
        for (int i = 0; i < 40; i++) {
            struct frame frames[3];
            for (size_t depth = 0; depth < countof(frames); depth++) {
                const char *function = functions[random_below(&random, countof(functions))];
                frames[depth] =
                    source_objects_get_frame(&run->sources, LANGUAGE_PYTHON, nullptr, function,
                                             files[random_below(&random, countof(files))], i);
            }
            histogram_add_sample(run->sink.histogram,
                                 &(struct sample){run->now, 1 + i, 1, .task = &task,
                                                  .frames = frames, .depth = 1 + i % 3});
        }
        synthetic_run_advance(run, SECOND);
        struct query_result result = query_sink(&run->sink, &(struct scope){});
        AUTO_FREE char *text = profile_write_folded(result.profile);
        assert_reads_as(text, text);
        query_result_deinit(&result);
        synthetic_run_destroy(run);
    }
}

TEST(a_folded_baseline_matches_runtime_frames)
{
    AUTO_IMPORTED struct imported baseline =
        import_text("app;main (app.py);Cart.total (cart.py) 1\napp;main (app.py) 3\n");
    struct query_fixture fixture;
    query_fixture_init(&fixture, (struct histogram_options){});
    synthetic_run_add_samples(fixture.run, "app;main@/srv/app.py:1;Cart.total@/srv/cart.py:7", 3);
    synthetic_run_add_samples(fixture.run, "app;main@/srv/app.py:2", 1);
    synthetic_run_advance(fixture.run, SECOND);
    query_fixture_build_table(&fixture, "comm,dso,symbol", baseline.profile->snapshot);
    assert_int_equal(fixture.table->row_count, 2);
    assert_near(query_fixture_get_number(&fixture, "Cart.total", COLUMN_CHANGE), 50, 1e-9);
    query_fixture_deinit(&fixture);
}

TEST(unsupported_formats_are_named_with_a_command)
{
    ASSERT_REJECTED("FLR\0\0\2\0\1", "(JFR) recording");
    ASSERT_REJECTED("FLR\0\0\2\0\1", "jfrconv -o collapsed input ");
    ASSERT_REJECTED("\0\0\0\0\0\0\0\0\3\0\0\0\0\0\0\0\0", "legacy pprof");
    ASSERT_REJECTED("heap profile: 1: 64 [2: 128] @ heap/1048576\n", "go tool pprof -proto");
    ASSERT_REJECTED("goroutine profile: total 4\n1 @ 0x10 0x20\n", "legacy pprof");
    ASSERT_REJECTED("--- mutex:\ncycles/second=1\n", "legacy pprof");
    ASSERT_REJECTED("Attaching 1 probe...\n^C\n\n@[\n    vfs_read+207\n]: 3\n", "bpftrace");
    ASSERT_REJECTED("@stacks[dd, \r\n    vfs_read+207\r\n]: 3\r\n", "bpftrace");
    assert_reads_as("@[x];f 3\n", "@[x];f 3\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_empty_stack_is_counted_on_any_line),
        cmocka_unit_test(decimals_convert_exactly),
        cmocka_unit_test(fractional_weights_keep_their_shares_at_any_scale),
        cmocka_unit_test(a_late_fraction_rescales_the_earlier_blocks),
        cmocka_unit_test(different_scales_merge_and_are_saved),
        cmocka_unit_test(compilation_tiers_of_a_method_are_one_function),
        cmocka_unit_test(root_frames_are_not_commands),
        cmocka_unit_test(commands_are_not_root_frames),
        cmocka_unit_test(runtime_frames_have_their_function_file_and_language),
        cmocka_unit_test(runtime_frames_round_trip_whether_or_not_their_files_are_recognized),
        cmocka_unit_test(a_folded_baseline_matches_runtime_frames),
        cmocka_unit_test(unsupported_formats_are_named_with_a_command),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
