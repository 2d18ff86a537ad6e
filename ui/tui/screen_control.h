// Drives a screen without a terminal: snapshots and input events go in. Main thread only.
#pragma once

#include "ui/tui/screen.h"

// `session` outlives the screen. Refresh it once before drawing or input. nullptr on failure.
struct screen *screen_create(const struct session *session, const struct view *view,
                             enum charset charset, bool has_color, struct error *error);
void screen_destroy(struct screen *screen); // Cancels a running save.

// A refresh queries a new snapshot in the background, while input acts on the current result.
// Finishing waits for it and shows it, unless input has cancelled it.
void screen_begin_refresh(struct screen *screen);
void screen_finish_refresh(struct screen *screen);

// If the event needs a new query, this cancels a running refresh and waits for that query.
void screen_handle_input(struct screen *screen, struct input_event event);

// Call it after showing a frame. Returns whether an action was deferred.
bool screen_run_deferred_action(struct screen *screen);

bool screen_should_exit(const struct screen *screen); // Quitting waits for a running save.

void screen_draw(struct screen *screen, struct canvas *canvas); // On a blank canvas.
