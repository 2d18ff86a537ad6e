// Runtime frames in queries: the three modes, keys, exports and annotation.
#include "agg/query/annotate/annotation.h"
#include "tests/support/imported.h"
#include "tests/support/query_fixture.h"
#include "tests/support/temporary_directory.h"
#include "tests/support/unit.h"

#define MAIN "app;start;evaluate_[i];main@app.py:9;"

static const char *const EXPECTED_FOLDED[FRAME_MODE_COUNT] = {
    [FRAME_MODE_MIXED] = "app;start;main (app.py);Cart.total (cart.py) 7000000\n"
                         "app;start;main (app.py);Cart.total (cart.py);deflate 2000000\n"
                         "app;start;main (app.py);main (tool.py) 1000000\n",
    [FRAME_MODE_ALL] =
        "app;start;evaluate;main (app.py);Cart.total (cart.py);add 7000000\n"
        "app;start;evaluate;main (app.py);Cart.total (cart.py);call;deflate 2000000\n"
        "app;start;evaluate;main (app.py);main (tool.py) 1000000\n",
    [FRAME_MODE_NATIVE] = "app;start;evaluate;add 7000000\n"
                          "app;start;evaluate;call;deflate 2000000\n"
                          "app;start;evaluate;code 1000000\n",
};

static void init_fixture(struct query_fixture *fixture)
{
    query_fixture_init(fixture, (struct histogram_options){});
    synthetic_run_add_samples(fixture->run, MAIN "Cart.total@cart.py:4;add_[i]", 6);
    synthetic_run_add_samples(fixture->run, MAIN "Cart.total@cart.py:3;add_[i]", 1);
    synthetic_run_add_samples(fixture->run, MAIN "Cart.total@cart.py:6;call_[i];deflate@libz.so",
                              2);
    synthetic_run_add_samples(fixture->run, MAIN "code_[j];main@tool.py:1", 1);
    synthetic_run_advance(fixture->run, SECOND);
}

static void assert_folded(const struct sink *sink, enum frame_mode mode, const char *expected)
{
    AUTO_RESULT struct query_result result = query_sink(sink, &(struct scope){.frames = mode});
    AUTO_FREE char *folded = profile_write_folded(result.profile);
    assert_string_equal(folded, expected);
}

TEST(each_mode_shows_its_frames_in_a_profile_saved_in_any_mode)
{
    struct query_fixture fixture;
    init_fixture(&fixture);
    for (enum frame_mode saved_mode = 0; saved_mode < FRAME_MODE_COUNT; saved_mode++) {
        assert_folded(&fixture.run->sink, saved_mode, EXPECTED_FOLDED[saved_mode]);
        AUTO_RESULT struct query_result result =
            query_sink(&fixture.run->sink, &(struct scope){.frames = saved_mode, .lines = true});
        size_t size;
        AUTO_FREE char *saved =
            profile_write_pprof(result.profile, fixture.run->sink.notices, &size);
        AUTO_IMPORTED struct imported reopened = imported_from(saved, size);
        for (enum frame_mode mode = 0; mode < FRAME_MODE_COUNT; mode++)
            assert_folded(&reopened.sink, mode, EXPECTED_FOLDED[mode]);
    }
    query_fixture_deinit(&fixture);
}

static double get_self(struct query_fixture *fixture, const char *keys, const char *text)
{
    query_fixture_build_table(fixture, keys, nullptr);
    return query_fixture_get_number(fixture, text, COLUMN_SELF);
}

TEST(keys_and_filters_follow_the_mode_in_one_engine)
{
    struct query_fixture fixture;
    init_fixture(&fixture);
    fixture.scope.lines = true;
    assert_float_equal(get_self(&fixture, "runtime", "python"), 80, 0.01);
    assert_float_equal(get_self(&fixture, "runtime", "native"), 20, 0.01);
    assert_float_equal(get_self(&fixture, "srcline", "cart.py:4"), 60, 0.01);
    assert_float_equal(get_self(&fixture, "symoff", "Cart.total:3"), 10, 0.01);
    fixture.scope.frames = FRAME_MODE_NATIVE;
    assert_float_equal(get_self(&fixture, "runtime", "native"), 100, 0.01);
    fixture.scope = (struct scope){.dsos = "cart.py,libz.so"};
    assert_float_equal(get_self(&fixture, "dso", "cart.py"), 100 * 7 / 9.0, 0.01);
    fixture.scope.frames = FRAME_MODE_ALL;
    assert_float_equal(get_self(&fixture, "dso", "libz.so"), 100, 0.01);
    query_fixture_deinit(&fixture);
}

TEST(a_stack_without_a_shown_frame_keeps_its_leaf)
{
    struct query_fixture fixture;
    query_fixture_init(&fixture, (struct histogram_options){});
    synthetic_run_add_samples(fixture.run, "app;outer_[j];inner_[j]", 1);
    synthetic_run_add_samples(fixture.run, "app;outer_[j];inner_[j];leaf", 1);
    synthetic_run_advance(fixture.run, SECOND);
    assert_folded(&fixture.run->sink, FRAME_MODE_MIXED, "app;inner 1000000\napp;leaf 1000000\n");
    query_fixture_deinit(&fixture);
}

// As "LINE=SELF/TOTAL:TEXT|", in milliseconds.
static char *format_annotation(struct query_fixture *fixture, bool has_source)
{
    query_fixture_build_table(fixture, "symbol", nullptr);
    struct code_range range;
    assert_true(code_range_find_function(
        fixture->profile, hits_find_function(fixture->profile, "Cart.total")->id, &range));
    struct annotation *annotation = annotation_create(range, 0);
    annotation_update(annotation, fixture->profile);
    assert_int_equal(!annotation->unavailable_reason, has_source);
    char *text = alloc_string("");
    for (size_t i = 0; i < arrlenu(annotation->items); i++) {
        const struct annotation_item *item = &annotation->items[i];
        alloc_append(&text, "%u=%g/%g:%s|", item->source.line, item->period / 1e6,
                     item->total_period / 1e6, item->source.text ?: "");
    }
    annotation_destroy(annotation);
    return text;
}

TEST(annotation_gives_each_line_its_self_and_total)
{
    struct query_fixture fixture;
    init_fixture(&fixture);
    AUTO_FREE char *without_source = format_annotation(&fixture, false);
    assert_string_equal(without_source, "3=1/1:|4=6/6:|6=0/2:|");

    FILE *source = fopen("cart.py", "w");
    if (!source)
        abort();
    fputs("\xef\xbb\xbf"
          "class Cart:\r\n\tdef total():\r\n\t\tfor x in y:\r\n\t\t\tn += x\r\n\r\n"
          "\t\tpack(n)\r\n\tend\r\n\tdef next():",
          source);
    fclose(source);
    AUTO_FREE char *with_source = format_annotation(&fixture, true);
    assert_string_equal(with_source,
                        "2=0/0:    def total():|3=1/1:        for x in y:|"
                        "4=6/6:            n += x|5=0/0:|6=0/2:        pack(n)|7=0/0:    end|");
    unlink("cart.py");
    query_fixture_deinit(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mode_shows_its_frames_in_a_profile_saved_in_any_mode),
        cmocka_unit_test(keys_and_filters_follow_the_mode_in_one_engine),
        cmocka_unit_test(a_stack_without_a_shown_frame_keeps_its_leaf),
        TEST_IN_DIRECTORY(annotation_gives_each_line_its_self_and_total),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
