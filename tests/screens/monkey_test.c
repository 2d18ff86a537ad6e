// Seeded runs of random keys, clicks, resizes and refreshes over all the views.
#include "base/text.h"
#include "tests/support/database.h"
#include "tests/support/screen_driver.h"
#include "tests/support/unit.h"

enum { SEEDS = 12, STEPS = 800 };

static void add_random_stack(struct synthetic_run *synthetic_run, struct random *random)
{
    static const char *const frames[] = {
        "main",    "loop+8",           "関数",    "read@libc.so.6", "e\xcc\x81\xff",
        "sys_[k]", "a::b<c<d> >(int)", "leaf+16",
    };
    char *stack = alloc_printf("task%u/%u", random_below(random, 3), 1 + random_below(random, 3));
    for (uint32_t depth = 1 + random_below(random, 20); depth--;)
        alloc_append(&stack, ";%s", frames[random_below(random, countof(frames))]);
    synthetic_run->next.event = (event_index)random_below(random, 2);
    synthetic_run_add_samples(synthetic_run, stack, 1 + random_below(random, 500));
    free(stack);
}

static input_key random_key(struct random *random)
{
    const struct action_info *info = &action_table[1 + random_below(random, ACTION_COUNT - 1)];
    input_key key = info->keys[random_below(random, ACTION_KEYS_MAX)];
    if (!key)
        key = random_below(random, 2) ? info->keys[0] : INPUT_UP + random_below(random, 4);
    return key == 'P' || key == 'W' ? INPUT_ENTER : key; // Those two would leave files.
}

static void assert_well_formed(struct screen_driver *screen)
{
    const struct canvas *canvas = screen_driver_get_canvas(screen);
    for (int y = 0; y < canvas->height; y++) {
        int width = 0;
        for (int x = 0; x < canvas->width; x++) {
            const char *text = canvas_row(canvas, y)[x].text;
            if (!text_is_clean(text))
                fail_msg("a cell holds '%s'", text);
            width += text_width(text);
        }
        assert_int_equal(width, canvas->width);
    }
}

static void take_random_step(struct synthetic_run *synthetic_run, struct screen_driver *screen,
                             struct random *random)
{
    uint32_t kind = random_below(random, 20);
    if (kind == 0) {
        uint32_t most = random_below(random, 3) ? 120 : 12;
        screen_driver_resize(screen, 1 + (int)random_below(random, most),
                             1 + (int)random_below(random, most / 3));
    } else if (kind == 1) {
        for (uint32_t count = random_below(random, 6); count--;)
            add_random_stack(synthetic_run, random);
        synthetic_run_advance(synthetic_run, (1 + random_below(random, 3000)) * MILLISECOND);
        screen_driver_finish_refresh(screen);
        screen_driver_begin_refresh(screen); // It runs during the next steps.
    } else if (kind == 5) {
        screen_driver_finish_refresh(screen);
    } else if (kind == 2) {
        screen_driver_send_event(screen,
                                 (struct input_event){INPUT_WHEEL_UP + random_below(random, 3),
                                                      (int)random_below(random, 90),
                                                      (int)random_below(random, 30)});
    } else {
        screen_driver_send_event(screen,
                                 (struct input_event){.key = kind == 3   ? INPUT_ESCAPE
                                                             : kind == 4 ? INPUT_ENTER
                                                                         : random_key(random)});
    }
}

TEST(nothing_breaks_the_screen)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct random random = {seed};
        struct synthetic_run *synthetic_run = database_create((int)seed);
        synthetic_run->run.events[synthetic_run->run.event_count++] =
            (struct event_info){"faults", .leader = seed % 3 != 0, .has_stacks = seed % 2};
        synthetic_run_advance(synthetic_run, SECOND);
        struct screen_driver *screen = screen_driver_create(
            synthetic_run, (struct screen_driver_options){.no_color = seed % 2});
        for (int step = 0; step < STEPS; step++) {
            take_random_step(synthetic_run, screen, &random);
            assert_well_formed(screen);
        }
        screen_driver_destroy(screen);
        synthetic_run_destroy(synthetic_run);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(nothing_breaks_the_screen)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
