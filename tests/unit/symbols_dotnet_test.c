// A synthetic ReadyToRun assembly, whose one section has RVAs equal to its file offsets.
#include "tests/support/symbol_fixtures.h"
#include "tests/support/unit.h"

enum {
    CLI_HEADER = 0x200,
    NATIVE_HEADER = 0x280,
    FUNCTIONS = 0x300,
    ENTRY_POINTS = 0x380,
    INSTANCES = 0x3c0,
    METADATA = 0x400,
    TABLES = 0x480,
    STRINGS = 0x600,
    BLOBS = 0x680,
    CODE = 0x700,
    FUNCTION_SIZE = 16,
    FUNCTION_COUNT = 6,
    IMAGE_SIZE = 0x800,
};

#define PUT(offset, type, ...)                                                                     \
    memcpy(image + (offset), (const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__}))

static void put_pe_headers(uint8_t image[IMAGE_SIZE])
{
    PUT(0, char, 'M', 'Z');
    PUT(0x3c, uint32_t, 0x40, 0x4550);
    PUT(0x44, uint16_t, 0x8664 ^ 0x7b79, 1, [8] = 240, [10] = 0x20b);
    PUT(0x58 + 112 + 14 * 8, uint32_t, CLI_HEADER, 72);
    PUT(0x58 + 240 + 8, uint32_t, IMAGE_SIZE - CLI_HEADER, CLI_HEADER, IMAGE_SIZE - CLI_HEADER,
        CLI_HEADER);
    PUT(CLI_HEADER, uint32_t, 72, 0, METADATA, CODE - METADATA, [16] = NATIVE_HEADER, 52);
}

// The methods App.Parser.Run(int), Run(string[]), Find<T>() and App.Parser+State.Next().
static void put_metadata(uint8_t image[IMAGE_SIZE])
{
    static const char strings[] = "\0App\0Parser\0State\0Run\0Find\0Next";
    enum { APP = 1, PARSER = 5, STATE = 12, RUN = 18, FIND = 22, NEXT = 27 };
    PUT(METADATA, uint32_t, 0x424a5342, 0, 0, 0, 3 << 16, TABLES - METADATA, STRINGS - TABLES);
    memcpy(image + METADATA + 28, "#~", sizeof "#~");
    PUT(METADATA + 32, uint32_t, STRINGS - METADATA, sizeof strings);
    memcpy(image + METADATA + 40, "#Strings", sizeof "#Strings");
    PUT(METADATA + 52, uint32_t, BLOBS - METADATA, CODE - BLOBS);
    memcpy(image + METADATA + 60, "#Blob", sizeof "#Blob");
    memcpy(image + STRINGS, strings, sizeof strings);
    PUT(BLOBS, uint8_t, 0, 4, 0, 1, 0x01, 0x08, 5, 0, 1, 0x01, 0x1d, 0x0e);
    PUT(TABLES + 8, uint64_t, 1 << 2 | 1 << 6 | (uint64_t)1 << 41);
    PUT(TABLES + 24, uint32_t, 2, 4, 1);
    enum { TYPES = TABLES + 36, METHODS = TYPES + 2 * 14, NESTED = METHODS + 4 * 14 };
    PUT(TYPES, uint16_t, 0, 0, PARSER, APP, 0, 1, 1, 0, 0, STATE, 0, 0, 1, 4);
    const uint16_t methods[][2] = {{RUN, 1}, {RUN, 6}, {FIND, 0}, {NEXT, 0}};
    for (size_t i = 0; i < countof(methods); i++)
        PUT(METHODS + 14 * i + 8, uint16_t, methods[i][0], methods[i][1]);
    PUT(NESTED, uint16_t, 2, 1);
}

// An integer below 128 in the native format.
#define NATIVE(value) ((value) << 1)
#define ENTRY(function) NATIVE((function) << 1)

static void put_native_sections(uint8_t image[IMAGE_SIZE])
{
    PUT(NATIVE_HEADER, uint32_t, 0x525452, 0, 0, 3, 102, FUNCTIONS, 12 * FUNCTION_COUNT, 103,
        ENTRY_POINTS, 64, 109, INSTANCES, 64);
    for (uint32_t i = 0; i < FUNCTION_COUNT; i++)
        PUT(FUNCTIONS + 12 * (size_t)i, uint32_t, CODE + i * FUNCTION_SIZE,
            CODE + (i + 1) * FUNCTION_SIZE);
    // Methods 1, 2 and 4 are functions 0, 2 and 3.
    PUT(ENTRY_POINTS, uint8_t, NATIVE(4 << 2), 1, NATIVE(1), NATIVE(1), NATIVE(4 << 2 | 3),
        NATIVE(2 << 2 | 3), ENTRY(0), ENTRY(2), NATIVE(3 << 2), ENTRY(3));
    // One bucket: Find<int> is function 4, and a method of another assembly's type is function 5.
    PUT(INSTANCES, uint8_t, 0, 2, 6, 0, NATIVE(3), 0, NATIVE(6), 0x04, 3, 1, 0x08, ENTRY(4), 0x40,
        0x3f, 1, 0x12, 4, 1, ENTRY(5));
}

static struct object *open_image(struct symbol_fixture *fixture, const char *path,
                                 const uint8_t image[IMAGE_SIZE])
{
    FILE *stream = fixture_open_stream(path, "w");
    fwrite(image, IMAGE_SIZE, 1, stream);
    fclose(stream);
    return fixture_open(fixture, path);
}

static void build_image(uint8_t image[IMAGE_SIZE])
{
    memset(image, 0, IMAGE_SIZE);
    put_pe_headers(image);
    put_metadata(image);
    put_native_sections(image);
}

TEST(each_precompiled_method_is_one_function)
{
    struct symbol_fixture *fixture = *state;
    uint8_t image[IMAGE_SIZE];
    build_image(image);
    struct object *object = open_image(fixture, "App.dll", image);
    const char *const names[FUNCTION_COUNT] = {
        "App.Parser.Run (int)",
        "App.Parser.Run (int)", // Its exception handler.
        "App.Parser.Run (string[])", "App.Parser+State.Next", "App.Parser.Find", "",
    };
    for (size_t i = 0; i < FUNCTION_COUNT; i++) {
        struct lookup_symbol symbol =
            fixture_find_symbol(fixture, object, CODE + i * FUNCTION_SIZE + 5);
        assert_string_equal(symbol.name, names[i]);
        assert_int_equal(symbol.start, CODE + i * FUNCTION_SIZE);
    }
    assert_false(fixture_has_notice(fixture, "App.dll"));
}

TEST(a_damaged_assembly_loses_only_names)
{
    struct symbol_fixture *fixture = *state;
    struct random random = {1};
    size_t named_count = 0;
    for (int i = 0; i < 300; i++) {
        uint8_t image[IMAGE_SIZE];
        build_image(image);
        for (int change = 0; change < 16; change++)
            image[CLI_HEADER + random_below(&random, CODE - CLI_HEADER)] =
                random_below(&random, 256);
        AUTO_FREE char *path = alloc_printf("%d.dll", i);
        struct lookup_symbol symbol =
            fixture_find_symbol(fixture, open_image(fixture, path, image), CODE);
        named_count += *symbol.name != 0;
    }
    assert_in_range(named_count, 1, 299);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_precompiled_method_is_one_function),
        FIXTURE_TEST(a_damaged_assembly_loses_only_names),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
