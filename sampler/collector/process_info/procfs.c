#include "base/procfs/memory.h"
#include "sampler/collector/process_info/provider.h"

#include <errno.h>
#include <signal.h>

static struct object *open_jit(struct objects *objects, pid_t pid, const char *executable)
{
    return objects_get_jit(objects, pid, executable, false);
}

static struct object *open_kernel(struct objects *objects, const char *path,
                                  const struct build_id *, run_address)
{
    return objects_get_kernel(objects, path);
}

// The kernel reports pid -1 for a task that has already been reaped.
static bool read_comm(pid_t pid, pid_t tid, char comm[PROCFS_COMM_SIZE])
{
    if (pid < 0)
        snprintf(comm, PROCFS_COMM_SIZE, "[exited]");
    return pid < 0 || procfs_read_comm(pid, tid, comm);
}

static struct procfs_lines open_maps(pid_t pid, pid_t tid, char **executable)
{
    int descriptor = procfs_open(pid, tid, "maps", O_RDONLY);
    *executable = procfs_read_link(pid, tid, "exe");
    return procfs_lines_open(descriptor >= 0 ? descriptor
                                             : procfs_open(pid, pid, "maps", O_RDONLY));
}

// Signal 0 is never delivered.
static bool thread_exists(pid_t pid, pid_t tid)
{
    return tgkill(pid, tid, 0) == 0 || errno == EPERM;
}

// An orphan's parent is not the process that forked it.
static pid_t find_fork_parent(pid_t pid)
{
    struct procfs_stat stat;
    if (!procfs_read_stat(pid, &stat) || !stat.is_forked_without_exec)
        return 0;
    AUTO_FREE char *own = procfs_read_link(pid, PROCFS_PROCESS, "exe");
    AUTO_FREE char *inherited = procfs_read_link(stat.parent, PROCFS_PROCESS, "exe");
    return own && inherited && strcmp(own, inherited) == 0 ? stat.parent : 0;
}

const struct process_info_provider process_info_procfs = {
    .open_file = objects_get_file,
    .open_jit = open_jit,
    .open_kernel = open_kernel,
    .minimum_pid = 1, // All tasks outside our pid namespace have pid 0.
    .names_threads_after_process = true,
    .ksymbol_object_name = "[kernel]", // As kallsyms has it for programs loaded before the run.
    .read_comm = read_comm,
    .read_status = procfs_read_status,
    .read_file = procfs_read,
    .open_maps = open_maps,
    .open_memory = procfs_open_memory,
    .has_root = procfs_has_root,
    .find_fork_parent = find_fork_parent,
    .thread_exists = thread_exists,
    .list_processes = procfs_list_processes,
    .list_threads = procfs_list_threads,
    .list_modules = procfs_list_modules,
    .read_uevent_count = procfs_read_uevent_count,
    .list_new_bpf_functions = bpf_programs_list_new,
    .format_bpf_name = bpf_programs_format_name,
    .is_in_pid_namespace = procfs_is_in_pid_namespace,
    .is_interrupt_work = objects_is_interrupt_work,
};
