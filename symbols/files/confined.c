#include "symbols/files/confined.h"

#include "base/procfs/file.h"

#include <errno.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

int confined_open_root(const char *directory)
{
    return directory ? open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

static bool is_same_file(int descriptor, const char *path)
{
    struct stat first, second;
    return descriptor >= 0 && fstat(descriptor, &first) == 0 && stat(path, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

int confined_open_process_root(pid_t pid)
{
    int root = pid > 0 ? procfs_open(pid, PROCFS_PROCESS, "root", O_PATH | O_DIRECTORY) : -1;
    if (!is_same_file(root, "/"))
        return root;
    AUTO_CLOSE int mounts = procfs_open(pid, PROCFS_PROCESS, "ns/mnt", O_PATH);
    if (!is_same_file(mounts, "/proc/self/ns/mnt"))
        return root;
    close(root);
    return CONFINED_HOST_ROOT;
}

// Before Linux 5.6 nothing confines a link or ".." to the root, so neither is followed.
static int locate_without_links(int root, const char *path, int flags)
{
    AUTO_FREE char *copy = alloc_string(path);
    int at = fcntl(root, F_DUPFD_CLOEXEC, 0);
    char *rest = nullptr;
    for (char *part = strtok_r(copy, "/", &rest), *next; part && at >= 0; part = next) {
        AUTO_CLOSE int parent = at;
        next = strtok_r(nullptr, "/", &rest);
        at = strcmp(part, "..") == 0
                 ? -1
                 : openat(parent, part, O_PATH | O_CLOEXEC | O_NOFOLLOW | (next ? 0 : flags));
    }
    return at;
}

int confined_locate(int root, const char *path, int flags)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC | flags,
        .resolve = RESOLVE_NO_MAGICLINKS | (root == CONFINED_HOST_ROOT ? 0 : RESOLVE_IN_ROOT),
    };
    if (root == -1) {
        errno = ENOENT;
        return -1;
    }
    int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    // Older container runtimes return EPERM for a system call that they do not know.
    if (handle >= 0 || (errno != ENOSYS && errno != EPERM))
        return handle;
    return root == CONFINED_HOST_ROOT ? open(path, (int)how.flags)
                                      : locate_without_links(root, path, flags);
}

// These have regular files that block, change when read, or show the kernel's memory.
static bool is_kernel_interface(int handle)
{
    struct statfs system;
    return fstatfs(handle, &system) != 0 || system.f_type == PROC_SUPER_MAGIC ||
           system.f_type == SYSFS_MAGIC || system.f_type == DEBUGFS_MAGIC ||
           system.f_type == TRACEFS_MAGIC;
}

int confined_reopen(int handle, struct stat *status)
{
    AUTO_CLOSE int file = handle;
    struct stat own;
    status = status ? status : &own;
    if (file < 0 || fstat(file, status) != 0)
        return -1;
    if (!S_ISREG(status->st_mode) || is_kernel_interface(file)) {
        errno = EINVAL;
        return -1;
    }
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

int confined_open(int root, const char *path, struct stat *status)
{
    return confined_reopen(confined_locate(root, path, 0), status);
}

int confined_open_as(uid_t user, gid_t group, int root, const char *path)
{
    if (user == 0 || user == geteuid())
        return confined_open(root, path, nullptr);
    // These affect only the calling thread, and drop root's permission to read everything.
    gid_t saved_group = setfsgid(group);
    uid_t saved_user = setfsuid(user);
    struct stat status;
    int file = confined_open(root, path, &status);
    setfsuid(saved_user);
    setfsgid(saved_group);
    // Our supplementary groups remain, and must not be what granted access.
    if (file < 0 || status.st_uid == user || status.st_mode & S_IROTH ||
        (status.st_gid == group && status.st_mode & S_IRGRP))
        return file;
    close(file);
    return -1;
}
