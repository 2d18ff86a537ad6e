// Detects when all of a set of processes and threads have exited. An empty set never reports that.
#pragma once

#include "base/procfs/task.h"

// The zero value is empty.
struct exit_monitor {
    struct exit_monitor_task *tasks; // Those that may still be alive.
    int descriptor;                  // Valid with `tasks`: the last task's pidfd, or -1.
};

// If `cached` is nullptr, the task's stat file is read.
void exit_monitor_add_task(struct exit_monitor *monitor, pid_t id, bool is_thread,
                           const struct procfs_stat *cached);
void exit_monitor_deinit(struct exit_monitor *monitor);

// Call it when the descriptor is ready, and periodically if polling is needed, as on old kernels.
bool exit_monitor_have_all_exited(struct exit_monitor *monitor);
int exit_monitor_get_descriptor(const struct exit_monitor *monitor);
bool exit_monitor_needs_polling(const struct exit_monitor *monitor);
