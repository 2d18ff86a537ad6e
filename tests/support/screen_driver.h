// A whole screen without a terminal: synthetic samples and keys go in, and text comes out.
#pragma once

#include "tests/support/synthetic_run.h"
#include "ui/tui/screen.h"

struct screen_driver_options {
    int width, height; // 0 for 80 by 24.
    bool ascii, no_color;
    const struct view *view; // nullptr for the defaults, with a half-life of 3 s.
};

struct screen_driver;

// Shows what `synthetic_run`, which outlives it, holds so far. Times are in UTC.
struct screen_driver *screen_driver_create(struct synthetic_run *synthetic_run,
                                           struct screen_driver_options options);
void screen_driver_destroy(struct screen_driver *driver);

// Characters, and keys by their ASCII names in braces: "/hash{Enter}{Down}{Right}{Esc}".
void screen_driver_type(struct screen_driver *driver, const char *keys);
void screen_driver_send_event(struct screen_driver *driver, struct input_event event);
void screen_driver_resize(struct screen_driver *driver, int width, int height);

// A save counts as running until this call, however soon its thread finishes.
void screen_driver_wait_for_save(struct screen_driver *driver);

// As when the sink signals: takes a new snapshot and draws.
void screen_driver_refresh(struct screen_driver *driver);

// The same in two steps, so that keys can come between them.
void screen_driver_begin_refresh(struct screen_driver *driver);
void screen_driver_finish_refresh(struct screen_driver *driver);

// These last until the next call. Lines have no trailing spaces, and no blank lines come last.
const char *screen_driver_get_text(struct screen_driver *driver);
const char *
screen_driver_get_selection(struct screen_driver *driver); // The cells in reverse video.
const struct canvas *screen_driver_get_canvas(struct screen_driver *driver);
const struct screen *screen_driver_get_screen(const struct screen_driver *driver);

// These fail the test, and print the screen.
void screen_driver_assert_shows(struct screen_driver *driver, const char *text);
void screen_driver_assert_lacks(struct screen_driver *driver, const char *text);
void screen_driver_assert_selects(struct screen_driver *driver, const char *text);

// Compares the screen with tests/screens/expected/NAME.txt. With UPDATE_SCREENS=1 in the
// environment it writes that file instead.
void screen_driver_assert_screen(struct screen_driver *driver, const char *name);
