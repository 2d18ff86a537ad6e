#include "base/alloc.h"
#include "sampler/collector/maps/kernel_maps.h"
#include "sampler/collector/maps/maps.h"
#include "sampler/collector/maps/moved_text.h"
#include "sampler/collector/tasks/cgroups.h"
#include "sampler/collector/tasks/users.h"

#include "symbols/object.h"
#include "tests/support/maps_fixture.h"
#include "tests/support/synthetic_run.h"
#include "tests/support/unit.h"

enum { PAGE = 4096, PAGES = 48, PROCESSES = 4, STEPS = 3000, VERSIONS = 2 * STEPS };

static void add_mapping(struct maps *maps, size_t page, size_t count, size_t file_page,
                        const char *path)
{
    maps_add(maps, &(struct mapping_event){.start = page * PAGE,
                                           .end = (page + count) * PAGE,
                                           .offset = file_page * PAGE,
                                           .path = path,
                                           .inode = (ino_t)path[1],
                                           .is_executable = true});
}

struct model {
    struct maps *maps;
    struct page {
        const char *path;
        size_t file_page;
    } pages[PAGES];
};

static void change_at_random(struct model *models, struct random *random)
{
    static const char *const paths[] = {"/a", "/b", "/c"};
    struct model *model = &models[random_below(random, PROCESSES)];
    struct model *other = &models[random_below(random, PROCESSES)];
    uint32_t choice = random_below(random, 20);
    if (choice == 0) {
        maps_exec(model->maps);
        memset(model->pages, 0, sizeof model->pages);
    } else if (choice < 4 && other != model) {
        maps_destroy(model->maps);
        *model = *other;
        model->maps = maps_fork(other->maps, 10, 0);
    } else {
        size_t page = random_below(random, PAGES), file_page = page + random_below(random, 2);
        size_t count = random_below(random, MIN(PAGES - page, 12) + 1);
        const char *path = paths[random_below(random, countof(paths))];
        add_mapping(model->maps, page, count, file_page, path);
        for (size_t i = 0; i < count; i++)
            model->pages[page + i] = (struct page){path, file_page + i};
    }
}

static void assert_matches_model(const struct model *model)
{
    for (size_t i = 0; i < PAGES; i++) {
        struct frame frame = maps_get_frame(model->maps, i * PAGE + 5, 0);
        assert_int_equal(!frame.object, !model->pages[i].path);
        assert_int_equal(frame.offset, (frame.object ? model->pages[i].file_page : i) * PAGE + 5);
        if (frame.object)
            assert_string_equal(object_get_info(frame.object)->path, model->pages[i].path);
    }
}

// A cache entry made under a version is valid for any maps that have that version later.
static void assert_version_is_consistent(const struct model *model, struct model *by_version)
{
    assert_in_range(maps_get_version(model->maps), 1, VERSIONS - 1);
    struct model *earlier = &by_version[maps_get_version(model->maps)];
    for (size_t i = 0; i < PAGES; i++) {
        if (earlier->pages[i].path)
            assert_memory_equal(&earlier->pages[i], &model->pages[i], sizeof(struct page));
    }
    *earlier = *model;
}

TEST(maps_agree_with_a_model_through_mmap_fork_and_exec)
{
    struct synthetic_run *synthetic_run = synthetic_run_create((struct histogram_options){0});
    struct maps_context context = {.objects = synthetic_run->sink.objects,
                                   .process_info = &process_info_recorded};
    struct model models[PROCESSES] = {0};
    AUTO_FREE struct model *by_version = ALLOC_ARRAY(struct model, VERSIONS);
    struct random random = {1};
    for (size_t i = 0; i < PROCESSES; i++)
        models[i].maps = maps_create(&context, 10);
    for (int step = 0; step < STEPS; step++) {
        change_at_random(models, &random);
        for (size_t i = 0; i < PROCESSES; i++) {
            assert_matches_model(&models[i]);
            assert_version_is_consistent(&models[i], by_version);
        }
    }
    for (size_t i = 0; i < PROCESSES; i++)
        maps_destroy(models[i].maps);
    assert_int_equal(context.region_count, 0);
    synthetic_run_destroy(synthetic_run);
}

TEST(fork_copies_no_regions)
{
    struct maps_context context = {.process_info = &process_info_recorded};
    struct maps *parent = maps_create(&context, 10);
    for (size_t page = 50000; page > 0; page--)
        add_mapping(parent, page, 1, 0, "/lib");
    struct maps *child = maps_fork(parent, 11, 0);
    assert_int_equal(context.region_count, 50000);
    maps_destroy(child);
    maps_destroy(parent);
}

TEST(each_process_has_its_own_jit_object)
{
    struct synthetic_run *synthetic_run = synthetic_run_create((struct histogram_options){0});
    struct maps_context context = {.objects = synthetic_run->sink.objects,
                                   .process_info = &process_info_recorded};
    struct maps *parent = maps_create(&context, 10);
    add_mapping(parent, 1, 1, 0, "//anon");
    maps_add(parent, &(struct mapping_event){.start = 5 * PAGE,
                                             .end = 6 * PAGE,
                                             .path = "/memfd:doublemapper (deleted)",
                                             .is_executable = true,
                                             .is_shared = true});
    add_mapping(parent, 3, 1, 0, (const char[2]){""}); // As /proc shows anonymous memory.
    struct object *jit = maps_find(parent, PAGE)->object;
    assert_ptr_equal(maps_find(parent, 3 * PAGE)->object, jit);
    assert_int_equal(object_get_info(jit)->kind, OBJECT_JIT);
    assert_ptr_equal(maps_find(parent, 5 * PAGE)->object, jit);
    struct maps *child = maps_fork(parent, 11, 0);
    assert_ptr_not_equal(maps_find(child, PAGE)->object, jit);
    maps_destroy(child);
    maps_destroy(parent);
    synthetic_run_destroy(synthetic_run);
}

TEST(a_data_address_is_found_in_the_file_that_holds_it)
{
    if (getenv("EMULATOR"))
        skip(); // /proc describes the emulator.
    static const char marker[] = "a constant in this program";
    struct synthetic_run *synthetic_run = synthetic_run_create((struct histogram_options){0});
    struct maps_context context = {.objects = synthetic_run->sink.objects,
                                   .process_info = &process_info_procfs};
    struct maps *maps = maps_create(&context, getpid());
    struct frame frame = maps_get_data_frame(maps, (run_address)marker, 0);
    assert_non_null(frame.object);
    char read[sizeof marker];
    AUTO_CLOSE int file = object_open(frame.object);
    assert_int_equal(pread(file, read, sizeof read, (off_t)frame.offset), sizeof read);
    assert_string_equal(read, marker);
    assert_null(maps_get_data_frame(maps, (run_address)read, 0).object);
    maps_destroy(maps);
    synthetic_run_destroy(synthetic_run);
}

#define ID "4f1c2a9be07d4f1c2a9be07d4f1c2a9be07d4f1c2a9be07d4f1c2a9be07d4f1c"

TEST(containers_get_short_names)
{
    static const char *const cases[][2] = {
        {"/", nullptr},
        {"/user.slice", nullptr},
        {"/system.slice/nginx.service", "nginx.service"},
        {"/system.slice/a\\x2db@1.service/worker", "a-b@1.service"},
        {"/user.slice/user@1000.service/app.slice/term.scope", "term.scope"},
        {"/machine.slice/systemd-nspawn@web.service/payload/a.service",
         "systemd-nspawn@web.service"},
        {"/docker/" ID, "docker:4f1c2a9be07d"},
        {"/system.slice/docker-" ID ".scope/init.scope", "docker:4f1c2a9be07d"},
        {"/machine.slice/libpod-" ID ".scope/container", "podman:4f1c2a9be07d"},
        {"/default/" ID, "containerd:4f1c2a9be07d"},
        {"/kubepods/burstable/pod7d3b12aa-0000-1111/" ID, "k8s:7d3b12aa/4f1c2a9be07d"},
        {"/kubepods.slice/kubepods-pod7d3b12aa_0000.slice/cri-containerd-" ID ".scope",
         "k8s:7d3b12aa/4f1c2a9be07d"},
        {"/lxc.payload.web/system.slice/a.service", "lxc:web"},
    };
    for (size_t i = 0; i < countof(cases); i++) {
        AUTO_FREE char *name = cgroup_get_container_name(cases[i][0]);
        assert_string_equal(name ? name : "none", cases[i][1] ? cases[i][1] : "none");
    }
}

TEST(cgroup_path_is_ranked_and_filter_checks_all_hierarchies)
{
    static const char *const cases[][2] = {
        {"", "/"},
        {"0::/a:b\n", "/a:b"},
        {"4:memory:/m\n1:cpu,cpuacct:/c\n0::/\n", "/c"},
        {"4:memory:/m\n0::/two\n", "/two"},
        {"4:pids:/docker/" ID "\n0::/two\n", "/docker/" ID},
    };
    for (size_t i = 0; i < countof(cases); i++) {
        AUTO_FREE char *path = cgroup_choose_path(cases[i][0]);
        assert_string_equal(path, cases[i][1]);
    }
    const char *listing = "4:memory:/jobs/one\n0::/\n";
    assert_true(cgroup_contains("/", listing));
    assert_true(cgroup_contains("jobs/", listing));
    assert_true(cgroup_contains("/jobs/one", listing));
    assert_false(cgroup_contains("/jobs/on", listing));
}

TEST(users_by_name_and_number)
{
    uid_t uid;
    assert_true(users_find_uid("root", &uid) && uid == 0);
    assert_true(users_find_uid("54321", &uid) && uid == 54321);
    assert_false(users_find_uid("no such user", &uid));
    assert_false(users_find_uid("-1", &uid));
    AUTO_FREE char *root = users_read_name(0);
    AUTO_FREE char *unknown = users_read_name(1999999999);
    assert_string_equal(root, "root");
    assert_string_equal(unknown, "1999999999");
}

static constexpr run_address KERNEL_TEXT = 0xffffffff81000000;
static constexpr run_address MODULE_TEXT = 0xffffffffc0000000;
static size_t loaded_module_count, module_read_count;
static uint64_t uevent_count = 1;

static uint64_t get_uevent_count(const char *)
{
    return uevent_count;
}

// The first module's size includes data that lies elsewhere, so it overlaps the second.
static struct procfs_module *list_fake_modules(const char *)
{
    static const struct procfs_module all[] = {
        {.name = "first", .start = MODULE_TEXT, .size = 4 * PAGE},
        {.name = "second", .start = MODULE_TEXT + PAGE, .size = PAGE}};
    struct procfs_module *modules = nullptr;
    for (size_t i = 0; i < MIN(loaded_module_count, countof(all)); i++)
        arrput(modules, all[i]);
    module_read_count++;
    return modules;
}

static const char *get_kernel_path(struct kernel_maps *maps, run_address address)
{
    return object_get_info(kernel_maps_get_frame(maps, address).object)->path;
}

TEST(a_new_module_is_found_at_its_first_sample)
{
    struct maps_fixture *fixture = maps_fixture_create(0);
    struct process_info_provider provider = process_info_procfs;
    provider.list_modules = list_fake_modules;
    provider.list_new_bpf_functions = nullptr;
    provider.read_uevent_count = get_uevent_count;
    fixture->context.process_info = &provider;
    struct kernel_maps maps = {.context = &fixture->context};

    assert_string_equal(get_kernel_path(&maps, KERNEL_TEXT), "[kernel]");
    assert_string_equal(get_kernel_path(&maps, KERNEL_TEXT + PAGE), "[kernel]");
    maps_begin_drain(&fixture->context);
    assert_string_equal(get_kernel_path(&maps, KERNEL_TEXT + 8), "[kernel]");
    assert_int_equal(module_read_count, 1);

    loaded_module_count = 1;
    assert_string_equal(get_kernel_path(&maps, MODULE_TEXT), "[first]");
    loaded_module_count = 2;
    maps_begin_drain(&fixture->context);
    assert_string_equal(get_kernel_path(&maps, MODULE_TEXT + PAGE), "[second]");
    kernel_maps_deinit(&maps);
    maps_fixture_destroy(fixture);
}

static struct procfs_module current_module = {"old", MODULE_TEXT, PAGE};

static struct procfs_module *list_current_module(const char *)
{
    struct procfs_module *modules = nullptr;
    arrput(modules, current_module);
    module_read_count++;
    return modules;
}

TEST(a_module_that_replaces_another_is_found_at_the_next_drain)
{
    struct maps_fixture *fixture = maps_fixture_create(0);
    struct process_info_provider provider = process_info_procfs;
    provider.list_modules = list_current_module;
    provider.list_new_bpf_functions = nullptr;
    provider.read_uevent_count = get_uevent_count;
    fixture->context.process_info = &provider;
    struct kernel_maps maps = {.context = &fixture->context};
    module_read_count = 0;
    for (int drain = 0; drain < 3; drain++) {
        maps_begin_drain(&fixture->context);
        assert_string_equal(get_kernel_path(&maps, MODULE_TEXT), "[old]");
    }
    assert_int_equal(module_read_count, 1);

    strcpy(current_module.name, "new");
    uevent_count += 2;
    maps_begin_drain(&fixture->context);
    assert_string_equal(get_kernel_path(&maps, MODULE_TEXT), "[new]");
    kernel_maps_deinit(&maps);
    maps_fixture_destroy(fixture);
}

// V8 maps a part of its program a second time, among its generated code.
TEST(code_beside_a_second_mapping_of_text_is_not_moved_text)
{
    const struct mapping_event lines[] = {
        {.start = PAGE, .end = 2 * PAGE, .path = "", .is_executable = true},
        {.start = 2 * PAGE,
         .end = 3 * PAGE,
         .offset = PAGE,
         .path = "/node",
         .inode = 1,
         .is_executable = true},
        {.start = 3 * PAGE, .end = 4 * PAGE, .path = "", .is_executable = true},
        {.start = 8 * PAGE, .end = 9 * PAGE, .path = "/library", .inode = 2},
        {.start = 9 * PAGE, .end = 10 * PAGE, .path = "", .is_executable = true},
        {.start = 10 * PAGE, .end = 11 * PAGE, .offset = PAGE, .path = "/library", .inode = 2},
    };
    struct moved_text_scan scan = {.executable = "/node"};
    for (size_t i = 0; i < countof(lines); i++)
        moved_text_add_line(&scan, &lines[i]);
    assert_int_equal(arrlenu(scan.candidates), 1);
    assert_int_equal(scan.candidates[0].start, 9 * PAGE);
    assert_int_equal(scan.candidates[0].anchor.start, 8 * PAGE);
    moved_text_deinit(&scan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_agree_with_a_model_through_mmap_fork_and_exec),
        cmocka_unit_test(fork_copies_no_regions),
        cmocka_unit_test(each_process_has_its_own_jit_object),
        cmocka_unit_test(a_data_address_is_found_in_the_file_that_holds_it),
        cmocka_unit_test(a_new_module_is_found_at_its_first_sample),
        cmocka_unit_test(a_module_that_replaces_another_is_found_at_the_next_drain),
        cmocka_unit_test(code_beside_a_second_mapping_of_text_is_not_moved_text),

        cmocka_unit_test(containers_get_short_names),
        cmocka_unit_test(cgroup_path_is_ranked_and_filter_checks_all_hierarchies),
        cmocka_unit_test(users_by_name_and_number),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
