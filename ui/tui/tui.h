// The interactive screen.
#pragma once

#include "ui/session/session.h"

// Runs until the user quits, the terminal goes away, or a stop signal arrives, and restores the
// terminal in every case. Keys come from /dev/tty when standard input is not a terminal.
// It then waits for a running save, and fails if that does.
// Sets `end_signal` to the signal that ended it, or 0.
bool tui_run(const struct session *session, int *end_signal, struct error *error);
