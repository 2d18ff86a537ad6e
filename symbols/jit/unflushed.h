// The end of a jitdump that is still in its writer's stdio buffer. node never flushes that, and the
// function that was compiled last is the hottest. It is read from the process, if that uses glibc.
#pragma once

#include "base/lock.h"
#include "base/types.h"

#include <sys/types.h>

// The zero value is empty.
struct unflushed {
    bool is_searched;
    run_address stream; // The process's FILE, or 0.
    file_offset offset; // Where `bytes` will be in the file.
    uint8_t *bytes;     // An stb_ds array.
};

// Reads the process's buffer for `file`, and holds `lock` to replace `offset` and `bytes`. They are
// retained until there are newer, consistent ones: a killed process never flushes.
void unflushed_update(struct unflushed *unflushed, pid_t pid, int file, pthread_mutex_t *lock);

// The size of the file with those bytes after it, and pread on both.
uint64_t unflushed_size(const struct unflushed *unflushed, uint64_t file_size);
size_t unflushed_pread(const struct unflushed *unflushed, int file, void *out, size_t size,
                       file_offset offset);
