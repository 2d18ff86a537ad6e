// Parses /proc/PID/cgroup, whose `listing` has a line for each hierarchy, v1 or v2.
#pragma once

#include "base/types.h"

// The most informative path, to free.
char *cgroup_choose_path(const char *listing);

// Whether the task is in `cgroup` or below it, in any hierarchy.
bool cgroup_contains(const char *cgroup, const char *listing);

// A short name, to free, for the container or systemd unit at `path`, or nullptr if it is neither:
// "docker:4f1c2a9be07d", "k8s:7d3b12aa/4f1c2a9be07d" (pod and container), "nginx.service".
char *cgroup_get_container_name(const char *path);
