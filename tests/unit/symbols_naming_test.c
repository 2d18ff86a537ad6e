#include "base/id_table.h"
#include "symbols/elf/symtab_reader.h"
#include "symbols/naming/demangle.h"
#include "symbols/naming/name_key.h"
#include "tests/support/symbol_fixtures.h"
#include "tests/support/unit.h"

#include <fcntl.h>

struct expected_name {
    const char *symbol; // A pattern for grep, matched against nm's output.
    const char *name;
};

static void write_file(const char *path, const char *text)
{
    AUTO_FCLOSE FILE *stream = fixture_open_stream(path, "w");
    fputs(text, stream);
}

// Checks a complete table, and then a streamed one.
static void assert_names(struct symbol_fixture *fixture, const struct expected_name *cases,
                         size_t count)
{
    fixture_run(fixture, "cp app copy");
    const char *const files[] = {"app", "copy"};
    for (size_t file = 0; file < countof(files); file++) {
        fixture->options.memory_limit = file ? 1 : 64 * MIB;
        struct object *object = fixture_open(fixture, files[file]);
        for (size_t i = 0; i < count; i++) {
            elf_address address = fixture_find_address(fixture, "app", cases[i].symbol);
            assert_string_equal(fixture_find_symbol(fixture, object, address).name, cases[i].name);
        }
        assert_true(objects_wait(fixture->objects, 300 * SECOND, false));
    }
}

TEST(overloads_have_parameters_and_other_names_do_not)
{
    struct symbol_fixture *fixture = *state;
    fixture_require(fixture, "command -v g++");
    write_file("app.cc", "void over(int) {} void over(double) {} void unique(int) {}\n"
                         "extern \"C\" void mixed() {} void mixed(int) {}\n"
                         "template <class T> void generic(T) {}\n"
                         "struct S { void get(); void get() const; virtual ~S(); };\n"
                         "void S::get() {} void S::get() const {} S::~S() {}\n"
                         "void over_cold() asm(\"_Z4overi.cold\"); void over_cold() {}\n"
                         "void unique_cold() asm(\"_Z6uniquei.cold\"); void unique_cold() {}\n"
                         "int main() { generic(1); generic(1.0); }\n");
    fixture_run(fixture, "g++ app.cc -o app");
    const struct expected_name cases[] = {
        {"_Z4overi", "over(int)"},      {"_Z4overd", "over(double)"},
        {"_Z4overi.cold", "over(int)"}, {"_Z6uniquei", "unique"},
        {"_Z6uniquei.cold", "unique"},  {"mixed", "mixed"},
        {"_Z5mixedi", "mixed(int)"},    {"_Z7genericIiEvT_", "generic<int>"},
        {"_ZN1S3getEv", "S::get()"},    {"_ZNK1S3getEv", "S::get() const"},
        {"_ZN1SD0Ev", "S::~S"},         {"_ZN1SD2Ev", "S::~S"},
    };
    assert_names(fixture, cases, countof(cases));
}

TEST(an_inlined_overload_has_the_name_of_its_own_copy)
{
    struct symbol_fixture *fixture = *state;
    fixture_require(fixture, "command -v g++");
    write_file("app.cc",
               "volatile int sink; void over(int) { sink = 1; } void over(double) { sink = 2; }\n"
               "void caller() { over(1); sink = 3; } int main() {}\n");
    fixture_run(fixture, "g++ -O2 -g app.cc -o app");
    struct object *object = fixture_open(fixture, "app");
    struct lookup_symbol caller =
        fixture_find_symbol(fixture, object, fixture_find_address(fixture, "app", "_Z6callerv"));
    const char *inlined = nullptr;
    for (uint64_t i = 0; !inlined && i < caller.size; i++)
        inlined = fixture_find_source(fixture, object, caller.start + i).frames[0].function;
    assert_non_null(inlined);
    assert_string_equal(inlined, "over(int)");
}

// The local label "__helper_N" marks each static function for nm.
TEST(static_functions_have_their_file_only_where_names_collide)
{
    struct symbol_fixture *fixture = *state;
    write_file("unit.c", "[[gnu::used]] static void NAME(void) {}\n"
                         "#define TEXT(name) #name\n"
                         "#define MARK(label, name) TEXT(label = name)\n"
                         "__asm__(MARK(LABEL, NAME));\n");
    write_file("main.c", "void helper(void) {} int main(void) {}\n");
    fixture_run(fixture, "mkdir a b; for file in parse a/util b/util; do cp unit.c $file.c && "
                         "gcc -c -DNAME=helper -DLABEL=__helper_$((i += 1)) $file.c -o $i.o; done; "
                         "gcc -DNAME=alone -DLABEL=__alone unit.c 1.o 2.o 3.o main.c -o app");
    const struct expected_name cases[] = {
        {"__helper_1", "helper (parse.c)"},
        {"__helper_2", "helper (util.c #1)"},
        {"__helper_3", "helper (util.c #2)"},
        {"T helper", "helper"},
        {"alone", "alone"},
    };
    assert_names(fixture, cases, countof(cases));
}

TEST(folded_functions_are_marked_and_aliases_are_not)
{
    struct symbol_fixture *fixture = *state;
    fixture_require(fixture, "command -v ld.gold");
    write_file("app.c", "int sum_users(int n) { return n + 1; }\n"
                        "int sum_orders(int n) { return n + 1; }\n"
                        "int get_a(int n) { return n * 3; } int get_bb(int n) { return n * 3; }\n"
                        "int get_ccc(int n) { return n * 3; }\n"
                        "int run(int n) { return n - 9; }\n"
                        "[[gnu::alias(\"run\")]] int __internal(int);\n"
                        "[[gnu::alias(\"run\"), gnu::weak]] int execute(int);\n"
                        "int seek(int n) { return n ^ 7; }\n"
                        "[[gnu::alias(\"seek\")]] int seek64(int);\n"
                        "int main(void) {}\n");
    fixture_run(fixture, "gcc -ffunction-sections -fuse-ld=gold -Wl,--icf=all app.c -o app");
    const struct expected_name cases[] = {
        {"sum_users", "sum_orders (or sum_users)"},
        {"get_a", "get_ccc (or get_bb, ...)"},
        {"run", "run"},
        {"seek", "seek64"},
    };
    assert_names(fixture, cases, countof(cases));
}

TEST(partial_table_finds_a_function_nested_in_a_loaded_one)
{
    struct symbol_fixture *fixture = *state;
    write_file("app.s", ".text; .globl main; .type main, %function; .type inner, %function\n"
                        "main: .skip 64; inner: .skip 16; .size inner, 16\n"
                        ".skip 64; .size main, 144; .section .note.GNU-stack, \"\"\n");
    fixture_run(fixture, "gcc app.s -o app");
    const struct expected_name cases[] = {{"main", "main"}, {"inner", "inner"}};
    assert_names(fixture, cases, countof(cases));
}

TEST(names_are_read_when_an_overwritten_file_reappears)
{
    struct symbol_fixture *fixture = *state;
    fixture_compile(fixture, "original", "-Wl,--build-id");
    elf_address address = fixture_find_address(fixture, "original", "named_entry");
    fixture_run(fixture, "cp original app");
    fixture->options.memory_limit = 0; // Disables preloading.
    struct object *object = fixture_open(fixture, "app");
    fixture_run(fixture, ": >app");
    assert_string_equal(fixture_find_symbol(fixture, object, address).name, "");
    assert_true(fixture_has_notice(fixture, "was overwritten"));

    fixture_run(fixture, "cp original new && mv new app");
    assert_ptr_equal(fixture_open(fixture, "app"), object);
    assert_true(objects_wait(fixture->objects, 300 * SECOND, false));
    assert_string_equal(fixture_find_symbol(fixture, object, address).name, "named_entry");
    assert_false(fixture_has_notice(fixture, "was overwritten"));
}

// Two units, so that a package has two contributions to each section.
static void build_with_dwarf(struct symbol_fixture *fixture, const char *compiler,
                             const char *flags, const char *output)
{
    write_file("first.c", "static inline int scale(int n) { return n * n + 3; }\n"
                          "int first(int n) { return scale(n) ^ scale(n + 7); }\n");
    fixture_run(
        fixture,
        "%s -O2 -g %s -c first.c \"$ROOT/tests/workloads/named.c\" && gcc first.o named.o -o %s",
        compiler, flags, output);
}

static size_t assert_same_frames(struct symbol_fixture *fixture, struct object *actual,
                                 struct object *expected, const char *function)
{
    struct lookup_symbol symbol =
        fixture_find_symbol(fixture, expected, fixture_find_address(fixture, "plain", function));
    size_t inlined_count = 0;
    for (elf_address address = symbol.start; address < symbol.start + symbol.size; address++) {
        struct lookup_source a = fixture_find_source(fixture, actual, address);
        struct lookup_source b = fixture_find_source(fixture, expected, address);
        assert_int_equal(a.depth, b.depth);
        for (size_t i = 0; i < a.depth; i++) {
            assert_string_equal(a.frames[i].function ?: "", b.frames[i].function ?: "");
            assert_string_equal(a.frames[i].file, b.frames[i].file);
            assert_int_equal(a.frames[i].line, b.frames[i].line);
        }
        inlined_count += a.depth > 1;
    }
    return inlined_count;
}

// `packer` is a command that makes packed.dwp.
static void check_split_dwarf(struct symbol_fixture *fixture, const char *compiler,
                              const char *packer)
{
    build_with_dwarf(fixture, compiler, "", "plain");
    build_with_dwarf(fixture, compiler, "-gsplit-dwarf", "split");
    struct object *plain = fixture_open(fixture, "plain");
    const char *const files[] = {"split", "packed"};
    for (size_t i = 0; i < countof(files); i++) {
        if (i)
            fixture_run(fixture, "cp split packed && %s && rm *.dwo", packer);
        struct object *object = fixture_open(fixture, files[i]);
        assert_true(assert_same_frames(fixture, object, plain, "first"));
        assert_true(assert_same_frames(fixture, object, plain, "hot_function.*"));
    }
    assert_false(fixture_has_notice(fixture, "split DWARF"));
}

TEST(split_dwarf_4_gives_the_same_frames)
{
    fixture_require(*state, "command -v dwp");
    check_split_dwarf(*state, "gcc -gdwarf-4", "dwp -o packed.dwp *.dwo");
}

TEST(split_dwarf_5_of_gcc_gives_the_same_frames)
{
    check_split_dwarf(*state, "gcc -gdwarf-5",
                      "mkdir moved && cp *.dwo moved && cp split moved/app && rm packed && ln -s "
                      "moved/app packed");
}

TEST(split_dwarf_5_of_clang_gives_the_same_frames)
{
    fixture_require(*state, "command -v clang && command -v llvm-dwp");
    check_split_dwarf(*state, "clang -gdwarf-5", "llvm-dwp -o packed.dwp *.dwo");
}

TEST(split_dwarf_of_another_build_is_reported_and_not_used)
{
    struct symbol_fixture *fixture = *state;
    build_with_dwarf(fixture, "gcc", "-gsplit-dwarf", "app");
    fixture_run(fixture, "cp named.dwo first.dwo");
    struct lookup_source source = fixture_find_source(
        fixture, fixture_open(fixture, "app"), fixture_find_address(fixture, "app", "first"));
    assert_int_equal(source.depth, 1);
    assert_true(fixture_has_notice(fixture, "split DWARF is missing or from another build"));
}

// Interns both, and fails unless equal keys and equal texts imply each other.
static void assert_same_partition(struct identity_table tables[2], identity key, const char *text)
{
    uint32_t text_id = identity_table_intern(&tables[1], identity_of_text(text));
    if (identity_table_intern(&tables[0], key) != text_id)
        fail_msg("the key of %s disagrees with the demangler", text);
}

TEST(name_keys_agree_with_the_demangler_on_libstdcxx)
{
    struct symbol_fixture *fixture = *state;
    fixture_require(fixture, "command -v g++");
    const char *path = fixture_run(fixture, "printf %%s $(g++ -print-file-name=libstdc++.so.6)");
    AUTO_ELF struct elf_file file;
    struct elf_section section;
    struct symtab symtab;
    assert_true(elf_file_init(&file, open(path, O_RDONLY | O_CLOEXEC)));
    assert_true(elf_file_find_type(&file, SHT_DYNSYM, &section));
    assert_true(symtab_init(&symtab, &file, &section));
    struct identity_table names[2] = {};
    GElf_Sym symbol;
    const char *name;
    for (size_t i = 1, length; symtab_get(&symtab, i, &symbol, &name, &length); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            assert_same_partition(names, name_key_hash_name(name, length),
                                  demangle_name(name, &fixture->strings));
    assert_true(names[0].index.count > 1000);
    identity_table_deinit(&names[0]);
    identity_table_deinit(&names[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(overloads_have_parameters_and_other_names_do_not),
        FIXTURE_TEST(an_inlined_overload_has_the_name_of_its_own_copy),
        FIXTURE_TEST(static_functions_have_their_file_only_where_names_collide),
        FIXTURE_TEST(folded_functions_are_marked_and_aliases_are_not),
        FIXTURE_TEST(partial_table_finds_a_function_nested_in_a_loaded_one),
        FIXTURE_TEST(names_are_read_when_an_overwritten_file_reappears),
        FIXTURE_TEST(split_dwarf_4_gives_the_same_frames),
        FIXTURE_TEST(split_dwarf_5_of_gcc_gives_the_same_frames),
        FIXTURE_TEST(split_dwarf_5_of_clang_gives_the_same_frames),
        FIXTURE_TEST(split_dwarf_of_another_build_is_reported_and_not_used),
        FIXTURE_TEST(name_keys_agree_with_the_demangler_on_libstdcxx),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
