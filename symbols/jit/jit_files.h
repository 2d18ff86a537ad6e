// Finds a process's perf map and jitdump, and decides whether to trust them: anybody can write to
// /tmp. Only jit_files_open_source and the cached descriptors are thread-safe.
#pragma once

#include "base/types.h"
#include "symbols/files/descriptor_cache.h"

#include <sys/types.h>

struct objects;

struct jit_files {
    struct objects *objects;
    pid_t pid;
    bool is_recorded;
    pid_t inner_pid; // In the process's own pid namespace.
    uid_t user;      // The owner and group of the files that it creates.
    gid_t group;
    nanos start_time; // By the wall clock, or 0.
    bool has_own_root;
    struct cached_descriptor directory; // Its /tmp, if it has a root of its own.
    struct cached_descriptor dump;
    char *dump_path;
    run_address dump_start, dump_end;
    bool has_rejected;
};

void jit_files_init(struct jit_files *files, struct objects *objects, pid_t pid, bool is_recorded);
void jit_files_deinit(struct jit_files *files);

// The process has mapped the file from `start` to `end`. It is ignored unless it is trusted.
void jit_files_set_dump(struct jit_files *files, const char *path, run_address start,
                        run_address end);

// Each returns a descriptor to close, or -1.
int jit_files_open_map(struct jit_files *files);
int jit_files_open_dump(struct jit_files *files);
int jit_files_open_source(const struct jit_files *files, const char *path);
