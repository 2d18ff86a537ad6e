// Saves the profile or the screen's text on a worker thread, one file at a time. No key ever
// overwrites a file.
#pragma once

#include "ui/tui/screen.h"

void saving_open_prompt(struct screen *screen);
void saving_request_print(struct screen *screen); // Printing is slow, so a frame comes first.
void saving_print_screen(struct screen *screen);  // Under a new name in the current directory.

// The path that is being written, or nullptr. A save runs until saving_finish.
// Cancelling the screen's save_worker leaves no file.
const char *saving_get_running_path(const struct screen *screen);

// Waits for a running save and shows its outcome. Returns false, with `error` set, if it failed.
bool saving_finish(struct screen *screen, struct error *error);
void saving_discard(struct screen *screen); // Cancels a save, waits for it and shows nothing.

// Call it first with each input event. True for Escape that cancels a save or dismisses its error.
bool saving_handle_input(struct screen *screen, struct input_event event);

// Adds nothing unless a save is running, or has failed and has not been dismissed.
void saving_add_status(const struct screen *screen, struct line_buffer *line);
