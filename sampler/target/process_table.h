// A cached list of the processes in /proc, as an stb_ds array sorted by pid.
#pragma once

#include "base/procfs/task.h"

struct process_table_entry {
    pid_t pid;               // Must be first: entries are compared as pids.
    struct procfs_stat stat; // As of the scan that found the process.
    bool is_attached;        // This and the next are zero in a new entry.
    uint8_t owner_check_count;
};

void process_table_update(struct process_table_entry **table); // Reads only new processes.
struct process_table_entry *process_table_find(struct process_table_entry *table, pid_t pid);
bool process_table_matches_name(const struct process_table_entry *entry, const char *name);

pid_t process_table_read_thread_pid(pid_t tid); // 0 if the thread does not exist.
int process_table_compare_pids(const void *first, const void *second);
