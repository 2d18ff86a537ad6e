// The tables and the parsers of text, on synthetic input.
#include "symbols/jit/formats.h"
#include "symbols/kernel/kallsyms.h"
#include "symbols/naming/demangle.h"
#include "symbols/table/listing.h"
#include "tests/support/unit.h"

#include <sys/mman.h>

static struct arena strings;

static void add_symbol(struct symbol_table_builder *builder, const char *name, uint64_t start,
                       uint64_t size, enum symbol_rank rank)
{
    symbol_table_add(builder, (struct symbol_table_entry){name, strlen(name), start,
                                                          size ? size : 1000, !size, .rank = rank});
}

static const char *find_name(const struct symbol_table *table, uint64_t address)
{
    struct lookup_symbol symbol = {.name = "nothing"};
    symbol_table_find(table, address, &symbol, &strings);
    return symbol.name ? symbol.name : "unnamed";
}

TEST(aliases_labels_and_unwind_entries_merge_into_functions)
{
    struct symbol_table_builder builder = {0};
    add_symbol(&builder, "assembly", 300, 0, SYMBOL_RANK_GLOBAL);
    add_symbol(&builder, "", 400, 10, SYMBOL_RANK_UNNAMED);
    add_symbol(&builder, "__libc_malloc", 100, 100, SYMBOL_RANK_GLOBAL);
    add_symbol(&builder, "malloc", 100, 100, SYMBOL_RANK_GLOBAL);
    add_symbol(&builder, "weak_alias", 100, 100, SYMBOL_RANK_WEAK);
    add_symbol(&builder, "", 100, 100, SYMBOL_RANK_UNNAMED);
    add_symbol(&builder, "label", 120, 0, SYMBOL_RANK_LOCAL);
    add_symbol(&builder, "nested", 150, 10, SYMBOL_RANK_LOCAL);
    struct symbol_table table = symbol_table_finish(&builder);
    const struct {
        uint64_t address;
        const char *name;
    } expected[] = {{99, "nothing"},   {100, "malloc"},  {125, "malloc"},
                    {150, "nested"},   {199, "malloc"},  {200, "nothing"},
                    {399, "assembly"}, {400, "unnamed"}, {410, "nothing"}};
    for (size_t i = 0; i < countof(expected); i++)
        assert_string_equal(find_name(&table, expected[i].address), expected[i].name);
    symbol_table_deinit(&table);
}

// Names share their beginnings, and some symbols have none.
static void generate_name(char *name, size_t size, size_t index)
{
    snprintf(name, index % 5 ? size : 1, "%.*s%zu", (int)(index * 7 % 19), "_ZN5space4Type4sort",
             index % 11);
}

TEST(packed_symbols_are_found_whatever_their_order)
{
    enum { COUNT = 1000, STRIDE = 377, SPACING = 1 << 20 };
    struct symbol_table_builder builder = {0};
    char name[32];
    for (size_t added = 0; added < COUNT; added++) {
        size_t i = added * STRIDE % COUNT;
        generate_name(name, sizeof name, i);
        add_symbol(&builder, name, (i + 1) * SPACING, i + 1, SYMBOL_RANK_GLOBAL);
    }
    struct symbol_table table = symbol_table_finish(&builder);
    for (size_t i = COUNT; i--;) {
        uint64_t start = (i + 1) * SPACING;
        generate_name(name, sizeof name, i);
        assert_string_equal(find_name(&table, start - 1), "nothing");
        assert_string_equal(find_name(&table, start), *name ? name : "unnamed");
        assert_string_equal(find_name(&table, start + i), *name ? name : "unnamed");
        assert_string_equal(find_name(&table, start + i + 1), "nothing");
    }
    symbol_table_deinit(&table);
}

TEST(names_are_demangled)
{
    const char *const cases[][2] = {
        {"_ZN5space4Type4sortERSt6vectorIiSaIiEE", "space::Type::sort"},
        {"_Z4worki.llvm.1234", "work"},
        {"plain.llvm.1234", "plain"},
        {"_Znwm@plt", "operator new@plt"},
        {"_ZN3app4work4spin17h0123456789abcdefE.llvm.99", "app::work::spin"},
        {"_RNvNtCs1234_3app4work4spin", "app::work::spin"},
        {"_RNvC04work", "::work"}, // Its crate has an empty name.
        {"_Znot mangled", "_Znot mangled"},
    };
    for (size_t i = 0; i < countof(cases); i++)
        assert_string_equal(demangle_name(cases[i][0], &strings), cases[i][1]);
}

TEST(lines_of_every_listing_are_read)
{
    const char *const cases[][2] = {
        {"0000000000001130 T main", "main"},
        {"0000000000001130 0000000000000020 t f(int) [clone .cold]", "f(int) [clone .cold]"},
        {"ffffffffc0000000 t ext4_iget\t[ext4]", "ext4_iget"},
        {"0000000000001130 g     F .text\t0000000000000020              .hidden a b", "a b"},
        {"0000000000001130 g    DF .text\t0000000000000020  GLIBC_2.2.5 malloc", "malloc"},
        {"0000000000001130 g    DF .text\t0000000000000020  Base        own", "own"},
        {"0000000000001130 l       .text\t0000000000000000 label", "label"},
        {"0000000000001130 l    d  .text\t0000000000000000 .text", nullptr},
        {"0000000000000000  w    F *UND*\t0000000000000000 __cxa_finalize", nullptr},
        {"0000000000004010 g     O .data\t0000000000000004 variable", nullptr},
        {"0000000000001130 T main\t/src/a.c:3", "main"},
        {"U printf", nullptr},
        {"a.out:     file format elf64-x86-64", nullptr},
        {"SYMBOL TABLE:", nullptr},
    };
    for (size_t i = 0; i < countof(cases); i++) {
        struct listing_symbol listed;
        bool is_function =
            listing_parse_line((struct text_span){cases[i][0], strlen(cases[i][0])}, &listed) &&
            listed.is_code;
        assert_int_equal(is_function, cases[i][1] != nullptr);
        AUTO_FREE char *name =
            is_function ? alloc_substring(listed.symbol.name, listed.symbol.length) : nullptr;
        if (name)
            assert_string_equal(name, cases[i][1]);
    }
}

static void check_next_symbol(void *context, const struct listing_symbol *listed)
{
    size_t *count = context;
    assert_int_equal(listed->symbol.start, *count);
    assert_int_equal(listed->symbol.length, 2 + *count % 40);
    ++*count;
}

TEST(listing_reader_returns_every_line_across_buffer_boundaries)
{
    constexpr size_t SYMBOL_COUNT = 20000;
    static const char *const endings[] = {"\n", "\r\n", "\r", "\n\n"};
    struct random random = {5};
    AUTO_CLOSE int file = memfd_create("listing", MFD_CLOEXEC);
    for (size_t i = 0; i < SYMBOL_COUNT; i++) // The last line has no ending.
        dprintf(file, "%s%016zx T f%0*d", endings[random_below(&random, countof(endings))], i,
                (int)(1 + i % 40), 0);
    AUTO_FREE char *path = alloc_printf("/proc/self/fd/%d", file);
    struct error error;
    size_t count = 0;
    assert_true(listing_read(path, check_next_symbol, &count, &error));
    assert_int_equal(count, SYMBOL_COUNT);
}

static struct kallsyms create_module(const char *name, uint64_t start)
{
    struct symbol_table_builder builder = {0};
    struct kallsyms kallsyms = {0};
    add_symbol(&builder, name, start, 100, SYMBOL_RANK_LOCAL);
    arrput(kallsyms.parts,
           ((struct kallsyms_part){alloc_string(name), symbol_table_finish(&builder)}));
    return kallsyms;
}

TEST(unloaded_module_keeps_its_names_at_lower_priority)
{
    struct kallsyms old = create_module("old", 1000), new = create_module("new", 1000);
    kallsyms_merge_older(&new, &old);
    struct lookup_symbol symbol;
    assert_true(kallsyms_find(&new, nullptr, 1010, &symbol, &strings));
    assert_string_equal(symbol.name, "new");
    assert_true(kallsyms_find(&new, "old", 1010, &symbol, &strings));
    assert_string_equal(symbol.name, "old");
    kallsyms_deinit(&old);
    kallsyms_deinit(&new);
}

static const char *find_code_name(const struct code_map *map, file_offset offset)
{
    const struct code_map_entry *code = code_map_find_offset(map, offset);
    return code ? code_map_get_name(map, code) : "";
}

TEST(perf_map_parses_complete_lines_only)
{
    struct code_map map = {0};
    const char text[] =
        "0x1000 0x10 with some spaces\r\n\nnonsense\n1000 10 with some spaces\n2000 10 cut";
    size_t invalid_count = 0;
    file_offset early = code_map_get_offset(&map, 0x1008, 5);
    assert_int_equal(perf_map_parse(&map, bytes_of(text, strlen(text)), 10, &invalid_count),
                     strlen(text) - strlen("2000 10 cut"));
    assert_int_equal(invalid_count, 1);
    assert_int_equal(arrlenu(map.codes), 1);
    assert_string_equal(find_code_name(&map, early), "with some spaces");
    code_map_deinit(&map);
}

TEST(jitdump_ignores_invalid_file_names)
{
    struct {
        uint8_t header[16];
        uint64_t start, count, address;
        uint32_t line, column;
        char file[8];
    } record = {.start = 0x1000, .count = 1, .address = 0x1000, .line = 7, .file = "a.js"};
    struct lookup_source source;
    jitdump_find_source(&(struct jitdump){0}, bytes_of(&record, sizeof record), 0, &source);
    assert_string_equal(source.frames[0].file, "a.js");
    record.file[0] = (char)0x97;
    jitdump_find_source(&(struct jitdump){0}, bytes_of(&record, sizeof record), 0, &source);
    assert_null(source.frames[0].file);
}

TEST(samples_resolve_to_the_code_valid_at_their_time)
{
    enum { COUNT = 2000, SPAN = 1 << 20 };
    struct code_map map = {0};
    struct random random = {7};
    struct code_map_entry codes[COUNT];
    for (int i = 0; i < COUNT; i++) {
        codes[i] =
            (struct code_map_entry){.start = SPAN + random_below(&random, SPAN), .start_time = i};
        codes[i].size = 1 + random_below(&random, i % 50 ? 3000 : 100000);
        AUTO_FREE char *name = alloc_printf("%d", i);
        code_map_add(&map, codes[i], name, strlen(name));
    }
    for (int round = 0; round < 5000; round++) {
        int time = random_below(&random, COUNT), expected = time;
        const struct code_map_entry *code = &codes[random_below(&random, time + 1)];
        run_address address = code->start + random_below(&random, code->size);
        while (address - codes[expected].start >= codes[expected].size)
            expected--;
        assert_int_equal(
            strtol(find_code_name(&map, code_map_get_offset(&map, address, time)), nullptr, 10),
            expected);
    }
    size_t bytes = code_map_get_size(&map);
    code_map_shrink(&map, bytes / 4);
    assert_in_range(code_map_get_size(&map), 1, bytes / 2);
    assert_string_equal(
        find_code_name(&map, code_map_get_offset(&map, codes[COUNT - 1].start, COUNT)), "1999");
    code_map_deinit(&map);
}

TEST(jitdump_parses_across_any_chunk_boundary)
{
    const uint32_t words[] = {
        // clang-format off
        0x4a695444, 1, 40, 62, 0, 1, 0, 0, 0, 0,
        2, 52, 10, 0, 0x1000, 0, 1, 0, 0x1000, 0, 42, 0, 0x632e61,          // Line 42 of "a.c".
        0, 64, 10, 0, 1, 1, 0, 0, 0x1000, 0, 4, 0, 0, 0, 0x6e7566, 0xc3c3c3c3, // Load "fun".
        1, 64, 20, 0, 1, 1, 0, 0, 0x1000, 0, 0x2000, 0, 4, 0, 0, 0,         // Move it.
        // clang-format on
    };
    struct bytes complete = bytes_of(words, sizeof words);
    for (size_t split = 0; split < complete.size; split++) {
        struct code_map map = {0};
        struct jitdump dump = {0};
        uint64_t offset = jitdump_parse(&dump, &map, bytes_of(words, split), 0, split, 100);
        offset +=
            jitdump_parse(&dump, &map, bytes_from(complete, offset), offset, sizeof words, 100);
        assert_int_equal(offset, sizeof words);
        const struct code_map_entry *code = code_map_find_offset(&map, 0x2002);
        assert_string_equal(code_map_get_name(&map, code), "fun");
        assert_int_equal(words[code->code_offset / 4], 0xc3c3c3c3);
        struct lookup_source source;
        jitdump_find_source(&dump, bytes_from(complete, code->lines_offset), 2, &source);
        assert_string_equal(source.frames[0].file, "a.c");
        assert_int_equal(source.frames[0].line, 42);
        code_map_deinit(&map);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(aliases_labels_and_unwind_entries_merge_into_functions),
        cmocka_unit_test(packed_symbols_are_found_whatever_their_order),
        cmocka_unit_test(names_are_demangled),
        cmocka_unit_test(lines_of_every_listing_are_read),
        cmocka_unit_test(listing_reader_returns_every_line_across_buffer_boundaries),
        cmocka_unit_test(unloaded_module_keeps_its_names_at_lower_priority),
        cmocka_unit_test(perf_map_parses_complete_lines_only),
        cmocka_unit_test(jitdump_ignores_invalid_file_names),
        cmocka_unit_test(samples_resolve_to_the_code_valid_at_their_time),
        cmocka_unit_test(jitdump_parses_across_any_chunk_boundary),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
