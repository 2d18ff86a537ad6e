// Restores the terminal when the program ends without closing it (by a crash, a signal or exit()),
// and times out writes to a stalled terminal. Main thread only.
#pragma once

struct termios;

// Call it once. `modes` are for `input`, and `reset` is what to write to `output`.
void terminal_restore_arm(int input, const struct termios *modes, int output, const char *reset);
void terminal_restore_disarm(void); // Restores the modes, in case curses could not.

// Curses retries a blocked write for ever. After a timeout of one second, that write and all later
// ones are discarded: always, or only if a stop signal is pending.
enum terminal_timeout {
    TERMINAL_TIMEOUT_NONE,
    TERMINAL_TIMEOUT_ON_SIGNAL,
    TERMINAL_TIMEOUT_ALWAYS
};
void terminal_restore_set_timeout(enum terminal_timeout timeout);
