// The source of everything about tasks and their files that records do not contain.
#pragma once

#include "base/procfs/system.h"
#include "sampler/collector/process_info/bpf_programs.h"
#include "symbols/objects.h"

struct process_info_provider {
    // Each of these returns a new reference.
    struct object *(*open_file)(struct objects *objects, const struct objects_mapping *file);
    struct object *(*open_jit)(struct objects *objects, pid_t pid, const char *executable);
    // `path` is that of a module or of the recorded kernel, whose `_text` was at `text_address`.
    // A `path` of nullptr requests the object for all other kernel addresses, which may be nullptr.
    struct object *(*open_kernel)(struct objects *objects, const char *path,
                                  const struct build_id *build_id, run_address text_address);

    pid_t minimum_pid; // Sideband records with a lower pid do not identify one process.
    bool names_threads_after_process; // Otherwise an unnamed thread is ":TID", as in perf.
    const char *ksymbol_object_name;  // For BPF programs. With nullptr, each has its own name.

    // Queries of the current state, as in base/procfs/. Each is nullptr if it is unsupported; what
    // the records say is then final, and is never discarded in order to be read again.
    bool (*read_comm)(pid_t pid, pid_t tid, char comm[PROCFS_COMM_SIZE]);
    bool (*read_status)(pid_t pid, pid_t tid, struct procfs_status *status);
    size_t (*read_file)(pid_t pid, pid_t tid, const char *name, char *out, size_t size);
    // Also sets `executable` to a path to free, if it can be read.
    struct procfs_lines (*open_maps)(pid_t pid, pid_t tid, char **executable);
    int (*open_memory)(pid_t pid, pid_t tid);
    bool (*has_root)(pid_t pid);
    // The parent, if the process still runs the program that it inherited from that. Otherwise 0.
    pid_t (*find_fork_parent)(pid_t pid);
    bool (*thread_exists)(pid_t pid, pid_t tid);
    pid_t *(*list_processes)(void);
    pid_t *(*list_threads)(pid_t pid);
    struct procfs_module *(*list_modules)(const char *root);
    uint64_t (*read_uevent_count)(const char *root);
    struct bpf_function *(*list_new_bpf_functions)(uint32_t *last_id);
    char *(*format_bpf_name)(uint32_t program_id, uint32_t index);
    bool (*is_in_pid_namespace)(void);
    bool (*is_interrupt_work)(struct objects *objects, const run_address *stack, size_t depth);
};

extern const struct process_info_provider process_info_procfs;   // For the running system.
extern const struct process_info_provider process_info_recorded; // For perf.data.

#define PROCESS_INFO_RECORDED_KERNEL "[kernel.kallsyms]"
