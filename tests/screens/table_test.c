// The list of functions: layout, call chains, zoom, filter and regrouping.
#include "tests/support/database.h"
#include "tests/support/screen_driver.h"
#include "tests/support/unit.h"

static void assert_screen_after(const char *keys, struct screen_driver_options options,
                                const char *name)
{
    struct synthetic_run *synthetic_run = database_create(30);
    struct screen_driver *screen = screen_driver_create(synthetic_run, options);
    screen_driver_type(screen, keys);
    screen_driver_assert_screen(screen, name);
    screen_driver_destroy(screen);
    synthetic_run_destroy(synthetic_run);
}

TEST(each_view_reads_well_at_each_size_and_in_each_charset)
{
    static const char *const views[][2] = {
        {"table", "{Enter}"}, {"callees", "/exec_s{Enter}ve"},
        {"hierarchy", "TE"},  {"menu", "pd{Right}"},
        {"help", "?"},        {"details", "i"},
        {"history", "[[[{{"}, {"grouping", "s"},
    };
    for (size_t i = 0; i < countof(views); i++) {
        const char *keys = views[i][1];
        AUTO_FREE char *wide = alloc_printf("%s_wide", views[i][0]);
        AUTO_FREE char *ascii = alloc_printf("%s_ascii", views[i][0]);
        assert_screen_after(keys, (struct screen_driver_options){0}, views[i][0]);
        assert_screen_after(keys, (struct screen_driver_options){.no_color = true}, views[i][0]);
        assert_screen_after(keys, (struct screen_driver_options){.width = 160, .height = 30}, wide);
        assert_screen_after(keys, (struct screen_driver_options){.ascii = true}, ascii);
    }
    assert_screen_after("", (struct screen_driver_options){.width = 20, .height = 5}, "table_tiny");
    assert_screen_after("{Enter}", (struct screen_driver_options){.width = 40, .height = 12},
                        "table_small");
}

DATABASE_TEST(the_cursor_and_folds_follow_their_row)
{
    screen_driver_type(screen, "{Down}{Down}{Enter}{Down}");
    screen_driver_assert_selects(screen, "100% ngx_http_parse");
    synthetic_run_add_samples(synthetic_run, "nginx/77/78;main;ngx_http_parse;memcmp@libc.so.6",
                              50000);
    synthetic_run_add_samples(synthetic_run, "new;main;newcomer", 90000);
    database_run(synthetic_run, 1);
    screen_driver_refresh(screen);
    screen_driver_assert_selects(screen, "100% ngx_http_parse");
    screen_driver_type(screen, "{Up}{Up}");
    screen_driver_assert_selects(screen, "newcomer");
}

DATABASE_TEST(an_untouched_cursor_stays_on_the_hottest_row)
{
    synthetic_run_add_samples(synthetic_run, "new;main;newcomer", 90000);
    database_run(synthetic_run, 1);
    screen_driver_refresh(screen);
    screen_driver_assert_selects(screen, "newcomer");
}

DATABASE_TEST(arrows_and_enter_lead_from_the_hot_function_to_main)
{
    screen_driver_type(screen, "{Enter}{Down}{Down}{Enter}{Down}");
    screen_driver_assert_selects(screen, "├─ 50% heapgetpage");
    screen_driver_type(screen, "{Enter}{Down}{Down}{Down}{Down}");
    screen_driver_assert_selects(screen, " main");
    screen_driver_type(screen, "{Enter}");
    screen_driver_assert_selects(screen, "heapgetpage");
    screen_driver_type(screen, "c");
    screen_driver_assert_selects(screen, "[.] hash_search");
    screen_driver_assert_lacks(screen, "├─");
}

DATABASE_TEST(recursion_folds_and_cut_stacks_say_so)
{
    screen_driver_type(screen, "/memcmp{Enter}E");
    screen_driver_assert_shows(screen, "100% qsort (recursive)");
    screen_driver_type(screen, "/XLog{Enter}");
    screen_driver_assert_shows(screen, "100% [truncated]");
    screen_driver_type(screen, "v{Enter}{Enter}");
    screen_driver_assert_shows(screen, "No callees.");
}

DATABASE_TEST(zooms_undo_in_order_and_out_of_order)
{
    screen_driver_type(screen, "{Down}ptk");
    screen_driver_assert_shows(screen, "zoom: 4242:postgres › thread 4242:postgres › kernel\n");
    screen_driver_assert_shows(screen, "← zoom out");
    screen_driver_assert_selects(screen, "100.0%");
    screen_driver_type(screen, "F");
    screen_driver_assert_selects(screen, "20.0%");
    screen_driver_type(screen, "F{Right}t");
    screen_driver_assert_shows(screen, "zoom: 4242:postgres › kernel\n");
    screen_driver_type(screen, "{Left}");
    screen_driver_assert_shows(screen, "zoom: 4242:postgres\n");
    screen_driver_assert_lacks(screen, "nginx");
    screen_driver_type(screen, "p");
    screen_driver_assert_lacks(screen, "zoom");
    screen_driver_assert_selects(screen, "rep_movs_alternative");
}

DATABASE_TEST(a_frame_in_a_chain_is_a_subject_too)
{
    screen_driver_type(screen, "{Enter}{Down}x");
    screen_driver_assert_shows(screen, "zoom: through BufTableLookup");
    screen_driver_assert_lacks(screen, "LockAcquireExtended");
    screen_driver_type(screen, "gp");
    screen_driver_assert_shows(screen, "zoom: through BufTableLookup › 4242:postgres");
    screen_driver_type(screen, "{Esc}g");
    screen_driver_assert_shows(screen, "zoom: through BufTableLookup\n");
    screen_driver_assert_shows(screen, "Symbol");
}

DATABASE_TEST(the_filter_applies_as_it_is_typed_while_refreshes_go_on)
{
    screen_driver_type(screen, "/NEWq{Backspace}");
    screen_driver_assert_shows(screen, "No row matches");
    synthetic_run_add_samples(synthetic_run, "app;main;newcomer", 10);
    database_run(synthetic_run, 1);
    screen_driver_refresh(screen);
    screen_driver_assert_selects(screen, "newcomer");
    screen_driver_type(screen, "{Enter}p{Left}");
    screen_driver_assert_shows(screen, "filter: NEW");
    screen_driver_type(screen, "{Left}");
    screen_driver_assert_shows(screen, "hash_search");
    screen_driver_assert_selects(screen, "newcomer");
}

DATABASE_TEST(rows_regroup_reorder_and_obey_a_limit)
{
    screen_driver_type(screen, "snonsense{Enter}");
    screen_driver_assert_shows(screen, "'nonsense'");
    screen_driver_type(screen, "{Esc}spid{Enter}");
    screen_driver_assert_selects(screen, "80.0%");
    screen_driver_assert_selects(screen, "4242:postgres");
    screen_driver_type(screen, "o{Enter}");
    screen_driver_assert_selects(screen, "4243:postgres");
    screen_driver_type(screen, "L101{Enter}");
    screen_driver_assert_shows(screen, "from 0 to 100");
    screen_driver_type(screen, "{Esc}L10{Enter}");
    screen_driver_assert_lacks(screen, "indexer");
    screen_driver_assert_shows(screen, "nginx");
}

DATABASE_TEST(a_hierarchy_opens_level_by_level)
{
    screen_driver_type(screen, "T");
    screen_driver_assert_lacks(screen, "[kernel]");
    screen_driver_type(screen, "{Enter}{Down}{Down}{Enter}{Down}{Enter}{Down}");
    screen_driver_assert_selects(screen, "100% vfs_read");
    screen_driver_type(screen, "C");
    screen_driver_assert_selects(screen, "81.0%");
}

DATABASE_TEST(scrolling_sideways_shows_all_of_a_long_name)
{
    screen_driver_type(screen, ">>>>>>>>>>>>");
    screen_driver_assert_shows(screen, "::_M_realloc_insert<Posting const&>(Posting const&)");
    screen_driver_type(screen, "<<<<<<<<<<<<");
    screen_driver_assert_shows(screen, "+ 100.0");
}

DATABASE_TEST(a_column_that_says_one_thing_gives_way_before_a_name_is_cut)
{
    synthetic_run_add_samples(synthetic_run, "postgres/4242;main;ExecInterpExprStillValidAndMore",
                              90000);
    synthetic_run_advance(synthetic_run, SECOND);
    screen_driver_refresh(screen);
    screen_driver_type(screen, "/Exec{Enter}");
    screen_driver_assert_selects(screen, "ExecInterpExprStillValidAndMore");
    screen_driver_assert_lacks(screen, "Object");
    screen_driver_assert_shows(screen, "Command"); // Of a whole machine, it is never taken as read.
}

DATABASE_TEST(the_mouse_selects_expands_and_orders)
{
    screen_driver_send_event(screen, (struct input_event){INPUT_CLICK, 50, 5});
    screen_driver_assert_selects(screen, "nginx");
    screen_driver_send_event(screen, (struct input_event){INPUT_CLICK, 50, 5});
    screen_driver_assert_shows(screen, "100% ngx_http_parse");
    screen_driver_send_event(screen, (struct input_event){.key = INPUT_WHEEL_UP});
    screen_driver_assert_selects(screen, "hash_search");
    screen_driver_send_event(screen, (struct input_event){INPUT_CLICK, 16, 2});
    screen_driver_type(screen, "{Home}");
    screen_driver_assert_selects(screen, "80.0%");
}

DATABASE_TEST(a_long_expanded_table_can_be_walked_both_ways)
{
    enum { ROWS = 400 };
    for (int i = 0; i < ROWS; i++) {
        AUTO_FREE char *stack = alloc_printf("many;caller_%03d;leaf_%03d", i, i);
        synthetic_run_add_samples(synthetic_run, stack, 1000 - i);
    }
    synthetic_run_advance(synthetic_run, SECOND);
    screen_driver_refresh(screen);
    screen_driver_type(screen, "/leaf_{Enter}E{End}");
    for (int i = ROWS; i--;) {
        AUTO_FREE char *caller = alloc_printf("caller_%03d", i);
        screen_driver_assert_selects(screen, caller);
        screen_driver_type(screen, "{Up}{Up}");
    }
    screen_driver_type(screen, "{PgDn}{PgDn}{PgUp}{PgUp}");
    screen_driver_assert_selects(screen, "leaf_000");
}

DATABASE_TEST(hostile_and_wide_names_stay_inert_and_aligned)
{
    synthetic_run_add_samples(synthetic_run, "a\033[2Jb;main;関数\033]0\a", 90000);
    synthetic_run_advance(synthetic_run, SECOND);
    screen_driver_refresh(screen);
    screen_driver_assert_shows(screen, "関数\\x1b]0\\x07");
    screen_driver_assert_lacks(screen, "\033");
}

DATABASE_TEST(keys_that_keep_the_scope_query_nothing)
{
    screen_driver_type(screen, "b");
    const struct profile *profile = screen_driver_get_screen(screen)->result.profile;
    screen_driver_type(screen, "{Enter}vg{Esc}i{Esc}/mem{Esc}F?{Esc}sdso{Enter}Tff");
    assert_ptr_equal(screen_driver_get_screen(screen)->result.profile, profile);
    screen_driver_type(screen, "d");
    assert_true(screen_driver_get_screen(screen)->result.profile != profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_view_reads_well_at_each_size_and_in_each_charset),
        cmocka_unit_test(the_cursor_and_folds_follow_their_row),
        cmocka_unit_test(an_untouched_cursor_stays_on_the_hottest_row),
        cmocka_unit_test(arrows_and_enter_lead_from_the_hot_function_to_main),
        cmocka_unit_test(recursion_folds_and_cut_stacks_say_so),
        cmocka_unit_test(zooms_undo_in_order_and_out_of_order),
        cmocka_unit_test(a_frame_in_a_chain_is_a_subject_too),
        cmocka_unit_test(the_filter_applies_as_it_is_typed_while_refreshes_go_on),
        cmocka_unit_test(rows_regroup_reorder_and_obey_a_limit),
        cmocka_unit_test(a_hierarchy_opens_level_by_level),
        cmocka_unit_test(scrolling_sideways_shows_all_of_a_long_name),
        cmocka_unit_test(a_column_that_says_one_thing_gives_way_before_a_name_is_cut),
        cmocka_unit_test(the_mouse_selects_expands_and_orders),
        cmocka_unit_test(a_long_expanded_table_can_be_walked_both_ways),
        cmocka_unit_test(hostile_and_wide_names_stay_inert_and_aligned),
        cmocka_unit_test(keys_that_keep_the_scope_query_nothing),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
