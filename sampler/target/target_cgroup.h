// Finds the cgroup that -G names, in version 1 or 2.
#pragma once

#include "base/error.h"
#include "sampler/kernel/kernel.h"

struct target_cgroup {
    char *absolute_path; // Of its directory, or nullptr for no cgroup.
    const char *path;    // From the root of its hierarchy.
    int descriptor;      // Of its directory; -1 unless the kernel filters events by this hierarchy.
};

// `name` is a directory under a cgroup mount, a path from a hierarchy's root, its last component,
// or a container name as displayed, with or without its runtime.
bool target_cgroup_find(const struct kernel_ops *kernel, const char *name,
                        struct target_cgroup *cgroup, struct error *error);
void target_cgroup_deinit(struct target_cgroup *cgroup); // `cgroup` may be zeroed.

// A service that restarts gets a new cgroup at the same path. REPLACED updates `descriptor`.
enum target_cgroup_state : uint8_t {
    TARGET_CGROUP_UNCHANGED,
    TARGET_CGROUP_REMOVED,
    TARGET_CGROUP_REPLACED
};
enum target_cgroup_state target_cgroup_refresh(struct target_cgroup *cgroup);
