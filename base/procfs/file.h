// Reads the files of /proc, /sys and tracefs, which report no size. Any call can fail, since a task
// can exit at any time; errno then has the cause. Thread-safe.
#pragma once

#include "base/alloc.h"

#include <fcntl.h>

// As a `tid`: selects /proc/PID/NAME, which is faster to open than /proc/PID/task/TID/NAME.
constexpr pid_t PROCFS_PROCESS = 0;

// Opens the task's file `name`, adding O_CLOEXEC to `flags`. Returns -1 on failure.
[[nodiscard]] int procfs_open(pid_t pid, pid_t tid, const char *name, int flags);

// Reads up to `size` - 1 bytes of that file and appends a NUL. Returns the length, 0 on failure.
size_t procfs_read(pid_t pid, pid_t tid, const char *name, char *out, size_t size);

// The target of the task's link `name` ("exe"), to free, or nullptr.
[[nodiscard]] char *procfs_read_link(pid_t pid, pid_t tid, const char *name);

// In the next two, `directory` is as for openat.
// A whole file without trailing white space, to free, or nullptr.
[[nodiscard]] char *procfs_read_text(int directory, const char *path_format, ...) PRINTF_LIKE(2, 3);

// An stb_ds array of the names that do not start with a dot, in version order.
[[nodiscard]] char **procfs_list_directory(int directory, const char *path_format, ...)
    PRINTF_LIKE(2, 3);
void procfs_free_names(char ***names);
#define AUTO_PROCFS_NAMES [[gnu::cleanup(procfs_free_names)]]

// Streams the lines of a file that is too large or too slow to read whole.
struct procfs_lines {
    FILE *stream; // nullptr if the file could not be opened: there are no lines then.
    char *line;
    size_t capacity;
};

// Takes ownership of `descriptor`, which may be -1.
struct procfs_lines procfs_lines_open(int descriptor);
void procfs_lines_close(struct procfs_lines *lines);
#define AUTO_PROCFS_LINES [[gnu::cleanup(procfs_lines_close)]]

// The next line without its newline, valid until the next call, or nullptr.
const char *procfs_lines_next(struct procfs_lines *lines);
