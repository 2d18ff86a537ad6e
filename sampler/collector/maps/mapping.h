// Memory mappings: as they are reported, and as they are looked up.
#pragma once

#include "base/types.h"

#include <sys/types.h>

// A new mapping, from a record or from a line of /proc/PID/maps.
struct mapping_event {
    nanos time; // 0 for a line of /proc.
    run_address start, end;
    file_offset offset;
    const char *path;
    dev_t device;
    ino_t inode;
    struct build_id build_id;
    bool is_executable, is_shared;
};

struct mapping {
    run_address start, end;
    file_offset offset;    // Of `start`.
    struct object *object; // Borrowed from the maps.
    bool is_jit, is_shared;
};
