// The jobs without a screen. They never read standard input.
#pragma once

#include "ui/session/session.h"

// Both run until the target or the time ends, a stop signal arrives, or `command_exit` (a
// descriptor, or -1) is readable. The error's message is empty if standard output was closed.
bool batch_repeat(struct session *session, struct error *error);
bool batch_report(struct session *session, int command_exit, struct error *error);
