// Which file an object stands for, what is kept of it, and the kernel's objects.
#include "base/clock.h"
#include "base/procfs/file.h"
#include "symbols/files/confined.h"
#include "symbols/files/file_object.h"
#include "symbols/kernel/kernels.h"
#include "tests/support/symbol_fixtures.h"
#include "tests/support/unit.h"

#include <sys/resource.h>

#define KALLSYMS                                                                                   \
    "printf '%%s\\n' 'ffffffff81000000 T _text' 'ffffffff81000000 t startup' "                     \
    "'ffffffff81000200 T asm_sysvec_call_function' 'ffffffff81000100 T vfs_read' "                 \
    "'ffffffff81000240 T fred_sysvec_reschedule_ipi' 'ffffffff81000280 t __sysvec_irq_work' "      \
    "'ffffffff81000300 T _etext' 'ffffffffc0000000 t ext4_iget\t[ext4]' "                          \
    "'ffffffffc0002000 t bpf_prog_01_drop\t[bpf]' >kallsyms"

static struct object *get_file(struct symbol_fixture *fixture,
                               const struct objects_mapping *mapping)
{
    return fixture_retain(fixture, objects_get_file(fixture_get_objects(fixture), mapping));
}

TEST(identical_copies_share_an_object_unless_stripped)
{
    fixture_compile(*state, "app", "-Wl,--build-id");
    struct object *first = fixture_open(*state, "app");
    assert_ptr_equal(fixture_open(*state, "app"), first);
    fixture_run(*state, "cp app copy && mv copy app");
    assert_ptr_equal(fixture_open(*state, "app"), first);
    fixture_run(*state, "strip -o copy app && mv copy app");
    assert_ptr_not_equal(fixture_open(*state, "app"), first);
}

TEST(another_file_at_the_path_gives_no_names)
{
    fixture_compile(*state, "app", "");
    fixture_compile(*state, "other", "");
    struct objects_mapping mapping = fixture_get_mapping(*state, "app");
    assert_int_equal(rename("other", "app"), 0);
    struct object *object = get_file(*state, &mapping);
    assert_int_equal(object_open(object), -1);
    assert_string_equal(fixture_find_symbol(*state, object, 0x1100).name, "");
    assert_true(fixture_has_notice(*state, "was replaced"));
}

TEST(a_file_written_after_it_was_mapped_is_another_file)
{
    fixture_compile(*state, "app", "");
    struct objects_mapping mapping = fixture_get_mapping(*state, "app");
    mapping.time = 1;
    assert_int_equal(object_open(get_file(*state, &mapping)), -1);
    mapping.time = clock_now();
    AUTO_CLOSE int content = object_open(get_file(*state, &mapping));
    assert_true(content >= 0);
}

TEST(a_file_overwritten_in_place_is_a_new_object)
{
    fixture_compile(*state, "app", "-DHOT=old -Wl,--build-id");
    fixture_compile(*state, "new", "-DHOT=a_longer_name -Wl,--build-id");
    elf_address hot = fixture_find_address(*state, "app", "old");
    struct object *old = fixture_open(*state, "app");
    assert_string_equal(fixture_find_symbol(*state, old, hot).name, "old");
    fixture_run(*state, "cat new >app");
    assert_string_equal(fixture_find_symbol(*state, fixture_open(*state, "app"), hot).name,
                        "a_longer_name");
    assert_string_equal(fixture_find_symbol(*state, old, hot).name, "old");
    uint8_t code[4];
    struct error error;
    assert_false(object_read_code(old, 0, sizeof code, code, &error));
    assert_non_null(strstr(error.message, "overwritten"));
}

TEST(a_recorded_file_must_have_the_build_id)
{
    fixture_compile(*state, "app", "-Wl,--build-id=0x1234");
    struct objects_mapping recorded = {.path = fixture_get_mapping(*state, "app").path,
                                       .build_id = {BUILD_ID_MAX, {0x12, 0x34}}};
    AUTO_CLOSE int content = object_open(get_file(*state, &recorded));
    assert_true(content >= 0);
    recorded.build_id.bytes[1]++;
    assert_int_equal(object_open(get_file(*state, &recorded)), -1);
    recorded.build_id.size = 0;
    assert_int_equal(object_open(get_file(*state, &recorded)), -1);
}

static size_t count_descriptors(void)
{
    AUTO_PROCFS_NAMES char **names = procfs_list_directory(AT_FDCWD, "/proc/self/fd");
    return arrlenu(names);
}

TEST(descriptors_and_tables_are_evicted_and_reloaded)
{
    struct symbol_fixture *fixture = *state;
    fixture->options.memory_limit = 16 * KIB;
    fixture_compile(fixture, "app", "");
    elf_address hot = fixture_find_address(fixture, "app", "hot_function");
    for (int i = 0; i < 600; i++) {
        char name[16];
        snprintf(name, sizeof name, "app%d", i);
        assert_int_equal(link("app", name), 0);
        assert_string_equal(fixture_find_symbol(fixture, fixture_open(fixture, name), hot).name,
                            "hot_function");
    }
    elf_address other = fixture_find_address(fixture, "app", "main");
    assert_string_equal(fixture_find_symbol(fixture, fixture->references[599], other).name, "main");
    assert_string_equal(fixture_find_symbol(fixture, fixture->references[599], hot).name,
                        "hot_function");
    assert_in_range(count_descriptors(), 0, 300);
    for (int try = 0; fixture->objects->table_bytes > fixture->options.memory_limit; try++) {
        assert_in_range(try, 0, 600);
        object_get_version(fixture->references[0]);
        usleep(100000);
    }
    assert_string_equal(fixture_find_symbol(fixture, fixture->references[0], hot).name,
                        "hot_function");
}

TEST(a_download_invalidates_names_and_lines)
{
    struct symbol_fixture *fixture = *state;
    fixture_compile(fixture, "app", "-Wl,--build-id=0x1234");
    elf_address hot = fixture_find_address(fixture, "app", "hot_function");
    fixture_run(fixture, "mkdir -p cache/1234 && cp app cache/1234/debuginfo && strip app");
    struct object *object = fixture_open(fixture, "app");
    assert_string_equal(fixture_find_symbol(fixture, object, hot).name, "");
    assert_int_equal(fixture_find_source(fixture, object, hot).depth, 0);

    object->file->download_directory = alloc_string("cache");
    assert_string_equal(fixture_find_symbol(fixture, object, hot).name, "hot_function");
    assert_true(fixture_find_source(fixture, object, hot).depth);
}

// A static program has aliases, labels without a size, indirect functions and unnamed code.
TEST(partial_table_matches_complete_table)
{
    struct symbol_fixture *fixture = *state;
    fixture->options.memory_limit = 64 * MIB;
    fixture_compile(fixture, "app", "-static -Wl,--build-id=none");
    fixture_run(fixture, "cp app copy");
    elf_address start = fixture_find_address(fixture, "app", "_init");
    elf_address end = fixture_find_address(fixture, "app", "_fini");
    struct object *complete = fixture_open(fixture, "app");
    fixture_find_symbol(fixture, complete, start);
    size_t complete_bytes = fixture->objects->table_bytes;

    fixture->options.memory_limit = 2 * complete_bytes;
    struct object *partial = fixture_open(fixture, "copy");
    struct random random = {1};
    for (int i = 0; i < 400; i++) {
        elf_address address = start + random_below(&random, i % 4 ? end - start : 4096);
        struct lookup_symbol expected = fixture_find_symbol(fixture, complete, address);
        struct lookup_symbol found = fixture_find_symbol(fixture, partial, address);
        assert_string_equal(found.name, expected.name);
        assert_int_equal(found.start, expected.start);
        if (i == 10)
            assert_in_range(fixture->objects->table_bytes - complete_bytes, 1, complete_bytes / 4);
    }
}

TEST(confined_open_cannot_escape_its_root)
{
    fixture_run(*state,
                "mkdir root && echo secret >outside && echo fine >root/inside && cd root && "
                "ln -s ../outside up && ln -s \"$OLDPWD/outside\" absolute && "
                "ln -s .. parent && mkfifo fifo");
    AUTO_CLOSE int root = open("root", O_PATH);
    const char *const escaping_paths[] = {"/up",         "/absolute", "/parent/outside",
                                          "/../outside", "/fifo",     "/"};
    for (size_t i = 0; i < countof(escaping_paths); i++)
        assert_int_equal(confined_open(root, escaping_paths[i], nullptr), -1);
    assert_int_equal(confined_open(CONFINED_HOST_ROOT, "/proc/self/status", nullptr), -1);
    AUTO_CLOSE int inside = confined_open(root, "/inside", nullptr);
    assert_true(inside >= 0);
}

TEST(confined_open_applies_user_permissions)
{
    fixture_require(*state, "test $(id -u) = 0");
    fixture_run(*state,
                "chmod 755 . && mkdir -m 700 closed && touch open private group closed/file "
                "&& chmod 644 open closed/file && chmod 600 private && chmod 640 group");
    const char *const forbidden[] = {"private", "group", "closed/file"};
    for (size_t i = 0; i < countof(forbidden); i++)
        assert_int_equal(confined_open_as(65534, 65534, CONFINED_HOST_ROOT, forbidden[i]), -1);
    AUTO_CLOSE int allowed = confined_open_as(65534, 65534, CONFINED_HOST_ROOT, "open");
    AUTO_CLOSE int as_root_again = confined_open(CONFINED_HOST_ROOT, "private", nullptr);
    assert_true(allowed >= 0 && as_root_again >= 0);
}

TEST(a_listing_gives_an_address_to_the_nearest_function_below)
{
    struct symbol_fixture *fixture = *state;
    fixture_compile(fixture, "app", "");
    unsigned long hot = fixture_find_address(fixture, "app", "hot_function");
    fixture_run(fixture,
                "strip app && printf '\\357\\273\\277app:\\r\\n\\r\\n%lx T second(int, char)\\r\\n"
                "%lx t first\\r\\n%lx D data\\r\\n%lx 0002 T sized' >list",
                hot + 4, hot, hot + 2, hot + 8);
    arrput(fixture->options.listings, "app=list");
    arrput(fixture->options.listings, "absent.so=list");
    struct object *object = fixture_open(fixture, "app");
    const char *const names[] = {
        [0] = "first", [3] = "first", [4] = "second(int, char)", [9] = "sized", [10] = ""};
    for (size_t i = 0; i < countof(names); i++)
        if (names[i])
            assert_string_equal(fixture_find_symbol(fixture, object, hot + i).name, names[i]);
    object_get_version(object);
    assert_true(fixture_has_notice(fixture, "absent.so=list"));
    assert_false(fixture_has_notice(fixture, "app=list"));
}

TEST(kallsyms_names_the_kernel_its_modules_and_a_moved_recording)
{
    struct symbol_fixture *fixture = *state;
    fixture_run(fixture, KALLSYMS);
    fixture->options.kallsyms = "kallsyms";
    struct objects *objects = fixture_get_objects(fixture);
    struct object *kernel = fixture_retain(fixture, objects_get_kernel(objects, nullptr));
    struct object *ext4 = fixture_retain(fixture, objects_get_kernel(objects, "ext4"));
    assert_string_equal(fixture_find_symbol(fixture, kernel, 0xffffffff81000000).name, "startup");
    assert_string_equal(fixture_find_symbol(fixture, kernel, 0xffffffff810001ff).name, "vfs_read");
    assert_string_equal(fixture_find_symbol(fixture, kernel, 0xffffffffc0002010).name,
                        "bpf_prog_01_drop");
    assert_false(fixture_has_notice(fixture, "kallsyms has no function"));
    assert_string_equal(fixture_find_symbol(fixture, kernel, 0xffffffffd0000000).name, "");
    assert_true(fixture_has_notice(fixture, "kallsyms has no function"));
    assert_string_equal(fixture_find_symbol(fixture, ext4, 0xffffffffc0000010).name, "ext4_iget");
    assert_string_equal(object_get_info(ext4)->name, "[ext4]");

    const run_address stack[] = {0xffffffff81000110, 0xffffffff81000210};
    assert_false(objects_is_interrupt_work(objects, stack, 1));
    assert_true(objects_is_interrupt_work(objects, stack, 2));
    assert_true(objects_is_interrupt_work(objects, &(run_address){0xffffffff81000250}, 1));
    assert_true(objects_is_interrupt_work(objects, &(run_address){0xffffffff81000290}, 1));

    struct object *moved = fixture_retain(
        fixture, objects_get_recorded_kernel(objects, "[kernel]", nullptr, 0xffffffff91000000));
    assert_string_equal(fixture_find_symbol(fixture, moved, 0xffffffff91000100).name, "vfs_read");
}

TEST(a_failed_kallsyms_reload_retains_the_symbols)
{
    struct symbol_fixture *fixture = *state;
    fixture_run(fixture, KALLSYMS);
    fixture->options.kallsyms = "kallsyms";
    struct objects *objects = fixture_get_objects(fixture);
    struct object *kernel = fixture_retain(fixture, objects_get_kernel(objects, nullptr));

    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    pthread_mutex_lock(&objects->kernels->lock);
    kernels_request_symbols(kernel);
    pthread_mutex_unlock(&objects->kernels->lock);
    bool is_complete = objects_wait(objects, 300 * SECOND, false);
    setrlimit(RLIMIT_NOFILE, &limit);
    assert_true(is_complete);
    assert_int_equal(objects->kernels->failure.kind, ERROR_FAILED);

    struct object *moved = fixture_retain(
        fixture, objects_get_recorded_kernel(objects, "[kernel]", nullptr, 0xffffffff91000000));
    assert_string_equal(fixture_find_symbol(fixture, moved, 0xffffffff91000100).name, "vfs_read");
    assert_true(objects_is_interrupt_work(objects, &(run_address){0xffffffff81000210}, 1));
}

TEST(a_recorded_kernel_takes_names_lines_and_code_only_from_its_own_vmlinux)
{
    struct symbol_fixture *fixture = *state;
    fixture_compile(fixture, "vmlinux", "-fPIE -pie -Wl,--build-id=0x1234");
    const run_address text = 0xffffffff91000000;
    run_address hot = text + fixture_find_address(fixture, "vmlinux", "hot_function");
    hot -= fixture_find_address(fixture, "vmlinux", "_init");
    fixture->options.vmlinux = "vmlinux";
    struct objects *objects = fixture_get_objects(fixture);
    struct build_id id = {2, {0x12, 0x34}};
    struct object *own =
        fixture_retain(fixture, objects_get_recorded_kernel(objects, "[kernel]", &id, text));
    assert_string_equal(fixture_find_symbol(fixture, own, hot + 1).name, "hot_function");
    assert_int_equal(fixture_find_symbol(fixture, own, hot + 1).start, hot);
    assert_true(fixture_find_source(fixture, own, hot).depth);
    uint8_t code[4];
    struct error error;
    assert_true(object_read_code(own, hot, sizeof code, code, &error));

    id.bytes[0]++;
    struct object *other =
        fixture_retain(fixture, objects_get_recorded_kernel(objects, "[kernel]", &id, text));
    assert_true(fixture_find_symbol(fixture, other, hot).is_lump);
    assert_true(fixture_has_notice(fixture, "build id"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(identical_copies_share_an_object_unless_stripped),
        FIXTURE_TEST(another_file_at_the_path_gives_no_names),
        FIXTURE_TEST(a_file_written_after_it_was_mapped_is_another_file),
        FIXTURE_TEST(a_file_overwritten_in_place_is_a_new_object),
        FIXTURE_TEST(a_recorded_file_must_have_the_build_id),
        FIXTURE_TEST(descriptors_and_tables_are_evicted_and_reloaded),
        FIXTURE_TEST(a_download_invalidates_names_and_lines),
        FIXTURE_TEST(partial_table_matches_complete_table),
        FIXTURE_TEST(confined_open_cannot_escape_its_root),
        FIXTURE_TEST(confined_open_applies_user_permissions),
        FIXTURE_TEST(a_listing_gives_an_address_to_the_nearest_function_below),
        FIXTURE_TEST(kallsyms_names_the_kernel_its_modules_and_a_moved_recording),
        FIXTURE_TEST(a_failed_kallsyms_reload_retains_the_symbols),
        FIXTURE_TEST(a_recorded_kernel_takes_names_lines_and_code_only_from_its_own_vmlinux),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
