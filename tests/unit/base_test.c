#include "base/arena.h"
#include "base/line_reader.h"
#include "base/notices.h"
#include "base/sort.h"
#include "base/string_pool.h"
#include "base/text.h"
#include "tests/support/unit.h"

TEST(short_read_failure_is_sticky)
{
    struct bytes bytes = bytes_of("\1\0\0\0abc", 7);
    assert_int_equal(bytes_u32(&bytes), 1);
    assert_string_equal(bytes_string(&bytes), "");
    assert_true(bytes.failed);
    assert_int_equal(bytes_u8(&bytes), 0);

    bytes = bytes_of("12345678", 8);
    assert_null(bytes_take_array(&bytes, (UINT64_MAX >> 3) + 2, 8));
}

TEST(ids_are_dense_and_a_reference_outlives_growth)
{
    struct identity_table table = {0};
    assert_int_equal(identity_table_find(&table, 7), ID_NONE);
    identity_table_intern(&table, 0);
    const identity *early = shared_block_ref(table.keys);
    for (uint32_t round = 0; round < 2; round++)
        for (uint32_t i = 0; i < 50000; i++)
            assert_int_equal(identity_table_intern(&table, (identity)i * 4096), i);
    assert_int_equal(identity_table_find(&table, 8192), 2);
    assert_int_equal(identity_table_find(&table, 1), ID_NONE);
    assert_int_equal(early[1], 4096);
    shared_block_unref(early);
    identity_table_deinit(&table);
}

struct tree_node {
    uint32_t parent, label;
};

TREE_TABLE(node_tree, struct tree_node)
ID_TABLE(node_table, struct tree_node)

TEST(a_tree_table_gives_the_ids_that_a_plain_one_does)
{
    struct random random = {7};
    for (uint32_t longest = 1; longest <= 64; longest *= 4) {
        struct node_tree tree = {0};
        struct node_table table = {0};
        for (int stack = 0; stack < 5000; stack++) {
            struct tree_node node = {ID_NONE, 0};
            for (uint64_t depth = random_below(&random, longest) + 1; depth--;) {
                node.label = random_below(&random, 1 + 100 / longest);
                assert_int_equal(node_tree_find(&tree, node), node_table_find(&table, node));
                uint32_t id = node_tree_intern(&tree, node);
                assert_int_equal(id, node_table_intern(&table, node));
                node.parent = id;
            }
        }
        node_tree_deinit(&tree);
        node_table_deinit(&table);
    }
}

TEST(arena_blocks_are_aligned_and_never_overlap)
{
    constexpr size_t BLOCK_COUNT = 300;
    struct random random = {3};
    AUTO_ARENA struct arena arena = {};
    for (int round = 0; round < 4; round++) {
        uint8_t *blocks[BLOCK_COUNT];
        size_t sizes[BLOCK_COUNT];
        for (size_t i = 0; i < BLOCK_COUNT; i++) {
            sizes[i] = 1 + random_below(&random, i % 50 ? 300 : 200000);
            blocks[i] = memset(arena_allocate(&arena, sizes[i]), (uint8_t)i, sizes[i]);
            assert_int_equal((uintptr_t)blocks[i] % alignof(max_align_t), 0);
            assert_int_equal(strlen(arena_copy_string(&arena, "abcdefg", i % 8)), i % 8);
        }
        for (size_t i = 0; i < BLOCK_COUNT; i++)
            assert_true(blocks[i][0] == (uint8_t)i && blocks[i][sizes[i] - 1] == (uint8_t)i);
        arena_reset(&arena);
    }
}

TEST(string_pool_stores_one_copy)
{
    struct string_pool pool = {0};
    char text[] = "main";
    const char *interned = string_pool_intern_text(&pool, text);
    text[0] = 'p';
    assert_ptr_not_equal(string_pool_intern_text(&pool, text), interned);
    assert_ptr_equal(string_pool_intern_text(&pool, "main"), interned);
    string_pool_deinit(&pool);
}

TEST(text_clean_escapes_control_characters)
{
    AUTO_FREE char *clean = text_clean("a\x1b[2J\xc2\x9b\xff\xc3\xa9\xc0\x80");
    assert_string_equal(clean, "a\\x1b[2J\\xc2\\x9b\\xff\xc3\xa9\\xc0\\x80");
}

TEST(cleaned_text_stays_clean_when_truncated)
{
    struct random random = {1};
    for (int round = 0; round < 20000; round++) {
        char raw[12] = {0};
        for (size_t i = 0; i < sizeof raw - 1; i++)
            raw[i] = (char)random_next(&random);
        AUTO_FREE char *clean = text_clean(raw);
        assert_true(text_is_clean(clean));
        TEXT_COPY(raw, clean);
        assert_true(text_is_clean(raw));
    }
}

TEST(line_reader_accepts_all_line_endings)
{
    const char *files[] = {"a 1\nb\n", "\xef\xbb\xbf\r\na 1\r\n\r\n b\t", "a 1\rb\r\r"};
    for (size_t i = 0; i < countof(files); i++) {
        struct line_reader lines = line_reader_open(bytes_of(files[i], strlen(files[i])));
        struct text_span line;
        assert_true(line_reader_next(&lines, &line) && line.length == 3);
        assert_memory_equal(line.text, "a 1", 3);
        assert_true(line_reader_next(&lines, &line) && line.length == 1 && *line.text == 'b');
        assert_false(line_reader_next(&lines, &line));
    }
}

TEST(notices_replace_by_topic_and_count_what_does_not_fit)
{
    struct notices *notices = notices_create();
    struct notice read[NOTICES_MAX];
    notices_post(notices, "rate", "first");
    notices_post(notices, "rate", "second\n");
    assert_int_equal(notices_read(notices, read), 1);
    assert_string_equal(read[0].text, "second\\x0a");
    notices_withdraw(notices, "rate");
    for (int i = 0; i < NOTICES_MAX + 1; i++)
        notices_post(notices, (char[]){(char)(i + 1), 0}, "%d", i);
    assert_int_equal(notices_read(notices, read), NOTICES_MAX);
    assert_string_equal(read[NOTICES_MAX - 1].text, "2 more notices did not fit");
    notices_destroy(notices);
}

TEST(radix_sorts_match_comparison_order)
{
    enum { COUNT_MAX = 600 };
    struct random random = {2};
    for (int round = 0; round < 60; round++) {
        static char storage[COUNT_MAX][32];
        const char *texts[COUNT_MAX];
        float numbers[COUNT_MAX];
        struct sort_item items[COUNT_MAX];
        uint32_t count = random_below(&random, COUNT_MAX);
        for (uint32_t i = 0; i < count; i++) {
            uint32_t length = random_below(&random, 32);
            for (uint32_t at = 0; at < length; at++)
                storage[i][at] = random_below(&random, 12) ? 'a' : (char)0xe9;
            storage[i][length] = 0;
            texts[i] = storage[i];
            numbers[i] = ((float)random_below(&random, 40) - 20) / 3;
            items[i].index = i;
        }
        sort_by_text(items, count, texts);
        for (uint32_t i = 0; i < count; i++)
            items[i].key = sort_get_descending_key(numbers[items[i].index]);
        sort_by_key(items, count);
        for (uint32_t i = 1; i < count; i++) {
            uint32_t a = items[i - 1].index, b = items[i].index;
            assert_true(numbers[a] > numbers[b] ||
                        (numbers[a] == numbers[b] && strcmp(texts[a], texts[b]) <= 0));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_read_failure_is_sticky),
        cmocka_unit_test(ids_are_dense_and_a_reference_outlives_growth),
        cmocka_unit_test(radix_sorts_match_comparison_order),
        cmocka_unit_test(a_tree_table_gives_the_ids_that_a_plain_one_does),
        cmocka_unit_test(arena_blocks_are_aligned_and_never_overlap),
        cmocka_unit_test(string_pool_stores_one_copy),
        cmocka_unit_test(text_clean_escapes_control_characters),
        cmocka_unit_test(cleaned_text_stays_clean_when_truncated),
        cmocka_unit_test(line_reader_accepts_all_line_endings),
        cmocka_unit_test(notices_replace_by_topic_and_count_what_does_not_fit),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
