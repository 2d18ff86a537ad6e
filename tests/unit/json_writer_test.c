#include "ui/export/json_writer.h"

#include "base/alloc.h"
#include "tests/support/unit.h"

#include <jansson.h>
#include <math.h>

// The text that `call` writes to `json`, to free.
#define WRITTEN(call)                                                                              \
    ({                                                                                             \
        char *written = nullptr;                                                                   \
        size_t size;                                                                               \
        FILE *stream = open_memstream(&written, &size);                                            \
        struct json_writer json = {.stream = stream};                                              \
        call;                                                                                      \
        fclose(stream);                                                                            \
        written;                                                                                   \
    })

static void assert_decimal(double number, const char *expected)
{
    AUTO_FREE char *text = WRITTEN(json_write_decimal(&json, nullptr, number));
    assert_string_equal(text, expected);
}

TEST(numbers_have_one_to_four_places)
{
    assert_decimal(75, "75.0");
    assert_decimal(0.0105, "0.0105");
    assert_decimal(-0.25, "-0.25");
    assert_decimal(-0.00001, "0.0");
    assert_decimal(99.99996, "100.0");
    assert_decimal(NAN, "null");
    assert_decimal(-INFINITY, "null");
    AUTO_FREE char *minimum = WRITTEN(json_write_integer(&json, nullptr, INT64_MIN));
    assert_string_equal(minimum, "-9223372036854775808");
}

TEST(numbers_of_every_size_read_back)
{
    for (int power = -20; power < 600; power++) {
        double number = pow(-3.1, power);
        AUTO_FREE char *text = WRITTEN(json_write_decimal(&json, nullptr, number));
        json_auto_t *read = json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, nullptr);
        assert_non_null(read);
        assert_near(json_number_value(read), number, 0.0001 + fabs(number) * 1e-15);
    }
}

TEST(text_reads_back_and_holds_no_markup)
{
    const char *name = "\"</script>\\x1b & é]]>\t\x01";
    AUTO_FREE char *text =
        WRITTEN(json.is_embedded = true; json_write_string(&json, nullptr, name));
    assert_null(strpbrk(text, "<>&"));
    json_auto_t *read = json_loads(text, JSON_DECODE_ANY, nullptr);
    assert_non_null(read);
    assert_string_equal(json_string_value(read), name);
}

// Writes a random value, and returns the same as a jansson value.
static json_t *write_random_value(struct json_writer *json, const char *key, struct random *random,
                                  int depth)
{
    static const char *const keys[] = {"a", "\"b\"", "c\\", "é\n"};
    uint32_t type = random_below(random, depth < 4 ? 6 : 4), count = random_below(random, 5);
    int64_t integer = (int64_t)random_next(random) >> random_below(random, 64);
    double real = (double)integer * pow(10, (double)random_below(random, 60) - 30);
    switch (type) {
    case 0:
        json_write_integer(json, key, integer);
        return json_integer(integer);
    case 1:
        json_write_real(json, key, real);
        return json_real(real);
    case 2:
        json_write_bool(json, key, count);
        return json_boolean(count);
    case 3:
        json_write_string(json, key, count ? keys[count - 1] : nullptr);
        return count ? json_string(keys[count - 1]) : json_null();
    case 4:
        json_t *array = json_array();
        json_begin_array(json, key);
        for (uint32_t i = 0; i < count; i++)
            json_array_append_new(array, write_random_value(json, nullptr, random, depth + 1));
        json_end_array(json);
        return array;
    default:
        json_t *object = json_object();
        json_begin_object(json, key);
        for (uint32_t i = 0; i < count; i++)
            json_object_set_new(object, keys[i],
                                write_random_value(json, keys[i], random, depth + 1));
        json_end_object(json);
        return object;
    }
}

TEST(random_documents_match_jansson)
{
    for (uint64_t seed = 0; seed < 2000; seed++) {
        json_auto_t *value = nullptr;
        AUTO_FREE char *text =
            WRITTEN(value = write_random_value(&json, nullptr, &(struct random){seed}, 0));
        AUTO_FREE char *expected = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        assert_string_equal(text, expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_have_one_to_four_places),
        cmocka_unit_test(numbers_of_every_size_read_back),
        cmocka_unit_test(random_documents_match_jansson),
        cmocka_unit_test(text_reads_back_and_holds_no_markup),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
