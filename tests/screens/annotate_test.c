#include "base/alloc.h"
#include "symbols/object.h"
#include "tests/support/decoding.h"
#include "tests/support/screen_driver.h"
#include "tests/support/unit.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

// Offsets from `find` in fixtures/find_x86_64.s.
enum { CMP = 0x3, JE = 0x6, LOAD = 0x8, SUB = 0xb, ADD = 0x10, REPORT_DEC = 0x2c };

struct annotate_fixture {
    struct synthetic_run *synthetic_run;
    struct screen_driver *screen;
    struct object *object;
    file_offset find;
    void *mapping;
    size_t size;
};

static void map_fixture(struct annotate_fixture *fixture)
{
    AUTO_FREE char *directory = realpath(program_invocation_name, nullptr);
    if (!directory)
        abort();
    *strrchr(directory, '/') = 0;
    AUTO_FREE char *path = alloc_printf("%s/find.so", directory);
    AUTO_CLOSE int descriptor = open(path, O_RDONLY);
    struct stat status = {0};
    assert_int_equal(stat(path, &status), 0);
    fixture->size = status.st_size;
    fixture->mapping = mmap(nullptr, fixture->size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    run_address start = (uintptr_t)fixture->mapping;
    struct objects_mapping file = {.path = path,
                                   .pid = getpid(),
                                   .start = start,
                                   .end = start + roundup(fixture->size, getpagesize()),
                                   .device = status.st_dev,
                                   .inode = status.st_ino};
    fixture->object = objects_get_file(fixture->synthetic_run->sink.objects, &file);
    elf_address entry = ((const Elf64_Ehdr *)fixture->mapping)->e_entry;
    assert_true(object_address_to_offset(fixture->object, entry, &fixture->find));
}

static void hit(struct annotate_fixture *fixture, uint64_t offset, uint32_t count)
{
    struct sample_task task = synthetic_run_make_task("finder", 100, 100);
    struct sample sample = {.time = fixture->synthetic_run->now,
                            .period = count * MILLISECOND,
                            .count = count,
                            .task = &task,
                            .frames =
                                &(struct frame){fixture->object, .offset = fixture->find + offset},
                            .depth = 1};
    histogram_add_sample(fixture->synthetic_run->sink.histogram, &sample);
}

// Each answer of the loader's may raise another question: symbols, then lines.
static void wait_for_names(struct annotate_fixture *fixture)
{
    for (int round = 0; round < 3; round++) {
        assert_true(objects_wait(fixture->synthetic_run->sink.objects, 60 * SECOND, false));
        screen_driver_refresh(fixture->screen);
    }
}

static void type(struct annotate_fixture *fixture, const char *keys)
{
    screen_driver_type(fixture->screen, keys);
    wait_for_names(fixture);
}

static int set_up(void **state)
{
    struct annotate_fixture *fixture = *state = ALLOC(struct annotate_fixture);
    fixture->synthetic_run = synthetic_run_create((struct histogram_options){0});
    map_fixture(fixture);
    return 0;
}

static int tear_down(void **state)
{
    struct annotate_fixture *fixture = *state;
    if (fixture->screen)
        screen_driver_destroy(fixture->screen);
    object_unref(fixture->object);
    synthetic_run_destroy(fixture->synthetic_run);
    munmap(fixture->mapping, fixture->size);
    free(fixture);
    return 0;
}

static void annotate_top_row(struct annotate_fixture *fixture, struct screen_driver_options options)
{
    synthetic_run_advance(fixture->synthetic_run, SECOND);
    fixture->screen = screen_driver_create(fixture->synthetic_run, options);
    wait_for_names(fixture);
    type(fixture, "a");
}

static struct annotate_fixture *open_find(void **state, struct screen_driver_options options)
{
    struct annotate_fixture *fixture = *state;
    skip_unless_native(MACHINE_X86_64);
    hit(fixture, CMP, 20);
    hit(fixture, JE, 600);
    hit(fixture, SUB, 177);
    hit(fixture, ADD, 3);
    hit(fixture, REPORT_DEC, 200);
    annotate_top_row(fixture, options);
    return fixture;
}

static void assert_selected(struct annotate_fixture *fixture, const char *text)
{
    if (!strstr(screen_driver_get_selection(fixture->screen), text))
        fail_msg("'%s' is not selected in:\n%s", text, screen_driver_get_text(fixture->screen));
}

static void opens_at_the_hottest_instruction_with_its_arrow(void **state)
{
    struct annotate_fixture *fixture = open_find(state, (struct screen_driver_options){0});
    assert_selected(fixture, "75.00 │   ├──je     16");
    screen_driver_assert_screen(fixture->screen, "annotate");
}

static void wide_with_line_numbers_and_jump_counts(void **state)
{
    struct annotate_fixture *fixture =
        open_find(state, (struct screen_driver_options){.width = 140, .height = 32});
    type(fixture, "kJ");
    screen_driver_assert_screen(fixture->screen, "annotate_wide");
}

static void in_ascii(void **state)
{
    struct annotate_fixture *fixture =
        open_find(state, (struct screen_driver_options){.ascii = true});
    screen_driver_assert_screen(fixture->screen, "annotate_ascii");
}

static void without_colour(void **state)
{
    struct annotate_fixture *fixture =
        open_find(state, (struct screen_driver_options){.no_color = true});
    assert_selected(fixture, "je     16");
    screen_driver_assert_screen(fixture->screen, "annotate");
}

static void a_tiny_terminal_shows_the_instruction(void **state)
{
    struct annotate_fixture *fixture =
        open_find(state, (struct screen_driver_options){.width = 20, .height = 5});
    assert_selected(fixture, "je");
}

static void the_arrow_takes_in_only_what_the_sampled_cpu_fuses(void **state)
{
    struct annotate_fixture *fixture = open_find(state, (struct screen_driver_options){0});
    type(fixture, "/sub{Enter}{Down}");
    screen_driver_assert_shows(fixture->screen, "┌──sub    %rdx,%rcx");
    assert_selected(fixture, "├──je     1f");

    fixture->synthetic_run->run.cpu = (struct cpu_model){"AuthenticAMD", .family = 0x17};
    synthetic_run_advance(fixture->synthetic_run, SECOND);
    wait_for_names(fixture);
    screen_driver_assert_shows(fixture->screen, "   sub    %rdx,%rcx");
    assert_selected(fixture, "┌──je     1f");
    type(fixture, "j");
    screen_driver_assert_lacks(fixture->screen, "└─→");
}

static void enter_follows_jumps_and_calls_and_left_returns(void **state)
{
    struct annotate_fixture *fixture = open_find(state, (struct screen_driver_options){0});
    type(fixture, "{Enter}");
    assert_selected(fixture, "# misses");
    type(fixture, "/call report{Enter}{Enter}");
    screen_driver_assert_shows(fixture->screen, "report  find.so  20.0% of cpu-clock");
    screen_driver_assert_shows(fixture->screen, "find.txt:100");
    assert_selected(fixture, "dec    %ecx");
    type(fixture, "{Down}");
    screen_driver_assert_shows(fixture->screen, "5:┌─→dec");
    assert_selected(fixture, "└──jne    5");

    type(fixture, "{Left}");
    assert_selected(fixture, "call   report");
    screen_driver_type(fixture->screen, "{Down}{Enter}");
    screen_driver_assert_shows(fixture->screen, "only known as the program runs");
    type(fixture, "{Left}");
    assert_selected(fixture, "je     16");
    type(fixture, "{Left}");
    screen_driver_assert_lacks(fixture->screen, "Instruction");
}

static void tab_goes_round_in_order_of_heat(void **state)
{
    static const char *const order[] = {"sub ", "cmp ", "add ", "je "};
    struct annotate_fixture *fixture = open_find(state, (struct screen_driver_options){0});
    for (size_t i = 0; i < countof(order); i++) {
        type(fixture, "{Tab}");
        assert_selected(fixture, order[i]);
    }
    type(fixture, "{End}H");
    assert_selected(fixture, "je     16");
}

static void keys_change_what_is_shown_and_keep_the_cursor(void **state)
{
    struct annotate_fixture *fixture = open_find(state, (struct screen_driver_options){0});
    type(fixture, "s");
    screen_driver_assert_lacks(fixture->screen, "while");
    assert_selected(fixture, "je     16");
    type(fixture, "o");
    assert_selected(fixture, "1006");
    type(fixture, "tt");
    assert_selected(fixture, "600 │");
    screen_driver_assert_shows(fixture->screen, "Samples │");
    type(fixture, "tt");
    assert_selected(fixture, "75.00 │");
}

static void search_finds_source_and_wraps(void **state)
{
    struct annotate_fixture *fixture = open_find(state, (struct screen_driver_options){0});
    type(fixture, "/RETURN{Enter}");
    assert_selected(fixture, "return 0;");
    type(fixture, "n");
    assert_selected(fixture, "return report(next);");
    type(fixture, "n");
    assert_selected(fixture, "return 0;");
}

static void a_refresh_weighs_anew_and_leaves_the_cursor(void **state)
{
    struct annotate_fixture *fixture = open_find(state, (struct screen_driver_options){0});
    hit(fixture, LOAD, 100000);
    synthetic_run_advance(fixture->synthetic_run, SECOND);
    wait_for_names(fixture);
    assert_selected(fixture, "je     16");
    type(fixture, "H");
    assert_selected(fixture, " 99.");
    assert_selected(fixture, "mov    (%rax),%rcx");
}

static void intel_syntax(void **state)
{
    struct view view = {.syntax = DISASSEMBLER_INTEL};
    struct annotate_fixture *fixture =
        open_find(state, (struct screen_driver_options){.view = &view});
    screen_driver_assert_shows(fixture->screen, "mov    rcx,QWORD PTR [rax]");
}

static void without_code_it_shows_hot_offsets_and_the_reason(void **state)
{
    struct annotate_fixture *fixture = *state;
    synthetic_run_add_samples(fixture->synthetic_run, "db;main;scan+0x10", 25);
    synthetic_run_add_samples(fixture->synthetic_run, "db;main;scan+0x24", 75);
    annotate_top_row(fixture, (struct screen_driver_options){0});
    assert_selected(fixture, "+0x24");
    screen_driver_assert_screen(fixture->screen, "annotate_without_code");
}

static void aarch64_code(void **state)
{
    struct annotate_fixture *fixture = *state;
    skip_unless_native(MACHINE_AARCH64);
    hit(fixture, 0x8, 250);
    hit(fixture, 0x10, 750);
    annotate_top_row(fixture, (struct screen_driver_options){0});
    screen_driver_assert_shows(fixture->screen, "       │ 0:┌─→cmp    x0, x1\n"
                                                "       │   │↓ b.eq   18\n"
                                                "       │   │  ; if (is_key(*next, key))\n"
                                                " 25.00 │   │  ldr    x3, [x0], #8\n"
                                                "       │   │  cmp    x3, x2\n"
                                                " 75.00 │   └──b.ne   0\n");
    screen_driver_assert_shows(fixture->screen, "bl     report\n");
    screen_driver_assert_shows(fixture->screen, "ldr    w2, [x1]  # misses\n");
}

static void random_keys_sizes_and_samples(void **state)
{
    static const char *const keys[] = {
        "{Up}", "{Down}", "{Down}", "{Enter}", "{Enter}", "{Left}", "{Tab}", "{End}",     "{Home}",
        "a",    "H",      "s",      "k",       "j",       "J",      "o",     "t",         "n",
        "<",    ">",      "z",      "[",       "]",       "d",      "x",     "/j{Enter}",
    };
    struct annotate_fixture *fixture = *state;
    struct random random = {7};
    hit(fixture, 0, 1);
    annotate_top_row(fixture, (struct screen_driver_options){0});
    for (int step = 0; step < 3000; step++) {
        screen_driver_type(fixture->screen, keys[random_below(&random, countof(keys))]);
        if (step % 25)
            continue;
        hit(fixture, random_below(&random, 0x28), 10);
        synthetic_run_advance(fixture->synthetic_run, SECOND);
        screen_driver_refresh(fixture->screen);
        int width = 1 + random_below(&random, 100), height = 1 + random_below(&random, 30);
        screen_driver_resize(fixture->screen, width, height);
        assert_int_equal(screen_driver_get_canvas(fixture->screen)->width, width);
        assert_null(strchr(screen_driver_get_text(fixture->screen), '\033'));
    }
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

static void a_fused_pair_shows_whole_at_the_top_edge(void **state)
{
    struct annotate_fixture *fixture =
        open_find(state, (struct screen_driver_options){.height = 10});
    type(fixture, "{End}");
    for (int i = 0; i < 30 && !strstr(screen_driver_get_selection(fixture->screen), "75.00"); i++)
        type(fixture, "{Up}");
    assert_selected(fixture, "├──je");
    screen_driver_assert_shows(fixture->screen, "┌──cmp");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(opens_at_the_hottest_instruction_with_its_arrow),
        SCENE(wide_with_line_numbers_and_jump_counts),
        SCENE(in_ascii),
        SCENE(a_fused_pair_shows_whole_at_the_top_edge),
        SCENE(without_colour),
        SCENE(a_tiny_terminal_shows_the_instruction),
        SCENE(the_arrow_takes_in_only_what_the_sampled_cpu_fuses),
        SCENE(enter_follows_jumps_and_calls_and_left_returns),
        SCENE(tab_goes_round_in_order_of_heat),
        SCENE(keys_change_what_is_shown_and_keep_the_cursor),
        SCENE(search_finds_source_and_wraps),
        SCENE(a_refresh_weighs_anew_and_leaves_the_cursor),
        SCENE(intel_syntax),
        SCENE(without_code_it_shows_hot_offsets_and_the_reason),
        SCENE(aarch64_code),
        SCENE(random_keys_sizes_and_samples),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
