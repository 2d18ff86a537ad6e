// Holding, zeroing, history, baselines, events, and the header's warnings.
#include "base/clock.h"
#include "tests/support/database.h"
#include "tests/support/screen_driver.h"
#include "tests/support/unit.h"

static void burst(struct synthetic_run *synthetic_run, struct screen_driver *screen, int seconds)
{
    while (seconds--) {
        synthetic_run_add_samples(synthetic_run, "cron;main;nightly;compress", 1900);
        database_run(synthetic_run, 1);
        screen_driver_refresh(screen);
    }
}

DATABASE_TEST(holding_keeps_the_display_and_loses_nothing)
{
    screen_driver_type(screen, "f");
    burst(synthetic_run, screen, 3);
    screen_driver_assert_shows(screen, " held ");
    screen_driver_assert_shows(screen, "12:00:30");
    screen_driver_assert_lacks(screen, "compress");
    screen_driver_type(screen, " ");
    screen_driver_assert_lacks(screen, "held");
    screen_driver_assert_shows(screen, "compress");
}

static void begin_refresh_with_burst(struct synthetic_run *synthetic_run,
                                     struct screen_driver *screen)
{
    synthetic_run_add_samples(synthetic_run, "cron;main;compress", 1900);
    database_run(synthetic_run, 1);
    screen_driver_begin_refresh(screen);
}

DATABASE_TEST(keys_act_on_the_current_result_during_a_refresh)
{
    begin_refresh_with_burst(synthetic_run, screen);
    screen_driver_type(screen, "{Down}");
    screen_driver_assert_selects(screen, "rep_movs_alternative");
    screen_driver_assert_lacks(screen, "compress");
    screen_driver_finish_refresh(screen);
    screen_driver_assert_selects(screen, "rep_movs_alternative");
    screen_driver_assert_shows(screen, "compress");
}

DATABASE_TEST(a_key_that_needs_a_query_cancels_a_refresh)
{
    begin_refresh_with_burst(synthetic_run, screen);
    screen_driver_type(screen, "f");
    screen_driver_finish_refresh(screen);
    screen_driver_assert_shows(screen, "12:00:30");
    screen_driver_assert_lacks(screen, "compress");
    assert_true(screen_driver_get_screen(screen)->needs_refresh);
}

DATABASE_TEST(one_key_selects_a_burst_of_a_minute_ago)
{
    burst(synthetic_run, screen, 3);
    database_run(synthetic_run, 60);
    screen_driver_refresh(screen);
    screen_driver_type(screen, "^");
    screen_driver_assert_shows(screen, "12:00:30-12:00:33 (3s");
    screen_driver_assert_selects(screen, "190.0");
}

DATABASE_TEST(zeroing_forgets_the_counts_but_not_the_history)
{
    burst(synthetic_run, screen, 1);
    screen_driver_type(screen, "z");
    screen_driver_assert_shows(screen, "No samples yet.");
    database_run(synthetic_run, 1);
    screen_driver_refresh(screen);
    screen_driver_assert_shows(screen, "hash_search");
    screen_driver_assert_lacks(screen, "compress");
    screen_driver_type(screen, "[[");
    screen_driver_assert_shows(screen, "compress");
}

TEST(with_z_each_refresh_stands_alone)
{
    struct synthetic_run *synthetic_run = database_create(2);
    struct screen_driver *screen = screen_driver_create(
        synthetic_run,
        (struct screen_driver_options){.view = &(struct view){.zero_each_refresh = true}});
    burst(synthetic_run, screen, 1);
    screen_driver_refresh(screen); // As when names arrive.
    screen_driver_assert_lacks(screen, "Trend");
    screen_driver_assert_selects(screen, "190.0");
    database_run(synthetic_run, 1);
    screen_driver_refresh(screen);
    screen_driver_assert_lacks(screen, "compress");
    screen_driver_destroy(screen);
    synthetic_run_destroy(synthetic_run);
}

DATABASE_TEST(stepping_stops_at_the_start_and_returns_to_now)
{
    screen_driver_type(screen, "[");
    screen_driver_send_event(screen, (struct input_event){INPUT_CLICK, 0, 2});
    screen_driver_assert_shows(screen, "12:00:00-12:00:0");
    screen_driver_type(screen, "[");
    screen_driver_assert_shows(screen, "Nothing earlier");
    screen_driver_type(screen, "{Left}[[{{}");
    screen_driver_assert_shows(screen, "12:00:27-12:00:29 (2s, 1s ago)");
    screen_driver_type(screen, "]]");
    screen_driver_assert_lacks(screen, "history");
}

DATABASE_TEST(a_baseline_shows_what_appeared_and_what_vanished)
{
    screen_driver_type(screen, "bz");
    synthetic_run_add_samples(synthetic_run, "cron;main;compress", 700);
    synthetic_run_advance(synthetic_run, SECOND);
    screen_driver_refresh(screen);
    screen_driver_assert_shows(screen, "baseline: 12:00:30");
    screen_driver_assert_selects(screen, "+70.0");
    screen_driver_assert_shows(screen, "-100.0");
    screen_driver_type(screen, "b");
    screen_driver_assert_lacks(screen, "Change");
}

DATABASE_TEST(tab_and_w_switch_events)
{
    screen_driver_type(screen, "{Tab}");
    screen_driver_assert_shows(screen, "no other event");
    synthetic_run->run.events[synthetic_run->run.event_count++] =
        (struct event_info){"off-cpu", .type = VALUE_TYPE_WAIT_TIME, .leader = 1, .thinned_by = 8};
    synthetic_run_advance(synthetic_run, SECOND);
    synthetic_run->next = (struct sample){.event = 1};
    label_values_set_number(&synthetic_run->next.labels, LABEL_STATE, STATE_SLEEPING);
    synthetic_run_add_samples(synthetic_run, "postgres/4242;main;epoll_wait", 1000);
    synthetic_run_advance(synthetic_run, SECOND);
    screen_driver_refresh(screen);
    screen_driver_type(screen, "w");
    screen_driver_assert_selects(screen, "epoll_wait");
    screen_driver_assert_shows(screen, "sampling 1 wait in 8");
    screen_driver_assert_shows(screen, "threads on average");
    screen_driver_assert_shows(screen, "Time%");
    screen_driver_type(screen, "o");
    screen_driver_assert_lacks(screen, "CPU time");
    screen_driver_type(screen, "{Esc}g");
    screen_driver_assert_shows(screen, "  time ");
    screen_driver_assert_lacks(screen, "CPU ");
    screen_driver_type(screen, "g");
    screen_driver_type(screen, "{Tab}");
    screen_driver_assert_lacks(screen, "epoll_wait");
}

// A sleep stands for Ctrl-Z. The pause is bounded by measured CPU time, so load cannot fail this.
DATABASE_TEST(a_suspension_during_a_refresh_does_not_delay_the_next)
{
    nanos start = clock_read(CLOCK_PROCESS_CPUTIME_ID);
    screen_driver_begin_refresh(screen);
    usleep(200000);
    screen_driver_finish_refresh(screen);
    nanos cpu_time = clock_read(CLOCK_PROCESS_CPUTIME_ID) - start;
    nanos pause = screen_driver_get_screen(screen)->next_refresh - clock_now();
    assert_true(pause <= MAX(20 * MILLISECOND, 3 * cpu_time));
}

TEST(a_pending_annotation_waits_for_the_prompt_to_close)
{
    struct synthetic_run *synthetic_run = database_create(2);
    struct screen_driver *screen = screen_driver_create(
        synthetic_run,
        (struct screen_driver_options){.view = &(struct view){.annotate = "compress"}});
    screen_driver_type(screen, "/hash");
    synthetic_run_add_samples(synthetic_run, "cron;main;compress", 100);
    database_run(synthetic_run, 1);
    screen_driver_refresh(screen);
    screen_driver_type(screen, "_search{Enter}");
    screen_driver_assert_shows(screen, "Sampled place");
    screen_driver_type(screen, "{Left}");
    screen_driver_assert_shows(screen, "filter: hash_search");
    screen_driver_destroy(screen);
    synthetic_run_destroy(synthetic_run);
}

DATABASE_TEST(a_gauge_is_never_shown_as_a_rate)
{
    synthetic_run->run.events[synthetic_run->run.event_count++] =
        (struct event_info){"inuse_space", .type = {VALUE_GAUGE, UNIT_BYTES}, .leader = 1};
    synthetic_run_advance(synthetic_run, SECOND);
    synthetic_run->next = (struct sample){.event = 1};
    synthetic_run_add_samples(synthetic_run, "postgres/4242;main;palloc", 1000);
    synthetic_run_advance(synthetic_run, SECOND);
    screen_driver_refresh(screen);
    screen_driver_type(screen, "{Tab}");
    screen_driver_assert_selects(screen, "palloc");
    screen_driver_assert_shows(screen, " bytes in all");
    screen_driver_assert_lacks(screen, "Trend");
    screen_driver_assert_lacks(screen, "CPU%");
    screen_driver_assert_lacks(screen, "▇");
}

DATABASE_TEST(nothing_that_is_missing_is_silent)
{
    synthetic_run_add_samples(synthetic_run, "app;[truncated];deep", 4000);
    synthetic_run->now += SECOND;
    histogram_close_slice(synthetic_run->sink.histogram, synthetic_run->now,
                          &(struct interval_counts){.lost = 1234, .throttled = 12 * SECOND});
    notices_post(synthetic_run->sink.notices, "topic", "kernel addresses are hidden");
    screen_driver_refresh(screen);
    screen_driver_assert_shows(screen, "lost 1234 (2.");
    screen_driver_assert_shows(screen, "throttled 1");
    screen_driver_assert_shows(screen, "truncated 3");
    screen_driver_assert_shows(screen, "! kernel addresses are hidden");
    screen_driver_type(screen, "{Down}");
    screen_driver_assert_lacks(screen, "hidden");
    screen_driver_assert_shows(screen, "i 1 notice");
    screen_driver_type(screen, "i");
    screen_driver_assert_shows(screen, "! kernel addresses are hidden");
}

DATABASE_TEST(a_blocked_target_points_to_w_and_an_exited_one_stays)
{
    synthetic_run->run.is_system_wide = false;
    synthetic_run_advance(synthetic_run, 20 * SECOND);
    screen_driver_refresh(screen);
    screen_driver_assert_shows(screen, "mostly blocked or preempted: w shows");
    synthetic_run->run.has_ended = true;
    synthetic_run_advance(synthetic_run, SECOND);
    screen_driver_refresh(screen);
    screen_driver_type(screen, "z");
    screen_driver_assert_shows(screen, "target exited");
    screen_driver_assert_selects(screen, "hash_search");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(holding_keeps_the_display_and_loses_nothing),
        cmocka_unit_test(one_key_selects_a_burst_of_a_minute_ago),
        cmocka_unit_test(zeroing_forgets_the_counts_but_not_the_history),
        cmocka_unit_test(with_z_each_refresh_stands_alone),
        cmocka_unit_test(stepping_stops_at_the_start_and_returns_to_now),
        cmocka_unit_test(a_baseline_shows_what_appeared_and_what_vanished),
        cmocka_unit_test(tab_and_w_switch_events),
        cmocka_unit_test(keys_act_on_the_current_result_during_a_refresh),
        cmocka_unit_test(a_key_that_needs_a_query_cancels_a_refresh),
        cmocka_unit_test(a_suspension_during_a_refresh_does_not_delay_the_next),
        cmocka_unit_test(a_pending_annotation_waits_for_the_prompt_to_close),
        cmocka_unit_test(a_gauge_is_never_shown_as_a_rate),
        cmocka_unit_test(nothing_that_is_missing_is_silent),
        cmocka_unit_test(a_blocked_target_points_to_w_and_an_exited_one_stays),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
