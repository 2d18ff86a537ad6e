#include "symbols/jit/jit_files.h"

#include "base/clock.h"
#include "base/procfs/system.h"
#include "symbols/files/confined.h"
#include "symbols/files/mapped_search.h"
#include "symbols/object_impl.h"

#include <inttypes.h>

// A process's wall-clock start time is approximate.
static constexpr nanos STALE_MARGIN = 5 * SECOND;

static nanos read_start_time(pid_t pid)
{
    struct procfs_stat stat;
    nanos boot_time = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
    return procfs_read_stat(pid, &stat) ? boot_time + procfs_ticks_to_nanos(stat.start_ticks) : 0;
}

void jit_files_init(struct jit_files *files, struct objects *objects, pid_t pid, bool is_recorded)
{
    *files = (struct jit_files){
        objects, pid, is_recorded, .inner_pid = pid, .user = geteuid(), .group = getegid()};
    struct procfs_status status;
    if (is_recorded || !procfs_read_status(pid, PROCFS_PROCESS, &status))
        return;
    files->inner_pid = status.inner_pid;
    files->user = status.file_user;
    files->group = status.file_group;
    files->start_time = read_start_time(pid);
    AUTO_CLOSE int root = confined_open_process_root(pid);
    files->has_own_root = root >= 0;
    if (files->has_own_root)
        descriptor_cache_put(&files->directory, confined_locate(root, "/tmp", O_DIRECTORY));
}

void jit_files_deinit(struct jit_files *files)
{
    descriptor_cache_put(&files->directory, -1);
    descriptor_cache_put(&files->dump, -1);
    free(files->dump_path);
}

// The process may have dropped root privileges since jit_files_init.
static bool is_process_user(const struct jit_files *files, uid_t user)
{
    struct procfs_status status;
    return user == files->user ||
           (!files->is_recorded && procfs_read_status(files->pid, PROCFS_PROCESS, &status) &&
            user == status.file_user);
}

static const char *get_rejection_reason(const struct jit_files *files, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return S_ISLNK(status->st_mode) ? "is a symbolic link" : "is not a regular file";
    if (status->st_uid != 0 && !is_process_user(files, status->st_uid))
        return "is owned by neither the process's user nor root";
    if (status->st_nlink > 1)
        return "is a hard link";
    if (file_stamp_from_status(status).modify_time + STALE_MARGIN < files->start_time)
        return "is older than the process";
    return nullptr;
}

// Takes ownership of `handle`.
static int open_if_trusted(struct jit_files *files, int handle, const char *path)
{
    struct stat status;
    const char *reason =
        fstat(handle, &status) == 0 ? get_rejection_reason(files, &status) : nullptr;
    if (!reason)
        return confined_reopen(handle, nullptr);
    close(handle);
    if (!files->has_rejected)
        objects_report_fault(files->objects, path, reason, "it is ignored");
    files->has_rejected = true;
    return -1;
}

static int open_own_tmp(struct jit_files *files)
{
    int directory = descriptor_cache_duplicate(&files->directory);
    if (directory >= 0)
        return directory;
    AUTO_CLOSE int root = confined_open_process_root(files->pid);
    return confined_locate(root, "/tmp", O_DIRECTORY);
}

static int open_map_in(struct jit_files *files, int directory, pid_t pid)
{
    char path[48];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", pid);
    int handle = confined_locate(directory, directory == CONFINED_HOST_ROOT ? path : basename(path),
                                 O_NOFOLLOW);
    return handle < 0 ? -1 : open_if_trusted(files, handle, path);
}

int jit_files_open_map(struct jit_files *files)
{
    AUTO_CLOSE int directory = files->has_own_root ? open_own_tmp(files) : CONFINED_HOST_ROOT;
    int map = open_map_in(files, directory, files->inner_pid);
    // Tools that run outside a container leave the map under the pid that they see.
    if (map < 0 && (files->has_own_root || files->inner_pid != files->pid))
        map = open_map_in(files, CONFINED_HOST_ROOT, files->pid);
    return map;
}

static int open_root(const struct jit_files *files)
{
    return files->has_own_root ? confined_open_process_root(files->pid) : CONFINED_HOST_ROOT;
}

static bool cache_dump(struct jit_files *files, const char *path, run_address start,
                       run_address end)
{
    char range[64];
    snprintf(range, sizeof range, "map_files/%" PRIx64 "-%" PRIx64, start, end);
    int handle = files->is_recorded ? -1 : procfs_open(files->pid, PROCFS_PROCESS, range, O_PATH);
    if (handle < 0) {
        AUTO_CLOSE int root = open_root(files);
        handle = confined_locate(root, path, O_NOFOLLOW);
    }
    int dump = handle < 0 ? -1 : open_if_trusted(files, handle, path);
    if (dump >= 0)
        descriptor_cache_put(&files->dump, dump);
    return dump >= 0;
}

void jit_files_set_dump(struct jit_files *files, const char *path, run_address start,
                        run_address end)
{
    if (!cache_dump(files, path, start, end))
        return;
    free(files->dump_path);
    files->dump_path = alloc_string(path);
    files->dump_start = start;
    files->dump_end = end;
}

int jit_files_open_dump(struct jit_files *files)
{
    int dump = descriptor_cache_duplicate(&files->dump);
    if (dump < 0 && files->dump_path &&
        cache_dump(files, files->dump_path, files->dump_start, files->dump_end))
        dump = descriptor_cache_duplicate(&files->dump);
    return dump;
}

int jit_files_open_source(const struct jit_files *files, const char *path)
{
    AUTO_CLOSE int root = open_root(files);
    return confined_open_as(files->user, files->group, root, path);
}
