// One program, rebuilt in each layout that linkers and packagers give it.
#include "base/alloc.h"
#include "tests/support/symbol_fixtures.h"
#include "tests/support/unit.h"

#include <inttypes.h>

#define SPLIT "objcopy --only-keep-debug app app.debug && "
#define LINK "objcopy --strip-all --add-gnu-debuglink=app.debug app"

static void assert_named(struct symbol_fixture *fixture, struct object *object, elf_address address,
                         const char *name)
{
    struct lookup_symbol symbol = fixture_find_symbol(fixture, object, address + 1);
    assert_string_equal(symbol.name, name);
    assert_int_equal(symbol.start, address);
}

// Compiles ./app, changes it with a command, and looks for its hot function.
static void check_layout(struct symbol_fixture *fixture, const char *flags, const char *change,
                         const char *name, bool has_lines)
{
    fixture_compile(fixture, "app", flags);
    elf_address hot = fixture_find_address(fixture, "app", "hot_function");
    fixture_run(fixture, "%s", change);
    struct object *object = fixture_open(fixture, "app");
    assert_named(fixture, object, hot, name);
    bool has_inlined = false;
    for (uint64_t i = 0, size = fixture_find_symbol(fixture, object, hot).size; i < size; i++) {
        struct lookup_source source = fixture_find_source(fixture, object, hot + i);
        assert_int_equal(source.depth > 0, has_lines);
        has_inlined |= source.depth == 2 && strcmp(source.frames[0].function, "inlined_step") == 0;
    }
    assert_int_equal(has_inlined, has_lines);
}

#define LAYOUT(test, needed, ...)                                                                  \
    TEST(test)                                                                                     \
    {                                                                                              \
        fixture_require(*state, needed);                                                           \
        check_layout(*state, __VA_ARGS__);                                                         \
    }

LAYOUT(unstripped, "true", "-no-pie", "true", "hot_function", true)
LAYOUT(stripped, "true", "", "strip app", "", false)
LAYOUT(without_section_headers, "true", "",
       "printf '\\0\\0\\0\\0\\0\\0\\0\\0' | dd of=app bs=1 seek=40 conv=notrunc status=none && "
       "printf '\\0\\0\\0\\0' | dd of=app bs=1 seek=60 conv=notrunc status=none",
       "", false)
LAYOUT(compressed_with_zlib, "true", "-gz=zlib", "true", "hot_function", true)
LAYOUT(compressed_with_zlib_gnu, "true", "", "objcopy --compress-debug-sections=zlib-gnu app",
       "hot_function", true)
LAYOUT(compressed_with_zstd, "objcopy --compress-debug-sections=zstd /bin/true copy", "",
       "objcopy --compress-debug-sections=zstd app", "hot_function", true)
LAYOUT(linked_by_checksum, "true", "-Wl,--build-id=none",
       SPLIT LINK " && mkdir .debug && mv app.debug .debug", "hot_function", true)
LAYOUT(wrong_checksum_is_rejected, "true", "-Wl,--build-id=none", SPLIT LINK " && echo >>app.debug",
       "", false)
LAYOUT(wrong_build_id_is_rejected, "true", "-Wl,--build-id=0x1234",
       SPLIT LINK
       " && gcc -O2 -g \"$ROOT/tests/workloads/named.c\" -Wl,--build-id=0x5678 -o app.debug",
       "", false)
LAYOUT(fifo_debug_file_is_skipped, "true", "",
       SPLIT LINK " && mkdir .debug && mv app.debug .debug && mkfifo app.debug", "hot_function",
       true)
LAYOUT(a_device_for_a_debug_file_is_not_read, "true", "-Wl,--build-id=none",
       SPLIT LINK " && ln -sf /dev/zero app.debug", "", false)
LAYOUT(mini_debug_info, "xz --version", "",
       SPLIT "strip -g app.debug && xz app.debug && strip app && "
             "objcopy --add-section .gnu_debugdata=app.debug.xz app",
       "hot_function", false)
LAYOUT(shared_by_dwz, "dwz --version", "",
       "cp app twin && dwz -m common.debug app twin && " SPLIT LINK, "hot_function", true)

TEST(fifo_dwz_file_loses_only_inlined_names)
{
    fixture_require(*state, "dwz --version");
    fixture_compile(*state, "app", "");
    fixture_run(*state,
                "cp app twin && dwz -m \"$PWD/common\" app twin && rm common && mkfifo common");
    struct object *object = fixture_open(*state, "app");
    assert_true(
        fixture_find_source(*state, object, fixture_find_address(*state, "app", "main")).depth);
    assert_true(fixture_has_notice(*state, "dwz"));
}

TEST(symfs_holds_debug_files_by_build_id)
{
    struct symbol_fixture *fixture = *state;
    fixture_run(fixture, "mkdir -p symfs/.build-id/12");
    fixture->options.symfs = "symfs";
    check_layout(fixture, "-Wl,--build-id=0x1234",
                 "cp app symfs/.build-id/12/34.debug && strip app", "hot_function", true);
}

// Each call to a stub that objdump names must lead to a stub of that name.
static void check_stubs(struct symbol_fixture *fixture, const char *compiler)
{
    AUTO_FREE char *probe = alloc_printf("echo 'int main(void) {}' | %s -x c - -o probe", compiler);
    fixture_require(fixture, probe);
    fixture_run(fixture, "%s \"$ROOT/tests/workloads/named.c\" -o app", compiler);
    struct object *object = fixture_open(fixture, "app");
    assert_named(fixture, object, fixture_find_address(fixture, "app", "hot_function"),
                 "hot_function");
    const char *call =
        fixture_run(fixture, "objdump -d app | grep -oE '[0-9a-f]+ <clock[@$]plt' | head -1");
    assert_named(fixture, object, strtoull(call, nullptr, 16), "clock@plt");
}

#define STUBS(test, compiler)                                                                      \
    TEST(test)                                                                                     \
    {                                                                                              \
        check_stubs(*state, compiler);                                                             \
    }

STUBS(stubs_of_ld, "gcc -no-pie")
STUBS(stubs_with_branch_tracking, "gcc -fcf-protection -Wl,-z,ibtplt,-z,now")
STUBS(stubs_of_lld, "gcc -fuse-ld=lld")
STUBS(stubs_of_mold, "gcc -fuse-ld=mold")
STUBS(stubs_of_32_bit_code, "/usr/bin/gcc -m32") // The default gcc may have no 32-bit libgcc.

static void print_frames(FILE *stream, const struct lookup_source *source)
{
    for (size_t i = 0; i < source->depth; i++)
        fprintf(stream, "%s:%u\n", basename(source->frames[i].file), source->frames[i].line);
}

static void check_against_addr2line(struct symbol_fixture *fixture, const char *compiler)
{
    fixture_run(fixture,
                "echo '#include <algorithm>\n#include <vector>\n"
                "namespace space { struct Type { void sort(std::vector<int> &); };\n"
                "void Type::sort(std::vector<int> &v) { std::sort(v.begin(), v.end()); } }'"
                " >lib.cc && %s -O2 -g -shared -fPIC lib.cc -o lib.so",
                compiler);
    struct object *object = fixture_open(fixture, "lib.so");
    elf_address start = fixture_find_address(fixture, "lib.so", "_ZN5space4Type4sort.*E");
    struct lookup_symbol symbol = fixture_find_symbol(fixture, object, start);
    assert_string_equal(symbol.name, "space::Type::sort");
    FILE *addresses = fixture_open_stream("addresses", "w"),
         *ours = fixture_open_stream("ours", "w");
    for (elf_address address = start; address < start + symbol.size; address++) {
        struct lookup_source source = fixture_find_source(fixture, object, address);
        if (!source.frames[0].line)
            continue;
        fprintf(addresses, "%" PRIx64 "\n", address);
        print_frames(ours, &source);
    }
    fclose(addresses);
    fclose(ours);
    fixture_run(fixture, "test $(wc -l <ours) -gt 200 && addr2line -is -e lib.so <addresses | "
                         "sed 's/ (discr.*//; s/?$/0/' | diff - ours >&2");
}

TEST(lines_from_gcc_agree_with_addr2line)
{
    check_against_addr2line(*state, "g++ -gdwarf-4");
}

TEST(lines_from_clang_agree_with_addr2line)
{
    fixture_require(*state, "clang++ --version");
    check_against_addr2line(*state, "clang++ -gdwarf-4");
}

TEST(corrupt_files_lose_only_names)
{
    struct symbol_fixture *fixture = *state;
    fixture_compile(fixture, "app", "-Wl,--build-id=none");
    elf_address hot = fixture_find_address(fixture, "app", "hot_function");
    AUTO_FCLOSE FILE *original = fixture_open_stream("app", "r");
    uint8_t content[128 * KIB], copy[sizeof content];
    size_t size = fread(content, 1, sizeof content, original);
    if (!size || size >= sizeof content)
        abort();
    struct random random = {1};
    size_t named = 0;
    for (int round = 0; round < 300; round++) {
        memcpy(copy, content, size);
        for (int i = 0; i < 40; i++)
            copy[size - 1 - random_below(&random, MIN(size, i % 2 ? size : 6000))] = round;
        char name[32];
        snprintf(name, sizeof name, "damaged%d", round);
        FILE *file = fixture_open_stream(name, "w");
        fwrite(copy, 1, round % 10 ? size : random_below(&random, size), file);
        fclose(file);
        struct object *object = fixture_open(fixture, name);
        named += strcmp(fixture_find_symbol(fixture, object, hot).name, "hot_function") == 0;
        fixture_find_source(fixture, object, hot);
    }
    assert_in_range(named, 100, 299);
    assert_true(fixture_has_notice(fixture, "such files so far"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(unstripped),
        FIXTURE_TEST(stripped),
        FIXTURE_TEST(without_section_headers),
        FIXTURE_TEST(compressed_with_zlib),
        FIXTURE_TEST(compressed_with_zlib_gnu),
        FIXTURE_TEST(compressed_with_zstd),
        FIXTURE_TEST(linked_by_checksum),
        FIXTURE_TEST(wrong_checksum_is_rejected),
        FIXTURE_TEST(wrong_build_id_is_rejected),
        FIXTURE_TEST(fifo_debug_file_is_skipped),
        FIXTURE_TEST(a_device_for_a_debug_file_is_not_read),
        FIXTURE_TEST(mini_debug_info),
        FIXTURE_TEST(shared_by_dwz),
        FIXTURE_TEST(fifo_dwz_file_loses_only_inlined_names),
        FIXTURE_TEST(symfs_holds_debug_files_by_build_id),
        FIXTURE_TEST(stubs_of_ld),
        FIXTURE_TEST(stubs_with_branch_tracking),
        FIXTURE_TEST(stubs_of_lld),
        FIXTURE_TEST(stubs_of_mold),
        FIXTURE_TEST(stubs_of_32_bit_code),
        FIXTURE_TEST(lines_from_gcc_agree_with_addr2line),
        FIXTURE_TEST(lines_from_clang_agree_with_addr2line),
        FIXTURE_TEST(corrupt_files_lose_only_names),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
