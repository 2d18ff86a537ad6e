// The terminal, through curses. One at a time, on the main thread.
// It is put back as it was on terminal_close, on exit(), and on any signal that ends the program.
#pragma once

#include "base/error.h"
#include "ui/tui/canvas.h"
#include "ui/tui/input.h"

struct terminal;

// Draws on standard output, and reads standard input, or else /dev/tty.
struct terminal *terminal_open(struct error *error);
void terminal_close(struct terminal *terminal);

bool terminal_has_color(const struct terminal *terminal);
int terminal_input(const struct terminal *terminal);                      // A descriptor to poll.
bool terminal_read(struct terminal *terminal, struct input_event *event); // Never blocks.

// A blank canvas of the terminal's size, and then its display.
struct canvas *terminal_canvas(struct terminal *terminal);
void terminal_show(struct terminal *terminal);

// Whether output would be taken now. While it would not, poll standard output.
bool terminal_is_ready(void);

void terminal_resize(struct terminal *terminal);
void terminal_suspend(struct terminal *terminal); // Stops the process, and returns when it goes on.
void terminal_repaint(struct terminal *terminal); // After others may have used the terminal.
