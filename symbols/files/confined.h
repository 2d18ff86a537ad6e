// Opens paths that an untrusted process controls. No function leaves the given root, blocks on a
// FIFO or a lease, opens a device, or reads a file of the kernel's own file systems.
#pragma once

#include "base/types.h"

#include <fcntl.h>
#include <sys/stat.h>

// A root is a directory's descriptor, CONFINED_HOST_ROOT, or -1, in which nothing is found.
constexpr int CONFINED_HOST_ROOT = AT_FDCWD;

int confined_open_root(const char *directory); // -1 for nullptr.

// CONFINED_HOST_ROOT if the process has our root and mounts; -1 if it exited or is inaccessible.
int confined_open_process_root(pid_t pid);

// An O_PATH descriptor, which does not open the file itself, or -1. `flags` are added to O_PATH.
int confined_locate(int root, const char *path, int flags);

// Opens the file of an O_PATH descriptor for reading, only if it is a regular file on an ordinary
// file system. Closes `handle`, which may be -1. `status` may be nullptr.
int confined_reopen(int handle, struct stat *status);

// confined_locate, then confined_reopen.
int confined_open(int root, const char *path, struct stat *status);

// The same, with only the permissions of `user` and `group`.
int confined_open_as(uid_t user, gid_t group, int root, const char *path);
