// PHP's names and versions, on simulated memory.
#include "base/alloc.h"
#include "sampler/runtime/php/function.h"
#include "sampler/runtime/php/layout.h"
#include "tests/support/unit.h"

static constexpr run_address BASE = 0x10000;
static constexpr size_t SLOT_WORDS = 32;

enum slot { SLOT_NAME, SLOT_CLASS, SLOT_FILE, SLOT_COUNT };

static struct php_names names;
static uint64_t memory[SLOT_COUNT][SLOT_WORDS];

static size_t read_memory(struct runtime_target *, run_address address, void *out, size_t size)
{
    if (address - BASE >= sizeof memory)
        return 0;
    size = MIN(size, sizeof memory - (address - BASE));
    memcpy(out, (const uint8_t *)memory + (address - BASE), size);
    return size;
}

static struct runtime_target target = {.ops =
                                           &(const struct runtime_target_ops){.read = read_memory},
                                       .machine = MACHINE_X86_64,
                                       .path = "/usr/bin/php"};

static run_address get_address(enum slot slot)
{
    return BASE + slot * sizeof memory[0];
}

static struct php_string write_string(enum slot slot, const char *text)
{
    uint64_t hash = 5381;
    for (const char *next = text; *next; next++)
        hash += (hash << 5) + (uint64_t)(signed char)*next;
    memory[slot][0] = UINT64_C(6) << 32;
    memory[slot][1] = hash | UINT64_C(1) << 63;
    memory[slot][2] = strlen(text);
    memcpy(&memory[slot][3], text, strlen(text) + 1);
    return (struct php_string){get_address(slot), memory[slot][1]};
}

static struct php_function write_function(const char *class_name, const char *name)
{
    return (struct php_function){
        .name = name ? write_string(SLOT_NAME, name) : (struct php_string){},
        .class_name = class_name ? write_string(SLOT_CLASS, class_name) : (struct php_string){},
        .file = write_string(SLOT_FILE, "/app/Cart.php"),
        .first_line = 12};
}

// nullptr if the function fails validation.
static const char *get_name(struct php_function function)
{
    struct runtime_symbol symbol = {};
    return php_function_symbolize(&function, &target, &names, &symbol) ? symbol.function : nullptr;
}

TEST(names_are_as_php_writes_them)
{
    assert_string_equal(get_name(write_function("App\\Cart", "total")), "App\\Cart::total");
    assert_string_equal(get_name(write_function(nullptr, "App\\größe")), "App\\größe");
    assert_string_equal(get_name(write_function(nullptr, nullptr)), "{main}");
    assert_string_equal(get_name(write_function("Cart", "App\\{closure}")), "Cart::{closure:12}");
    assert_string_equal(get_name(write_function(nullptr, "{closure:/app/Cart.php:12}")),
                        "{closure:12}");
}

TEST(a_name_is_kept_if_it_is_read_before_its_memory_is_reused)
{
    struct php_function first = write_function("Cart", "total");
    memory[SLOT_NAME][0] = get_address(SLOT_FILE); // The allocator's free list.
    assert_string_equal(get_name(first), "Cart::total");
    struct php_function second = write_function("Cart", "count");
    struct php_function third = write_function("Cart", "clear");
    assert_string_equal(get_name(first), "Cart::total");
    assert_null(get_name(second));
    memory[SLOT_NAME][2] = UINT64_MAX;
    assert_null(get_name(third));
}

TEST(an_unsupported_build_is_named_in_a_notice)
{
    target.notices = notices_create();
    const struct php_layout *layout = nullptr;
    memset(memory, 0, sizeof memory);
    assert_int_equal(php_layout_detect(&target, BASE, &layout), PHP_NOT_STARTED);

    // The registry with one bucket after it, the module, and its version.
    memcpy(memory[0], (uint64_t[]){0, 0, BASE + 32, UINT64_C(1) << 32, get_address(SLOT_CLASS)},
           40);
    uint64_t *module = memory[SLOT_CLASS];
    module[0] = UINT64_C(20180731) << 32;
    module[11] = get_address(SLOT_FILE);
    memcpy(memory[SLOT_FILE], "7.3.33", sizeof "7.3.33");
    assert_int_equal(php_layout_detect(&target, BASE, &layout), PHP_UNSUPPORTED);
    static struct notice notices[NOTICES_MAX];
    assert_int_equal(notices_read(target.notices, notices), 1);
    assert_non_null(strstr(notices[0].text, "PHP 7.3.33 in /usr/bin/php"));

    module[0] = UINT64_C(20250925) << 32;
    module[1] = 1 << 8;
    assert_int_equal(php_layout_detect(&target, BASE, &layout), PHP_UNSUPPORTED);
    assert_null(layout);
    module[1] = 0;
    assert_int_equal(php_layout_detect(&target, BASE, &layout), PHP_SUPPORTED);
    notices_destroy(target.notices);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_as_php_writes_them),
        cmocka_unit_test(a_name_is_kept_if_it_is_read_before_its_memory_is_reused),
        cmocka_unit_test(an_unsupported_build_is_named_in_a_notice),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
