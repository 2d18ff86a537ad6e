// Zooming into and out of what the cursor is on, by key or from its menu.
#pragma once

#include "agg/query/scope.h"
#include "ui/tui/actions.h"

#include <sys/types.h>

struct screen;

void zoom_toggle(struct screen *screen, enum action action); // One of the ACTION_ZOOM_*.
void menu_open_selection(struct screen *screen);

// The process that the cursor is on, or that does most in the function that it is on.
bool zoom_find_selected_process(struct screen *screen, struct filter *filter, pid_t *pid);
