// Lookups and waits from several threads at once. ThreadSanitizer checks the rest.
#include "base/clock.h"
#include "symbols/loader.h"
#include "tests/support/symbol_fixtures.h"
#include "tests/support/unit.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

static constexpr nanos TIMEOUT = 300 * SECOND;
static constexpr run_address KERNEL_TEXT = 0xffffffff91000000;

struct lookup_case {
    struct object *object;
    file_offset offset;
    const char *name;
    bool has_code; // And lines.
};

struct lookup_thread {
    pthread_t thread;
    struct objects *objects;
    const struct lookup_case *cases; // An stb_ds array.
    struct random random;
    size_t failure_count; // cmocka's assertions are for the main thread only.
};

static bool check_case(struct objects *objects, const struct lookup_case *expected)
{
    struct object *object = expected->object;
    AUTO_ARENA struct arena strings = {};
    struct lookup_symbol symbol;
    struct lookup_source source;
    object_get_version(object);
    while (object_find_symbol(object, expected->offset, &symbol, &strings) == LOOKUP_PENDING ||
           object_find_source(object, expected->offset, &source, &strings) == LOOKUP_PENDING)
        if (!objects_wait(objects, TIMEOUT, true))
            return false;
    uint8_t code[4];
    return symbol.name && strcmp(symbol.name, expected->name) == 0 &&
           object_get_status(object).names_from &&
           (!expected->has_code ||
            (source.depth && strstr(source.frames[source.depth - 1].file, "named.c") &&
             object_read_code(object, expected->offset, sizeof code, code, &(struct error){})));
}

static void *run_lookups(void *argument)
{
    struct lookup_thread *self = argument;
    for (int i = 0; self->cases && i < 2000; i++)
        self->failure_count += !check_case(
            self->objects, &self->cases[random_below(&self->random, arrlenu(self->cases))]);
    return nullptr;
}

// The memory limit makes the tables partial, and the listing is shared by two objects.
TEST(concurrent_lookups_return_their_own_results)
{
    struct symbol_fixture *fixture = *state;
    fixture_compile(fixture, "app", "-fPIE -pie -Wl,--build-id=0x1234");
    fixture_run(fixture, "mkdir a b && nm app >list && strip -o a/listed app && cp a/listed b && "
                         "cp app vmlinux && echo 'ffffffffc0000000 t ext4_iget\t[ext4]' >kallsyms");
    arrput(fixture->options.listings, "listed=list");
    arrput(fixture->options.listings, "unused=list");
    fixture->options.vmlinux = "vmlinux";
    fixture->options.kallsyms = "kallsyms";
    fixture->options.memory_limit = 1;
    struct objects *objects = fixture_get_objects(fixture);
    struct object *files[] = {fixture_open(fixture, "app"), fixture_open(fixture, "a/listed"),
                              fixture_open(fixture, "b/listed")};
    struct object *kernel = fixture_retain(
        fixture, objects_get_recorded_kernel(objects, "[kernel]", nullptr, KERNEL_TEXT));
    struct object *module = fixture_retain(fixture, objects_get_kernel(objects, "ext4"));
    struct object *defined =
        fixture_retain(fixture, objects_create_defined(objects, "saved", nullptr, false));

    AUTO_ARRAY struct lookup_case *cases = nullptr;
    arrput(cases, ((struct lookup_case){module, 0xffffffffc0000010, "ext4_iget", false}));
    const char *const names[] = {"hot_function", "main"};
    for (size_t i = 0; i < countof(names); i++) {
        elf_address address = fixture_find_address(fixture, "app", names[i]);
        run_address in_kernel =
            KERNEL_TEXT + address - fixture_find_address(fixture, "app", "_init");
        file_offset offset;
        assert_true(object_address_to_offset(files[0], address, &offset));
        object_define(defined, offset, &(struct lookup_symbol){names[i], offset, .size = 2},
                      nullptr);
        for (size_t file = 0; file < countof(files); file++)
            arrput(cases, ((struct lookup_case){files[file], offset, names[i], file == 0}));
        arrput(cases, ((struct lookup_case){kernel, in_kernel, names[i], true}));
        arrput(cases, ((struct lookup_case){defined, offset + 1, names[i], false}));
    }

    struct lookup_thread threads[4];
    for (size_t i = 0; i < countof(threads); i++) {
        threads[i] = (struct lookup_thread){.objects = objects, .cases = cases, .random = {i}};
        assert_int_equal(pthread_create(&threads[i].thread, nullptr, run_lookups, &threads[i]), 0);
    }
    size_t failure_count = 0;
    for (size_t i = 0; i < countof(threads); i++) {
        pthread_join(threads[i].thread, nullptr);
        failure_count += threads[i].failure_count;
    }
    assert_int_equal(failure_count, 0);
    assert_true(fixture_has_notice(fixture, "unused=list"));
}

static struct loader *loader;
static sem_t gate;
static atomic_int step_count;

static bool run_step(struct object *object)
{
    sem_wait(&gate);
    if (++step_count < 3)
        loader_submit(loader, LOADER_NAMES, run_step, object);
    return false;
}

TEST(loader_wait_covers_continuations)
{
    loader = loader_create(nullptr);
    sem_init(&gate, 0, 2);
    loader_submit(loader, LOADER_NAMES, run_step, nullptr);
    assert_false(loader_wait(loader, clock_now() + 20 * MILLISECOND));
    sem_post(&gate);
    assert_true(loader_wait(loader, clock_now() + TIMEOUT));
    assert_int_equal(step_count, 3);
    loader_destroy(loader);
    sem_destroy(&gate);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(concurrent_lookups_return_their_own_results),
        cmocka_unit_test(loader_wait_covers_continuations),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
