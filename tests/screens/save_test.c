// W and P. Each test runs in a new directory, and must leave it empty.
#include "tests/support/database.h"
#include "tests/support/screen_driver.h"
#include "tests/support/temporary_directory.h"
#include "tests/support/unit.h"
#include "ui/export/exporters.h"
#include "ui/tui/screen_control.h"

#include <glob.h>

// Exactly one file must match `pattern`.
static char *read_and_remove_file(const char *pattern)
{
    glob_t found;
    assert_int_equal(glob(pattern, 0, nullptr, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    AUTO_FCLOSE FILE *file = fopen(found.gl_pathv[0], "re");
    char *text = nullptr;
    assert_true(getdelim(&text, &(size_t){0}, 0, file) > 0);
    unlink(found.gl_pathv[0]);
    globfree(&found);
    return text;
}

static void assert_file_contains(const char *pattern, const char *expected)
{
    AUTO_FREE char *text = read_and_remove_file(pattern);
    assert_non_null(strstr(text, expected));
}

static void save(struct screen_driver *screen, const char *keys)
{
    screen_driver_type(screen, keys);
    screen_driver_wait_for_save(screen);
}

DATABASE_TEST(a_past_burst_is_found_expanded_and_saved)
{
    for (int second = 0; second < 3; second++) {
        synthetic_run_add_samples(synthetic_run, "cron;main;nightly;compress", 1900);
        database_run(synthetic_run, 1);
    }
    database_run(synthetic_run, 60);
    screen_driver_refresh(screen);
    screen_driver_type(screen, "[");
    screen_driver_assert_lacks(screen, "compress");
    for (int step = 0; step < 70 && !strstr(screen_driver_get_text(screen), "compress"); step++)
        screen_driver_type(screen, "[");
    screen_driver_type(screen, "{/compress{Enter}{Enter}");
    database_run(synthetic_run, 200);
    screen_driver_refresh(screen);
    screen_driver_assert_shows(screen, " history ");
    screen_driver_assert_shows(screen, "100% nightly");

    save(screen, "Wburst.folded{Enter}");
    screen_driver_assert_shows(screen, "/burst.folded");
    save(screen, "P");
    assert_file_contains("burst.folded", "cron;main;nightly;compress ");
    assert_file_contains("stacktop-*.txt", "100% nightly");
}

DATABASE_TEST(the_screen_goes_on_during_a_save_of_the_earlier_view)
{
    screen_driver_type(screen, "Wrows.json{Enter}");
    synthetic_run_add_samples(synthetic_run, "cron;main;compress", 1900);
    database_run(synthetic_run, 1);
    screen_driver_refresh(screen);
    screen_driver_type(screen, "/compress{Enter}");
    screen_driver_assert_selects(screen, "compress");
    screen_driver_assert_shows(screen, "Saving rows.json…  Esc cancels");
    screen_driver_type(screen, "W");
    screen_driver_assert_shows(screen, "Only one save");
    screen_driver_wait_for_save(screen);
    screen_driver_assert_shows(screen, "/rows.json as json");
    screen_driver_assert_lacks(screen, "Saving");
    AUTO_FREE char *text = read_and_remove_file("rows.json");
    assert_non_null(strstr(text, "hash_search"));
    assert_null(strstr(text, "compress"));
}

DATABASE_TEST(no_format_changes_the_screen)
{
    screen_driver_type(screen, "b{Enter}");
    AUTO_FREE char *before = alloc_string(screen_driver_get_text(screen));
    for (size_t i = 0; i < exporter_count; i++) {
        screen_driver_type(screen, "W");
        for (size_t row = exporter_count - 1; row > i; row--)
            screen_driver_type(screen, "{Down}");
        save(screen, "{Enter}");
        screen_driver_type(screen, "{Home}");
        assert_string_equal(screen_driver_get_text(screen), before);
        AUTO_FREE char *pattern = alloc_printf("stacktop-*%s", exporter_table[i].extensions[0]);
        free(read_and_remove_file(pattern));
    }
}

DATABASE_TEST(a_warning_about_one_file_is_not_saved_in_the_next)
{
    screen_driver_resize(screen, 400, 24);
    save(screen, "Wstacks.folded{Enter}");
    screen_driver_assert_shows(screen, "as folded; the folded stacks' weights fade");
    assert_file_contains("stacks.folded", ";main;");
    save(screen, "Wrows.json{Enter}");
    assert_file_contains("rows.json", "\"notices\": []");
}

DATABASE_TEST(a_failed_save_prompts_for_another_name)
{
    save(screen, "Wfirst.folded{Enter}");
    save(screen, "Wfirst.folded{Enter}");
    screen_driver_assert_shows(screen, "first.folded exists already");
    screen_driver_assert_shows(screen, "save as: first.folded");
    save(screen, "nowhere/second.svg{Enter}");
    screen_driver_assert_shows(screen, "No such file or directory");
    save(screen, "second{Enter}");
    screen_driver_assert_shows(screen, "/second as svg");
    assert_file_contains("first.folded", ";main;");
    assert_file_contains("second", "<svg");
}

DATABASE_TEST(a_late_failure_takes_no_keys_and_stays_until_dismissed)
{
    save(screen, "Wnowhere/rows.json{Enter}/hash");
    screen_driver_type(screen, "_search{Enter}{Down}");
    screen_driver_assert_shows(screen, "filter: hash_search");
    screen_driver_assert_shows(screen, "No such file or directory");
    screen_driver_type(screen, "{Esc}");
    screen_driver_assert_lacks(screen, "No such file or directory");
    screen_driver_assert_shows(screen, "filter: hash_search");
}

DATABASE_TEST(escape_cancels_a_save_and_leaves_no_file)
{
    screen_driver_type(screen, "Wprofile.pb.gz{Enter}?{Esc}");
    screen_driver_assert_shows(screen, "Saving profile.pb.gz");
    screen_driver_type(screen, "{Esc}");
    screen_driver_assert_shows(screen, "Cancelling profile.pb.gz");
    screen_driver_wait_for_save(screen);
    screen_driver_assert_shows(screen, "Cancelled saving profile.pb.gz");
}

DATABASE_TEST(quitting_waits_for_a_save)
{
    screen_driver_type(screen, "Wstacks.folded{Enter}q");
    assert_false(screen_should_exit(screen_driver_get_screen(screen)));
    screen_driver_assert_shows(screen, "before quitting…  Ctrl-C cancels");
    screen_driver_wait_for_save(screen);
    assert_true(screen_should_exit(screen_driver_get_screen(screen)));
    assert_file_contains("stacks.folded", ";main;");
}

DATABASE_TEST(a_failed_save_revokes_quitting)
{
    save(screen, "Wnowhere/stacks.folded{Enter}q");
    assert_false(screen_should_exit(screen_driver_get_screen(screen)));
    screen_driver_assert_shows(screen, "No such file or directory");
    screen_driver_type(screen, "q");
    assert_true(screen_should_exit(screen_driver_get_screen(screen)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_IN_DIRECTORY(a_past_burst_is_found_expanded_and_saved),
        TEST_IN_DIRECTORY(the_screen_goes_on_during_a_save_of_the_earlier_view),
        TEST_IN_DIRECTORY(no_format_changes_the_screen),
        TEST_IN_DIRECTORY(a_warning_about_one_file_is_not_saved_in_the_next),
        TEST_IN_DIRECTORY(a_failed_save_prompts_for_another_name),
        TEST_IN_DIRECTORY(a_late_failure_takes_no_keys_and_stays_until_dismissed),
        TEST_IN_DIRECTORY(escape_cancels_a_save_and_leaves_no_file),
        TEST_IN_DIRECTORY(quitting_waits_for_a_save),
        TEST_IN_DIRECTORY(a_failed_save_revokes_quitting),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
