// Writes to a path. A regular file has mode 0600 and appears complete or not at all. A symbolic
// link at the path is replaced, not followed. Any thread.
#pragma once

#include "base/error.h"

#include <stdatomic.h>
#include <stdio.h>

struct output_file {
    const char *path;
    const atomic_bool *cancelled; // Or nullptr.

    // Also allows one of our descriptors, a character device or a FIFO, which is written in place.
    bool may_overwrite;

    // The rest is private.
    FILE *stream;
    int descriptor; // -1 if it is not ours to close.
    char *temporary_path;
};

// Returns the stream to write to, or nullptr. Only in the first case call output_file_close.
[[nodiscard]] FILE *output_file_open(struct output_file *file, struct error *error);

// If `is_complete`, flushes the stream and gives the file its name. Otherwise, and after an error
// or cancellation, it removes the temporary file and returns false.
[[nodiscard]] bool output_file_close(struct output_file *file, bool is_complete,
                                     struct error *error);

// Whether `path` could be written with may_overwrite. Leaves no file.
[[nodiscard]] bool output_file_check_path(const char *path, struct error *error);

// The descriptor that a path such as /dev/stdout or /dev/fd/3 refers to, or -1.
int output_file_parse_descriptor(const char *path);
