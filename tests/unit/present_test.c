// Lines, names, amounts, the action table and the text report.
#include "tests/support/database.h"
#include "tests/support/unit.h"
#include "ui/export/exporters.h"
#include "ui/present/format.h"
#include "ui/present/names.h"
#include "ui/tui/actions.h"

#include <locale.h>

static void assert_fitted(const char *name, int width, const char *expected)
{
    AUTO_LINE struct line_buffer line = {0};
    line_add_name(&line, STYLE_PLAIN, name, width);
    char text[256] = "";
    char *end = text;
    for (int x = 0; x < line_width(&line); x++)
        end = stpcpy(end, line.cells[x].text);
    assert_string_equal(text, expected);
}

TEST(long_names_lose_what_says_least)
{
    const char *method = "llvm::DenseMap<int, std::pair<a, b> >::find(int const&) const";
    assert_fitted(method, 80, method);
    assert_fitted(method, 40, "llvm::DenseMap<>::find(int const&) const");
    assert_fitted(method, 30, "llvm::DenseMap<>::find() const");
    assert_fitted(method, 25, "…DenseMap<>::find() const");
    assert_fitted(method, 8, "…find()…");
    assert_fitted("std::ostream::operator<<(unsigned long)", 20, "…operator<<()");
    assert_fitted("java.util.concurrent.ConcurrentHashMap.get", 24, "…ConcurrentHashMap.get");
    assert_fitted("java.util.concurrent.ConcurrentHashMap.get", 12, "…get");
    assert_fitted("Shop::Orders::Cart#total", 8, "…total");
    assert_fitted("App\\Shop\\Cart::total", 13, "…Cart::total");
    assert_fitted("parse_the_header.isra.0", 12, "parse_the_h…");
    assert_fitted("(anonymous namespace)::parse(char const*)", 30,
                  "(anonymous namespace)::parse()");
    assert_fitted("<alloc::vec::Vec<u8> as core::ops::Drop>::drop", 44,
                  "<alloc::vec::Vec<> as core::ops::Drop>::drop");
    assert_fitted("<alloc::vec::Vec<u8> as core::ops::Drop>::drop", 20, "…drop");
    assert_fitted("core::ptr::drop_in_place::<fn() -> u8>", 20, "…drop_in_place::<>");
    assert_fitted("github.com/acme/store.(*Tree).Insert", 24, "…store.(*Tree).Insert");
    assert_fitted("関数関数", 6, "関数…");
    assert_fitted("[libclang-cpp.so.14+0x27e4010]", 20, "[libclan…+0x27e4010]");
}

TEST(any_name_fits_any_width)
{
    static const char *const parts[] = {"<", ">",  "(",  ")", "::",       "operator",
                                        "a", "関", "->", "/", "e\xcc\x81"};
    struct random random = {1};
    for (int round = 0; round < 5000; round++) {
        char name[256] = "";
        char *end = name;
        for (uint32_t count = random_below(&random, 20); count--;)
            end = stpcpy(end, parts[random_below(&random, countof(parts))]);
        int width = (int)random_below(&random, 30);
        AUTO_LINE struct line_buffer line = {0};
        line_add_name(&line, STYLE_PLAIN, name, width);
        assert_in_range(line_width(&line), 0, width);
    }
}

TEST(formatted_values_are_short)
{
    assert_string_equal(format_count(9999).text, "9999");
    assert_string_equal(format_count(12345).text, "12.3k");
    assert_string_equal(format_count(999999).text, "1M");
    assert_string_equal(format_duration(250 * MILLISECOND).text, "0.25s");
    assert_string_equal(format_duration(12500 * MILLISECOND).text, "12.5s");
    assert_string_equal(format_duration(99700 * MILLISECOND).text, "1m40s");
    assert_string_equal(format_percent(0.01).text, "<0.1%");
}

TEST(each_action_has_help_and_a_key_that_reaches_it)
{
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++) {
        const struct action_info *info = &action_table[action];
        assert_true(info->hint && info->help);
        assert_true(info->group >= action_table[action - 1].group);
        enum action_group view =
            action_group_is_shared(info->group) ? ACTION_GROUP_TABLE : info->group;
        assert_int_equal(action_key_in(view, action), info->keys[0]);
    }
}

static char *export_text(const struct view *view)
{
    struct synthetic_run *synthetic_run = database_create(2);
    struct export_context context = {
        *view, .base_query = {histogram_take_snapshot(synthetic_run->sink.histogram),
                              .objects = synthetic_run->sink.objects}};
    char *text = nullptr;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    assert_true(export_write_text(stream, &context, &(struct error){0}));
    fclose(stream);
    export_context_deinit(&context);
    synthetic_run_destroy(synthetic_run);
    return text;
}

TEST(text_has_the_header_the_columns_and_the_chains)
{
    AUTO_FREE char *text = export_text(&(struct view){.row_limit = 1, .show_chains = true});
    assert_string_equal(text,
                        "stacktop  db-3  4 CPUs  cpu-clock 1000 Hz  over 2s  12:00:02\n"
                        "CPU 200% of 400  user 160  kernel 40  idle 200  samples 4000  "
                        "complete stacks 99%  lost 0\n"
                        " CPU%   Self  Total  Command   Object    Symbol\n"
                        "100.0  50.0%  50.0%  postgres  postgres  [.] hash_search_with_hash_value\n"
                        "      ├─ 71% BufTableLookup\n"
                        "      │      ReadBuffer_common\n"
                        "      │  ├─ 50% heapgetpage\n"
                        "      │  │      ExecScan\n"
                        "      │  │      exec_simple_query\n"
                        "      │  │      PostgresMain\n"
                        "      │  │      main\n"
                        "      │  └─ 21% heap_update\n"
                        "      │         ExecUpdate\n"
                        "      │         exec_simple_query\n"
                        "      │         PostgresMain\n"
                        "      │         main\n"
                        "      └─ 29% LockAcquireExtended\n"
                        "             exec_simple_query\n"
                        "             PostgresMain\n"
                        "             main\n\n");
}

TEST(widths_cut_names_but_not_numbers)
{
    AUTO_FREE char *text = export_text(&(struct view){.widths = {1, 8, 0, 4, 0, 16}});
    assert_non_null(strstr(text, "\n100.0     50.0%  50.0%  pos…  postgres   [.] hash_search…\n"));
}

TEST(text_is_ascii_in_an_ascii_locale)
{
    setlocale(LC_CTYPE, "C");
    AUTO_FREE char *text =
        export_text(&(struct view){.show_chains = true, .ranking.hierarchy = true});
    setlocale(LC_CTYPE, "C.UTF-8");
    assert_non_null(strstr(text, "|- 71% BufTableLookup"));
    for (const char *byte = text; *byte; byte++)
        assert_in_range((uint8_t)*byte, '\n', '~');
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    setenv("TZ", "UTC", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_names_lose_what_says_least),
        cmocka_unit_test(any_name_fits_any_width),
        cmocka_unit_test(formatted_values_are_short),
        cmocka_unit_test(each_action_has_help_and_a_key_that_reaches_it),
        cmocka_unit_test(text_has_the_header_the_columns_and_the_chains),
        cmocka_unit_test(widths_cut_names_but_not_numbers),
        cmocka_unit_test(text_is_ascii_in_an_ascii_locale),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
