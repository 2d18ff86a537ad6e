// Opens the dialogs: those that change how rows are grouped and ordered, and those to read.
#pragma once

#include "agg/query/table/order.h"

struct screen;

void menu_open_groupings(struct screen *screen);
void menu_open_orders(struct screen *screen);
void menu_prompt_for_limit(struct screen *screen);
void menu_order_by(struct screen *screen, struct column column); // The same one again reverses it.

void window_open_help(struct screen *screen);
void window_open_run(struct screen *screen); // Notices, the machine, events, losses and symbols.
void window_open_selection(struct screen *screen); // All about the cursor's row, with nothing cut.
