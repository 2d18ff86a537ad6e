#include "tests/support/screen_driver.h"

#include "base/text.h"
#include "tests/support/unit.h"
#include "ui/tui/saving.h"
#include "ui/tui/screen_control.h"

#include <locale.h>
#include <time.h>

struct screen_driver {
    struct session session;
    struct screen *screen;
    struct canvas canvas;
    char *text;
};

struct screen_driver *screen_driver_create(struct synthetic_run *synthetic_run,
                                           struct screen_driver_options options)
{
    static const struct view default_view = {.scope.window.half_life = 3 * SECOND};
    setlocale(LC_CTYPE, "C.UTF-8");
    setenv("TZ", "UTC", true);
    tzset();
    struct screen_driver *driver = ALLOC(struct screen_driver);
    driver->session = (struct session){.sink = synthetic_run->sink, .signals = -1};
    driver->screen = screen_create(&driver->session, options.view ? options.view : &default_view,
                                   options.ascii ? CHARSET_ASCII : CHARSET_UTF8, !options.no_color,
                                   &(struct error){0});
    assert_non_null(driver->screen);
    screen_begin_refresh(driver->screen);
    screen_finish_refresh(driver->screen);
    screen_driver_resize(driver, options.width ? options.width : 80,
                         options.height ? options.height : 24);
    return driver;
}

void screen_driver_destroy(struct screen_driver *driver)
{
    screen_destroy(driver->screen);
    canvas_deinit(&driver->canvas);
    free(driver->text);
    free(driver);
}

const struct screen *screen_driver_get_screen(const struct screen_driver *driver)
{
    return driver->screen;
}

void screen_driver_resize(struct screen_driver *driver, int width, int height)
{
    canvas_reset(&driver->canvas, width, height);
    screen_draw(driver->screen, &driver->canvas);
}

static void draw(struct screen_driver *driver)
{
    screen_driver_resize(driver, driver->canvas.width, driver->canvas.height);
}

void screen_driver_send_event(struct screen_driver *driver, struct input_event event)
{
    screen_handle_input(driver->screen, event);
    draw(driver);
    if (screen_run_deferred_action(driver->screen))
        draw(driver);
}

void screen_driver_wait_for_save(struct screen_driver *driver)
{
    assert_non_null(saving_get_running_path(driver->screen));
    saving_finish(driver->screen, &(struct error){0});
    draw(driver);
}

void screen_driver_begin_refresh(struct screen_driver *driver)
{
    screen_begin_refresh(driver->screen);
}

void screen_driver_finish_refresh(struct screen_driver *driver)
{
    screen_finish_refresh(driver->screen);
    draw(driver);
}

void screen_driver_refresh(struct screen_driver *driver)
{
    screen_begin_refresh(driver->screen);
    screen_finish_refresh(driver->screen);
    draw(driver);
}

// Returns the length of the key's name. A brace that starts no name is itself.
static size_t parse_key(const char *keys, input_key *key)
{
    for (*key = 1; *keys == '{' && *key < INPUT_CLICK;
         *key = *key == INPUT_BACKSPACE ? INPUT_UP : *key + 1) {
        struct input_key_name name = input_get_key_name(*key, CHARSET_ASCII);
        size_t length = strlen(name.text);
        if (length > 1 && strncmp(keys + 1, name.text, length) == 0 && keys[length + 1] == '}')
            return length + 2;
    }
    return text_decode(keys, key);
}

void screen_driver_type(struct screen_driver *driver, const char *keys)
{
    while (*keys) {
        struct input_event event = {0};
        keys += parse_key(keys, &event.key);
        screen_driver_send_event(driver, event);
    }
}

static FILE *open_text(struct screen_driver *driver, size_t *size)
{
    free(driver->text);
    return open_memstream(&driver->text, size);
}

const char *screen_driver_get_text(struct screen_driver *driver)
{
    size_t size;
    FILE *stream = open_text(driver, &size);
    canvas_print(&driver->canvas, driver->screen->charset, stream);
    fclose(stream);
    for (; size > 1 && driver->text[size - 2] == '\n'; size--)
        driver->text[size - 1] = 0;
    return driver->text;
}

const char *screen_driver_get_selection(struct screen_driver *driver)
{
    size_t size;
    FILE *stream = open_text(driver, &size);
    const struct canvas *canvas = &driver->canvas;
    for (int i = 0; i < canvas->width * canvas->height; i++)
        if (canvas->cells[i].style.reverse)
            fputs(canvas->cells[i].text, stream);
    fclose(stream);
    return driver->text;
}

const struct canvas *screen_driver_get_canvas(struct screen_driver *driver)
{
    return &driver->canvas;
}

// cmocka cuts long messages.
static void fail_with_screen(struct screen_driver *driver, const char *problem,
                             const char *expected)
{
    fputs(screen_driver_get_text(driver), stderr);
    fail_msg("the screen above %s '%s'", problem, expected);
}

void screen_driver_assert_shows(struct screen_driver *driver, const char *text)
{
    if (!strstr(screen_driver_get_text(driver), text))
        fail_with_screen(driver, "lacks", text);
}

void screen_driver_assert_lacks(struct screen_driver *driver, const char *text)
{
    if (strstr(screen_driver_get_text(driver), text))
        fail_with_screen(driver, "shows", text);
}

void screen_driver_assert_selects(struct screen_driver *driver, const char *text)
{
    if (!strstr(screen_driver_get_selection(driver), text))
        fail_with_screen(driver, "does not select", text);
}

void screen_driver_assert_screen(struct screen_driver *driver, const char *name)
{
    AUTO_FREE char *path = alloc_printf("tests/screens/expected/%s.txt", name);
    bool updates = strcmp(getenv("UPDATE_SCREENS") ?: "", "1") == 0;
    AUTO_FCLOSE FILE *file = fopen(path, updates ? "we" : "re");
    AUTO_FREE char *expected = nullptr;
    if (file && updates)
        fputs(screen_driver_get_text(driver), file);
    else if (!file || getdelim(&expected, &(size_t){0}, 0, file) < 0 ||
             strcmp(expected, screen_driver_get_text(driver)) != 0)
        fail_with_screen(driver, "differs from", path);
}
