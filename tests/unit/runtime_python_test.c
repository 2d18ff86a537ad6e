// CPython's line tables. tests/live/runtime_python_test.sh checks the rest on real interpreters.
#include "base/alloc.h"
#include "sampler/runtime/python/line_table.h"
#include "tests/support/unit.h"

static constexpr int32_t FIRST_LINE = 5000;
static constexpr uint32_t UNIT_SIZE = 2;

static uint32_t find_line(const struct python_line_range *ranges, uint32_t offset)
{
    return python_line_table_find_line(ranges, arrlenu(ranges), offset);
}

static void append_pair(uint8_t **table, uint32_t size, int line_delta)
{
    arrput(*table, size);
    arrput(*table, (uint8_t)line_delta);
}

// Adds entries without instructions until `*line_delta` fits into one.
static void append_large_delta(uint8_t **table, int *line_delta)
{
    while (abs(*line_delta) > INT8_MAX) {
        int step = *line_delta > 0 ? INT8_MAX : -INT8_MAX;
        append_pair(table, 0, step);
        *line_delta -= step;
    }
}

static void append_varint(uint8_t **table, uint32_t value)
{
    for (; value >= 0x40; value >>= 6)
        arrput(*table, 0x40 | (value & 0x3f));
    arrput(*table, value);
}

static void append_location(uint8_t **table, uint32_t unit_count, bool has_line, int line_delta,
                            struct random *random)
{
    unsigned kind = 13 + random_below(random, 2);
    if (!has_line)
        kind = 15;
    else if (line_delta >= 0 && line_delta <= 2 && random_below(random, 2))
        kind = line_delta || random_below(random, 2) ? 10 + (unsigned)line_delta
                                                     : random_below(random, 10);
    arrput(*table, 0x80 | kind << 3 | (unit_count - 1));
    if (kind == 13 || kind == 14)
        append_varint(table, line_delta < 0 ? -line_delta << 1 | 1 : line_delta << 1);
    unsigned column_byte_count = kind < 10 ? 1 : kind < 13 ? 2 : 0;
    for (unsigned i = 0; i < column_byte_count; i++)
        arrput(*table, random_below(random, 0x80));
    for (unsigned i = 0; kind == 14 && i < 3; i++)
        append_varint(table, random_below(random, 5000));
}

// Encodes `unit_count` code units whose line differs from the last one by `line_delta`.
static void append_entry(uint8_t **table, enum python_line_format format, uint32_t unit_count,
                         bool has_line, int line_delta, struct random *random)
{
    if (format == PYTHON_LINE_FORMAT_LOCATIONS) {
        append_location(table, unit_count, has_line, line_delta, random);
        return;
    }
    append_large_delta(table, &line_delta);
    if (format == PYTHON_LINE_FORMAT_LNOTAB) {
        append_pair(table, 0, line_delta);
        append_pair(table, unit_count * UNIT_SIZE, 0);
    } else {
        append_pair(table, unit_count * UNIT_SIZE, has_line ? line_delta : INT8_MIN);
    }
}

TEST(random_tables_give_their_lines)
{
    struct random random = {1};
    for (unsigned round = 0; round < 600; round++) {
        enum python_line_format format = round % 3;
        AUTO_ARRAY uint8_t *table = nullptr;
        AUTO_ARRAY uint32_t *expected_lines = nullptr;
        int line = FIRST_LINE;
        for (unsigned count = random_below(&random, 16); count; count--) {
            uint32_t unit_count = 1 + random_below(&random, 8);
            bool has_line = format == PYTHON_LINE_FORMAT_LNOTAB || random_below(&random, 5);
            uint32_t span = random_below(&random, 4) ? 3 : 300;
            int line_delta = has_line ? (int)random_below(&random, 2 * span) - (int)span : 0;
            line += line_delta;
            append_entry(&table, format, unit_count, has_line, line_delta, &random);
            for (uint32_t i = 0; i < unit_count; i++)
                arrput(expected_lines, has_line ? line : 0);
        }
        arrput(expected_lines, format == PYTHON_LINE_FORMAT_LNOTAB ? line : 0); // After the end.
        AUTO_ARRAY struct python_line_range *ranges =
            python_line_table_decode(format, bytes_of(table, arrlenu(table)), FIRST_LINE);
        for (size_t i = 0; i < arrlenu(expected_lines); i++)
            assert_int_equal(find_line(ranges, i * UNIT_SIZE), expected_lines[i]);
    }
}

TEST(a_truncated_entry_has_no_line)
{
    static const uint8_t pairs[] = {4, 1, 2}, locations[] = {0xd9, 0, 0, 0xe8, 0x42};
    for (enum python_line_format format = 0; format <= PYTHON_LINE_FORMAT_LOCATIONS; format++) {
        struct bytes table = format == PYTHON_LINE_FORMAT_LOCATIONS
                                 ? bytes_of(locations, sizeof locations)
                                 : bytes_of(pairs, sizeof pairs);
        AUTO_ARRAY struct python_line_range *ranges =
            python_line_table_decode(format, table, FIRST_LINE);
        assert_int_equal(find_line(ranges, 2), FIRST_LINE + (format != PYTHON_LINE_FORMAT_LNOTAB));
        assert_int_equal(find_line(ranges, 4), 0);
    }
}

TEST(random_bytes_give_ascending_ranges)
{
    struct random random = {2};
    for (unsigned round = 0; round < 3000; round++) {
        uint64_t words[8];
        for (size_t i = 0; i < countof(words); i++)
            words[i] = random_next(&random);
        AUTO_ARRAY struct python_line_range *ranges = python_line_table_decode(
            round % 3, bytes_of(words, random_below(&random, sizeof words)), (int32_t)words[0]);
        assert_int_equal(ranges[0].offset, 0);
        for (size_t i = 1; i < arrlenu(ranges); i++)
            assert_true(ranges[i].offset > ranges[i - 1].offset && ranges[i].line <= INT32_MAX);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_tables_give_their_lines),
                                       cmocka_unit_test(a_truncated_entry_has_no_line),
                                       cmocka_unit_test(random_bytes_give_ascending_ranges)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
