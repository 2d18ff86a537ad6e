// HotSpot's encodings and Java's names.
#include "sampler/runtime/jvm/cache_entry.h"
#include "sampler/runtime/jvm/encoding.h"
#include "symbols/jit/java_name.h"
#include "tests/support/unit.h"

static const uint32_t VERSIONS[] = {8, 17, 21, 25};

static void encode_integer(uint8_t **out, uint32_t value, uint32_t version)
{
    uint32_t bias = version >= 20, low_count = 192 - bias;
    for (int i = 0; i < 4 && value >= low_count; i++) {
        value -= low_count;
        arrput(*out, 192 + value % 64);
        value /= 64;
    }
    arrput(*out, value + bias);
}

static void encode_delta(uint8_t **out, int32_t delta, uint32_t version)
{
    encode_integer(out, delta < 0 ? -2 * delta - 1 : 2 * delta, version);
}

static uint32_t decode_text(const char *text, size_t size, uint32_t version)
{
    struct bytes bytes = bytes_of(text, size);
    uint32_t value = jvm_decode_integer(&bytes, version);
    assert_false(bytes.failed);
    assert_int_equal(bytes.size, 0);
    return value;
}

TEST(integers_have_known_encodings)
{
    assert_int_equal(decode_text("\x00", 1, 17), 0);
    assert_int_equal(decode_text("\xbf", 1, 17), 191);
    assert_int_equal(decode_text("\xc0\x00", 2, 17), 192);
    assert_int_equal(decode_text("\x01", 1, 21), 0);
    assert_int_equal(decode_text("\xbf", 1, 21), 190);
    assert_int_equal(decode_text("\xc0\x01", 2, 21), 191);
}

TEST(integers_round_trip)
{
    struct random random = {1};
    for (size_t i = 0; i < 20000; i++) {
        uint32_t version = VERSIONS[i % countof(VERSIONS)];
        uint32_t value = (uint32_t)random_next(&random) >> random_below(&random, 32);
        AUTO_ARRAY uint8_t *encoded = nullptr;
        encode_integer(&encoded, value, version);
        assert_int_equal(decode_text((char *)encoded, arrlenu(encoded), version), value);
    }
}

// The entries have distinct bytecode indexes, in an order that is mostly ascending.
static void check_random_line_table(struct random *random, uint32_t version)
{
    uint32_t lines[400] = {};
    AUTO_ARRAY uint8_t *table = nullptr;
    int32_t index = 0, line = 0;
    for (uint32_t count = random_below(random, 40); count; count--) {
        bool is_near = random_below(random, 4);
        int32_t next_index = is_near ? index + random_below(random, 9) : random_below(random, 400);
        int32_t next_line =
            1 + (is_near ? line + random_below(random, 6) : random_below(random, 60000));
        if (next_index >= (int32_t)countof(lines) || lines[next_index])
            continue;
        arrput(table, is_near ? (next_index - index) << 3 | (next_line - line) : 0xff);
        if (!is_near) {
            encode_delta(&table, next_index - index, version);
            encode_delta(&table, next_line - line, version);
        }
        index = next_index;
        line = next_line;
        lines[index] = line;
    }
    arrput(table, 0);
    uint32_t expected = 0;
    for (size_t i = 0; i < countof(lines); i++) {
        expected = lines[i] ?: expected;
        assert_int_equal(jvm_find_line(bytes_of(table, arrlenu(table)), version, i), expected);
    }
    assert_int_equal(jvm_find_line(bytes_of(table, arrlenu(table) - 1), version, countof(lines)),
                     0);
}

TEST(a_bytecode_has_the_line_of_the_nearest_entry_before_it)
{
    struct random random = {2};
    for (size_t i = 0; i < 200; i++)
        check_random_line_table(&random, VERSIONS[i % countof(VERSIONS)]);
}

TEST(class_names_have_no_addresses_or_lambda_numbers)
{
    static const char *const cases[][2] = {
        {"java/util/HashMap$TreeNode", "java.util.HashMap$TreeNode"},
        {"a/B$1", "a.B$1"},
        {"a/B$$Lambda$12", "a.B$$Lambda"},
        {"a/B$$Lambda$12/1831932724", "a.B$$Lambda"},
        {"a/B$$Lambda$12+0x0000000800c01000", "a.B$$Lambda"},
        {"a/B$$Lambda+0x00007f0000c01000", "a.B$$Lambda"},
        {"a/B$$Lambda$Helper", "a.B$$Lambda$Helper"},
        {"java/lang/invoke/LambdaForm$MH+0x0000000800c01000", "java.lang.invoke.LambdaForm$MH"},
    };
    for (size_t i = 0; i < countof(cases); i++) {
        AUTO_FREE char *name = alloc_string(cases[i][0]);
        java_name_normalize_class(name);
        assert_string_equal(name, cases[i][1]);
    }
}

TEST(perf_map_entries_get_the_names_of_decoded_frames)
{
    static const char *const cases[][2] = {
        {"java.lang.Object java.util.HashMap.get(java.lang.Object)", "java.util.HashMap.get"},
        {"void a.B.<init>()", "a.B.<init>"},
        {"void a.B$$Lambda$1/0x00007f0000c01000.run()", "a.B$$Lambda.run"},
        {"StubRoutines (2)", "StubRoutines (2)"},
        {"Interpreter", "Interpreter"},
        {"a(b c.d", "a(b c.d"},
    };
    AUTO_ARENA struct arena strings = {};
    for (size_t i = 0; i < countof(cases); i++)
        assert_string_equal(java_name_from_perf_map(cases[i][0], &strings), cases[i][1]);
}

TEST(an_address_is_ambiguous_only_just_after_a_sampled_value_was_replaced)
{
    struct jvm_cache_entry entry = {};
    jvm_cache_entry_update(&entry, 7, 1, 1);
    assert_true(jvm_cache_entry_use(&entry, 1));
    jvm_cache_entry_update(&entry, 7, 2, 2);
    assert_true(jvm_cache_entry_use(&entry, 2));
    jvm_cache_entry_update(&entry, 8, 3, 3);
    assert_false(jvm_cache_entry_use(&entry, 3));
    assert_false(jvm_cache_entry_use(&entry, 4));
    assert_true(jvm_cache_entry_use(&entry, 5));
    jvm_cache_entry_update(&entry, 9, 4, 100);
    assert_true(jvm_cache_entry_use(&entry, 100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_have_known_encodings),
        cmocka_unit_test(integers_round_trip),
        cmocka_unit_test(a_bytecode_has_the_line_of_the_nearest_entry_before_it),
        cmocka_unit_test(class_names_have_no_addresses_or_lambda_numbers),
        cmocka_unit_test(perf_map_entries_get_the_names_of_decoded_frames),
        cmocka_unit_test(an_address_is_ambiguous_only_just_after_a_sampled_value_was_replaced),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
