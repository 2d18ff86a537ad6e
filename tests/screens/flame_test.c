#include "tests/support/screen_driver.h"
#include "tests/support/unit.h"
#include "ui/present/flame_colors.h"

static void add_second(struct synthetic_run *run, uint32_t parsing)
{
    synthetic_run_add_samples(run, "postgres;main;run_query;scan_table;hash_search", 400);
    synthetic_run_add_samples(run, "postgres;main;run_query;scan_table;read@libc.so.6;sys_read_[k]",
                              200);
    synthetic_run_add_samples(run, "postgres;main;run_query;lock_row;hash_search", 100);
    synthetic_run_add_samples(run, "postgres;main;parse_query", parsing);
    synthetic_run_add_samples(run, "postgres;main;tiny_timer", 1);
    synthetic_run_add_samples(run, "nginx;[truncated];deflate@libz.so.1", 199);
    synthetic_run_advance(run, SECOND);
}

struct scene {
    struct synthetic_run *run;
    struct screen_driver *screen;
};

// Opens the flame graph with the cursor on its root.
static struct scene scene_open(struct screen_driver_options options)
{
    struct scene scene = {.run = synthetic_run_create((struct histogram_options){0})};
    add_second(scene.run, 100);
    scene.screen = screen_driver_create(scene.run, options);
    screen_driver_type(scene.screen, "g{Home}");
    return scene;
}

static void scene_close(struct scene *scene)
{
    screen_driver_destroy(scene->screen);
    synthetic_run_destroy(scene->run);
}

#define SCENE(...)                                                                                 \
    __attribute__((cleanup(scene_close))) struct scene scene =                                     \
        scene_open((struct screen_driver_options){__VA_ARGS__})

static void assert_keys_select(struct screen_driver *screen, const char *keys, const char *name)
{
    screen_driver_type(screen, keys);
    if (!strstr(screen_driver_get_selection(screen), name))
        fail_msg("after %s, %s is not selected:\n%s", keys, name, screen_driver_get_text(screen));
}

// A click on the first place that shows `name`, which is plain ASCII.
static struct input_event click_on(struct screen_driver *screen, const char *name)
{
    const struct canvas *canvas = screen_driver_get_canvas(screen);
    int length = (int)strlen(name);
    for (int y = 0; y < canvas->height; y++) {
        for (int x = 0, same = 0; x < canvas->width; x++) {
            same = canvas_row(canvas, y)[x].text[0] == name[same] ? same + 1 : 0;
            if (same == length)
                return (struct input_event){INPUT_CLICK, x, y};
        }
    }
    fail_msg("no %s in:\n%s", name, screen_driver_get_text(screen));
    return (struct input_event){0};
}

static style_color color_of(struct screen_driver *screen, const char *name)
{
    struct input_event place = click_on(screen, name);
    return canvas_row(screen_driver_get_canvas(screen), place.y)[place.x].style.background;
}

static void assert_screen(struct screen_driver_options options, const char *keys, const char *name)
{
    struct scene scene = scene_open(options);
    screen_driver_type(scene.screen, keys);
    screen_driver_assert_screen(scene.screen, name);
    scene_close(&scene);
}

TEST(whole_screens)
{
    assert_screen((struct screen_driver_options){0}, "{End}", "flame");
    assert_screen((struct screen_driver_options){.width = 160, .height = 30}, "", "flame_wide");
    assert_screen((struct screen_driver_options){.no_color = true}, "/hash{Enter}",
                  "flame_no_color");
    assert_screen((struct screen_driver_options){.ascii = true, .no_color = true}, "v",
                  "flame_ascii_inverted");
}

TEST(it_opens_at_the_selected_rows_heaviest_call)
{
    SCENE(0);
    assert_keys_select(scene.screen, "gg", "hash_search");
    assert_keys_select(scene.screen, "{Up}", "scan_table");
}

TEST(arrows_move_between_frames)
{
    SCENE(0);
    assert_keys_select(scene.screen, "{Down}", "postgres");
    assert_keys_select(scene.screen, "{Left}{Left}", "nginx");
    assert_keys_select(scene.screen, "{Right}{End}", "hash_search");
    assert_keys_select(scene.screen, "{Right}{Down}", "sys_read");
    assert_keys_select(scene.screen, "{Up}{Up}{Up}{Down}{Down}", "read");
}

TEST(zoom_widens_a_frame_and_reaches_narrow_ones)
{
    SCENE(0);
    screen_driver_type(scene.screen, "{Down}{Down}{Down}{Enter}");
    screen_driver_assert_lacks(scene.screen, "nginx");
    screen_driver_assert_shows(scene.screen, "width 70.0%");
    assert_keys_select(scene.screen, "{Right}", "tiny_timer");
    screen_driver_type(scene.screen, "{Esc}");
    screen_driver_assert_shows(scene.screen, "nginx");
    screen_driver_assert_shows(scene.screen, "tiny_timer  0.1%");
    screen_driver_type(scene.screen, "{Esc}");
    screen_driver_assert_lacks(scene.screen, "Flame graph");
}

TEST(a_click_selects_and_a_second_zooms)
{
    SCENE(0);
    struct input_event click = click_on(scene.screen, "nginx");
    screen_driver_send_event(scene.screen, click);
    assert_keys_select(scene.screen, "", "nginx");
    screen_driver_send_event(scene.screen, click);
    screen_driver_assert_lacks(scene.screen, "run_query");
}

TEST(search_counts_each_stack_once)
{
    SCENE(0);
    screen_driver_type(scene.screen, "/READ{Enter}");
    screen_driver_assert_shows(scene.screen, "matched 20.0%");
    assert_int_equal(color_of(scene.screen, "sys_read"), FLAME_MATCH_COLOR);
    screen_driver_type(scene.screen, "{Esc}/tiny{Enter}");
    assert_keys_select(scene.screen, "n", "tiny_timer");
}

TEST(the_cursor_and_colours_stay_as_the_profile_changes)
{
    SCENE(0);
    assert_keys_select(scene.screen, "{End}{Up}", "scan_table");
    style_color before = color_of(scene.screen, "run_query");
    synthetic_run_add_samples(scene.run, "apache;main", 300);
    add_second(scene.run, 600);
    screen_driver_refresh(scene.screen);
    screen_driver_assert_shows(scene.screen, "apache");
    assert_keys_select(scene.screen, "", "scan_table");
    assert_int_equal(color_of(scene.screen, "run_query"), before);
}

TEST(a_baseline_colours_by_change)
{
    SCENE(0);
    screen_driver_type(scene.screen, "b");
    add_second(scene.run, 900);
    screen_driver_refresh(scene.screen);
    uint32_t grown = flame_color_rgb(color_of(scene.screen, "parse_query"));
    uint32_t same = flame_color_rgb(color_of(scene.screen, "run_query"));
    assert_true(grown >> 16 > 2 * (grown & 0xff));
    assert_int_equal(same >> 16, same & 0xff);
    screen_driver_assert_shows(scene.screen, "parse_query +");
}

TEST(a_deep_graph_scrolls_to_the_cursor)
{
    SCENE(.height = 10);
    synthetic_run_add_samples(scene.run, "deep;a;b;c;d;e;f;g;h;i;j;k;l;bottom", 5000);
    synthetic_run_advance(scene.run, SECOND);
    screen_driver_refresh(scene.screen);
    screen_driver_type(scene.screen, "/bottom{Enter}");
    assert_keys_select(scene.screen, "n", "bottom");
    screen_driver_assert_shows(scene.screen, "-15 of 15");
}

TEST(annotate_opens_on_the_selected_frame_and_returns)
{
    SCENE(0);
    screen_driver_type(scene.screen, "{End}a");
    screen_driver_assert_lacks(scene.screen, "Flame graph");
    screen_driver_assert_shows(scene.screen, "hash_search");
    assert_keys_select(scene.screen, "{Esc}", "hash_search");
    screen_driver_assert_shows(scene.screen, "Flame graph");
}

TEST(it_opens_short_of_a_frame_too_thin_to_read)
{
    SCENE(0);
    assert_keys_select(scene.screen, "g/tiny_timer{Enter}g", "main");
    screen_driver_type(scene.screen, "{Down}");
    screen_driver_assert_shows(scene.screen, "tiny_timer  0.1%");
}

TEST(a_search_counts_and_reaches_what_is_too_thin_to_see)
{
    SCENE(0);
    synthetic_run_add_samples(scene.run, "postgres;main;run_query;scan_table", 100000);
    synthetic_run_add_samples(scene.run, "postgres;main;rare;rarer;needle", 1);
    synthetic_run_advance(scene.run, SECOND);
    screen_driver_refresh(scene.screen);
    screen_driver_type(scene.screen, "/needle{Enter}");
    assert_keys_select(scene.screen, "n", "needle");
    screen_driver_type(scene.screen, "/POSTGRES{Enter}");
    screen_driver_assert_shows(scene.screen, "matched 99.8%");
}

TEST(zooming_takes_the_process_that_the_frame_is_under)
{
    SCENE(0);
    synthetic_run_add_samples(scene.run, "worker/7;main;parse_query", 200);
    synthetic_run_advance(scene.run, SECOND);
    screen_driver_refresh(scene.screen);
    screen_driver_send_event(scene.screen, click_on(scene.screen, "worker"));
    screen_driver_type(scene.screen, "p");
    screen_driver_assert_shows(scene.screen, "zoom: 7:worker");
    screen_driver_type(scene.screen, "p{Down}p");
    screen_driver_assert_shows(scene.screen, "zoom: 7:worker");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_screens),
        cmocka_unit_test(it_opens_at_the_selected_rows_heaviest_call),
        cmocka_unit_test(arrows_move_between_frames),
        cmocka_unit_test(zoom_widens_a_frame_and_reaches_narrow_ones),
        cmocka_unit_test(a_click_selects_and_a_second_zooms),
        cmocka_unit_test(search_counts_each_stack_once),
        cmocka_unit_test(the_cursor_and_colours_stay_as_the_profile_changes),
        cmocka_unit_test(a_baseline_colours_by_change),
        cmocka_unit_test(a_deep_graph_scrolls_to_the_cursor),
        cmocka_unit_test(annotate_opens_on_the_selected_frame_and_returns),
        cmocka_unit_test(it_opens_short_of_a_frame_too_thin_to_read),
        cmocka_unit_test(a_search_counts_and_reaches_what_is_too_thin_to_see),
        cmocka_unit_test(zooming_takes_the_process_that_the_frame_is_under),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
