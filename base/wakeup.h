// Lets one thread wake another that waits in poll() on `descriptor`.
#pragma once

#include "base/error.h"

struct wakeup {
    int descriptor;
};

bool wakeup_init(struct wakeup *wakeup, struct error *error);
void wakeup_deinit(struct wakeup *wakeup);
void wakeup_signal(const struct wakeup *wakeup); // Takes nullptr, where nobody waits.
bool wakeup_clear(const struct wakeup *wakeup);  // Whether it was signalled. Never blocks.
