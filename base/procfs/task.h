// The identity and state of processes and threads. `tid` may be PROCFS_PROCESS.
#pragma once

#include "base/bytes.h"
#include "base/procfs/file.h"

constexpr size_t PROCFS_COMM_SIZE = 64; // Only kernel threads have names of over 15 bytes.

struct procfs_stat {
    char comm[PROCFS_COMM_SIZE];
    pid_t parent;
    uint32_t thread_count;
    uint64_t start_ticks; // Clock ticks since boot. It distinguishes tasks that share a pid.
    run_address code_end, stack_start; // `stack_start` is 0 without ptrace access.
    bool is_zombie, is_exiting, is_forked_without_exec;
};

[[nodiscard]] bool procfs_parse_stat(struct bytes text, struct procfs_stat *stat);
[[nodiscard]] bool procfs_read_stat(pid_t pid, struct procfs_stat *stat); // `pid` may be a tid.

struct procfs_status {
    char state;      // 'R', 'S', 'D' and so on.
    pid_t pid;       // Of the thread's process.
    pid_t inner_pid; // The same, in the process's own pid namespace.
    pid_t inner_tid; // The thread's id there.
    pid_t parent;
    uid_t user;      // Effective, as ps shows it.
    uid_t file_user; // The owner and group of the files that it creates.
    gid_t file_group;
    uint64_t capabilities; // Effective.
    uint64_t switch_count; // Of the times that it has left a CPU.
    bool has_seccomp;
};

// Fields that are missing are zero. Returns whether the state and the user are present.
bool procfs_parse_status(struct bytes text, struct procfs_status *status);
[[nodiscard]] bool procfs_read_status(pid_t pid, pid_t tid, struct procfs_status *status);

// Leaves `comm` unchanged on failure.
bool procfs_read_comm(pid_t pid, pid_t tid, char comm[PROCFS_COMM_SIZE]);

// stb_ds arrays. Processes are in ascending order, and children are those of the calling thread.
[[nodiscard]] pid_t *procfs_list_processes(void);
[[nodiscard]] pid_t *procfs_list_threads(pid_t pid);
[[nodiscard]] pid_t *procfs_list_children(void);

bool procfs_has_root(pid_t pid); // False for a zombie, and without permission to follow the link.

// Whether the process's files belong to our effective user. After a change of credentials they
// belong to root.
bool procfs_is_own_process(pid_t pid);

// Parses /proc/PID/task/TID/syscall. False if the thread is running.
[[nodiscard]] bool procfs_parse_syscall(const char *text, run_address *stack_pointer,
                                        run_address *instruction_pointer);

// Splits /proc/PID/task/TID/stack in place into function names, leaf first. Returns their count.
size_t procfs_parse_kernel_stack(char *text, const char *names[], size_t capacity);
