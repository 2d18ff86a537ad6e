// Signals are blocked in every thread, and read from a signalfd.
#pragma once

#include "base/error.h"

// Call it before any thread starts. The descriptor is readable for the stop signals (INT, TERM, HUP
// and QUIT), and with `for_screen` also for WINCH, TSTP and CONT. Returns -1 on failure.
int signals_open(bool for_screen, struct error *error);

// A stop signal that has not been read from the descriptor, or 0. Any thread.
// Without a screen nothing reads the descriptor, so the signal stays pending.
int signals_pending_stop(void);
