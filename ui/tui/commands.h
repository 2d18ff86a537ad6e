// What the screen does with the actions that the top pane leaves to it.
#pragma once

#include "ui/tui/actions.h"

struct screen;

void commands_run(struct screen *screen, enum action action);

// What going back would do, in a word or two, or nullptr if there is nothing to go back from.
const char *commands_get_back_hint(const struct screen *screen);

// Does what an earlier command had to wait for, if the profile now allows it.
void commands_run_pending(struct screen *screen);
