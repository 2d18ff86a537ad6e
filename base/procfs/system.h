// The machine, the kernel, and our own process's privileges.
// `root` is prepended to each path: "", or a test's directory.
#pragma once

#include "base/procfs/task.h"

// The integer kernel.NAME, or `fallback` if it cannot be read.
long procfs_read_sysctl(const char *root, const char *name, long fallback);

struct procfs_status procfs_read_own_status(const char *root); // Zero on failure.

// Whether we are outside the initial namespace of that kind.
bool procfs_is_in_user_namespace(const char *root);
bool procfs_is_in_pid_namespace(void);

struct procfs_cpu_model {
    char vendor[16], name[96];
    unsigned family, model;
};

struct procfs_cpu_model procfs_read_cpu_model(const char *root); // Of the first CPU.

struct procfs_cpu_time {
    unsigned cpu;
    nanos idle; // Since boot, including I/O waits.
};

struct procfs_module {
    char name[64];
    run_address start;
    uint64_t size;
};

// stb_ds arrays. Modules whose address is hidden are omitted.
[[nodiscard]] struct procfs_cpu_time *procfs_list_cpu_times(const char *root);
[[nodiscard]] struct procfs_module *procfs_list_modules(const char *root);

// Increases when a module is loaded or unloaded, and at other device events. 0 without sysfs.
uint64_t procfs_read_uevent_count(const char *root);

// The lines of ROOT/proc/NAME.
struct procfs_lines procfs_open_system_file(const char *root, const char *name);

nanos procfs_ticks_to_nanos(uint64_t ticks);
