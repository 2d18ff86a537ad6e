#include "agg/formats/import/content.h"
#include "agg/query/table/order.h"
#include "base/alloc.h"
#include "symbols/lookup.h"
#include "symbols/object.h"
#include "tests/support/import_assertions.h"
#include "tests/support/unit.h"

#define ZLIB_CONST
#include <zlib.h>

#define CLEAN "app;main;operator new(unsigned long) 7\napp;main;read;sys_read_[k] 30\n"

// The total of a function, as a percentage; -1 if it has no row.
static double get_total_percent(const char *text, const char *function)
{
    AUTO_IMPORTED struct imported imported = imported_from(text, strlen(text));
    struct query_result rows =
        query_table(imported.profile, &(struct ranking){.keys = {1, {KEY_SYMBOL}}});
    const struct table *table = rows.table;
    double total = -1;
    for (size_t i = 0; i < table->row_count; i++)
        if (strcmp(table_get_row(table, i)->function->name, function) == 0)
            total = table_get_number(table, table_get_row(table, i),
                                     (struct column){.kind = COLUMN_TOTAL});
    query_result_deinit(&rows);
    return total;
}

// Appends a gzip member to an stb_ds array.
static void append_gzip(uint8_t **out, const void *data, size_t size)
{
    z_stream zip = {.next_in = data, .avail_in = size};
    deflateInit2(&zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
    zip.avail_out = deflateBound(&zip, size);
    zip.next_out = arraddnptr(*out, zip.avail_out);
    assert_int_equal(deflate(&zip, Z_FINISH), Z_STREAM_END);
    stbds_header(*out)->length -= zip.avail_out;
    deflateEnd(&zip);
}

TEST(stacks_are_written_by_name_with_their_periods)
{
    struct synthetic_run *run = synthetic_run_create((struct histogram_options){0});
    synthetic_run_add_samples(run, "app;main;work+1", 2);
    synthetic_run_add_samples(run, "app;main;work+2", 1);
    synthetic_run_add_samples(run, "app;main", 4);
    synthetic_run_add_samples(run, "app;[truncated];read@libc.so.6;sys_read_[k]", 5);
    synthetic_run_advance(run, SECOND);
    struct query_result result = query_sink(&run->sink, &(struct scope){0});
    const struct profile *profile = result.profile;
    AUTO_FREE char *text = profile_write_folded(profile);
    assert_string_equal(text, "app;[truncated];read;sys_read_[k] 5000000\n"
                              "app;main 4000000\n"
                              "app;main;work 3000000\n");
    query_result_deinit(&result);
    synthetic_run_destroy(run);
}

TEST(bom_crlf_comments_and_titles_are_ignored)
{
    assert_reads_as(CLEAN, CLEAN);
    assert_reads_as("\xef\xbb\xbf" CLEAN, CLEAN);
    assert_reads_as("stack weight\n\n" CLEAN, CLEAN);
    assert_reads_as("Profile of May 2024\n" CLEAN, CLEAN);
    assert_reads_as("# by;somebody 1\n" CLEAN "# end\n", CLEAN);
    assert_reads_as("\r\napp;main;read;sys_read_[k]\t10.0 \r\n\r\n"
                    "app;main;operator new(unsigned long)   7\r\n"
                    "app;main;idle 0\r\napp;main;read;sys_read_[k] 20",
                    CLEAN);
}

TEST(the_first_name_is_a_command_unless_detected_as_a_function)
{
    assert_near(get_total_percent("app;work 3\napp;rest 1\n", "app"), -1, 0);
    assert_near(get_total_percent("main;_start;work 3\n", "main"), -1, 0);
    assert_near(get_total_percent("app;main;work 3\napp 1\n", "app"), -1, 0);
    assert_near(get_total_percent("main;work 3\nmain;rest 1\n", "main"), 100, 0);
    assert_near(get_total_percent("a 1\na;b 3\n", "a"), 100, 0);
    assert_near(get_total_percent("run (app.py:3);work (app.py:9) 3\n", "run (app.py:3)"), 100, 0);
    assert_reads_as("main 1\nmain;work 3\n", "main 1\nmain;work 3\n");
}

TEST(markers_and_unnamed_code_are_recognised)
{
    const char *text = "app;[truncated];[libz.so.1+0x3a40] 3\napp;main 1\n";
    AUTO_IMPORTED struct imported imported = imported_from(text, strlen(text));
    const struct event_sums *sums = &imported.profile->summary.sums[0];
    assert_near(sums->samples, 4, 0);
    assert_near(sums->truncated.samples, 3, 0);
    assert_near(sums->unnamed.samples, 3, 0);
    assert_reads_as(text, text);
}

TEST(a_stack_past_the_depth_limit_keeps_its_leaf_and_is_marked)
{
    AUTO_ARRAY char *text = nullptr;
    for (size_t i = 0; i < STACK_DEPTH_MAX + 9; i++)
        memcpy(arraddnptr(text, 2), i % 2 ? "f;" : "g;", 2);
    memcpy(arraddnptr(text, 6), "leaf 1", 6);
    AUTO_IMPORTED struct imported imported = imported_from(text, arrlenu(text));
    AUTO_FREE char *written = profile_write_folded(imported.profile);
    assert_memory_equal(written, "g;[truncated];", strlen("g;[truncated];"));
    assert_non_null(strstr(written, ";leaf 1\n"));
}

TEST(a_long_file_loses_nothing_between_its_blocks)
{
    const char *line = "app;main;some_function_with_a_long_name 1\r\n";
    const size_t count = 150000;
    AUTO_ARRAY char *text = nullptr;
    for (size_t i = 0; i < count; i++)
        memcpy(arraddnptr(text, strlen(line)), line, strlen(line));
    assert_bytes_read_as(text, arrlenu(text), "app;main;some_function_with_a_long_name 150000\n");
    memset(arraddnptr(text, 5 * MIB), 'x', 5 * MIB);
    assert_bytes_rejected(text, arrlenu(text), "line 150001 is over the limit");
}

static void make_random_name(struct random *random, char name[16])
{
    static const char *const pieces[] = {"a",  "b",    ";",    " ", "#", "\"", "<",
                                         "\n", "\x1b", "\xff", "é", "1", "\\"};
    *name = 0;
    for (uint32_t count = 1 + random_below(random, 4); count--;)
        name = stpcpy(name, pieces[random_below(random, countof(pieces))]);
}

static void add_random_stack(struct synthetic_run *run, struct object *object,
                             struct random *random)
{
    char comm[16];
    make_random_name(random, comm);
    struct sample_task task = synthetic_run_make_task(comm, 1, 1);
    struct frame frames[6];
    size_t depth = 1 + random_below(random, countof(frames));
    for (size_t i = 0; i < depth; i++)
        frames[i] = (struct frame){.object = object, .offset = random_below(random, 24)};
    struct sample sample = {
        run->now,      1 + random_below(random, 1 << 30), 1, .task = &task, .frames = frames,
        .depth = depth};
    histogram_add_sample(run->sink.histogram, &sample);
}

TEST(output_round_trips_to_the_same_text)
{
    for (uint64_t seed = 0; seed < 50; seed++) {
        struct random random = {seed};
        struct synthetic_run *run = synthetic_run_create((struct histogram_options){0});
        struct object *object = objects_create_defined(run->sink.objects, "app", nullptr, seed % 2);
        for (file_offset offset = 0; offset < 20; offset++) {
            char name[16];
            make_random_name(&random, name);
            object_define(object, offset, &(struct lookup_symbol){name, offset, .size = 1},
                          nullptr);
        }
        for (int i = 0; i < 40; i++)
            add_random_stack(run, object, &random);
        synthetic_run_advance(run, SECOND);
        struct query_result result = query_sink(&run->sink, &(struct scope){0});
        const struct profile *profile = result.profile;
        AUTO_FREE char *text = profile_write_folded(profile);
        assert_reads_as(text, text);
        query_result_deinit(&result);
        object_unref(object);
        synthetic_run_destroy(run);
    }
}

TEST(gzip_is_expanded_within_limits)
{
    AUTO_ARRAY uint8_t *compressed = nullptr;
    append_gzip(&compressed, CLEAN, 10);
    append_gzip(&compressed, &CLEAN[10], strlen(CLEAN) - 10);
    assert_bytes_read_as(compressed, arrlenu(compressed), CLEAN);
    assert_bytes_rejected(compressed, arrlenu(compressed) - 3, "unexpected end of file");
    arrlast(compressed) ^= 1;
    assert_bytes_rejected(compressed, arrlenu(compressed), "damaged");

    AUTO_FREE char *zeros = alloc_zeroed(1, 8 * MIB);
    arrclear(compressed);
    for (size_t size = 0; size <= CONTENT_UNCHECKED_BYTES; size += 8 * MIB)
        append_gzip(&compressed, zeros, 8 * MIB);
    assert_bytes_rejected(compressed, arrlenu(compressed), "200 times");
}

TEST(invalid_text_is_rejected_with_the_cause)
{
    ASSERT_REJECTED("", "is empty");
    ASSERT_REJECTED("hello\nworld\n", "not a profile");
    ASSERT_REJECTED("\xff\xfe"
                    "a\0;\0b\0 \0001\0",
                    "UTF-16");
    ASSERT_REJECTED("a;b 1 2\na;c 3 4\n", "two weights");
    ASSERT_REJECTED("a;b 1\n\na;c\n", "line 3");
    ASSERT_REJECTED("a;b 1\na;c 1,5\n", "line 2");
    ASSERT_REJECTED("a;b 1\na;c -1\n", "line 2");
    ASSERT_REJECTED("a;c 1,5\na;b 1\n", "line 1");
    ASSERT_REJECTED("a;b 1\na;c 99999999999999999999\n", "line 2");
    ASSERT_REJECTED("a;b 9000000000000000000\na;c 9000000000000000000\n", "2^63");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_are_written_by_name_with_their_periods),
        cmocka_unit_test(bom_crlf_comments_and_titles_are_ignored),
        cmocka_unit_test(the_first_name_is_a_command_unless_detected_as_a_function),
        cmocka_unit_test(markers_and_unnamed_code_are_recognised),
        cmocka_unit_test(a_stack_past_the_depth_limit_keeps_its_leaf_and_is_marked),
        cmocka_unit_test(a_long_file_loses_nothing_between_its_blocks),
        cmocka_unit_test(output_round_trips_to_the_same_text),
        cmocka_unit_test(gzip_is_expanded_within_limits),
        cmocka_unit_test(invalid_text_is_rejected_with_the_cause),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
