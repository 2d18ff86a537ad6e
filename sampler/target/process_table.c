#include "sampler/target/process_table.h"

void process_table_update(struct process_table_entry **table)
{
    AUTO_ARRAY pid_t *pids = procfs_list_processes();
    AUTO_ARRAY struct process_table_entry *previous = *table;
    *table = nullptr;
    for (size_t i = 0; i < arrlenu(pids); i++) {
        struct process_table_entry entry = {.pid = pids[i]};
        const struct process_table_entry *cached = process_table_find(previous, pids[i]);
        if (cached || procfs_read_stat(pids[i], &entry.stat))
            arrput(*table, cached ? *cached : entry);
    }
}

struct process_table_entry *process_table_find(struct process_table_entry *table, pid_t pid)
{
    return table ? bsearch(&pid, table, arrlenu(table), sizeof *table, process_table_compare_pids)
                 : nullptr;
}

bool process_table_matches_name(const struct process_table_entry *entry, const char *name)
{
    constexpr size_t COMM_LENGTH_MAX = 15;
    if (strncmp(entry->stat.comm, name, COMM_LENGTH_MAX) != 0)
        return false;
    if (strlen(name) <= COMM_LENGTH_MAX)
        return true;
    // The kernel truncates long names. A script's full name is an argument of its interpreter.
    char arguments[4096];
    size_t size = procfs_read(entry->pid, PROCFS_PROCESS, "cmdline", arguments, sizeof arguments);
    return !size || memmem(arguments, size, name, strlen(name) + 1);
}

pid_t process_table_read_thread_pid(pid_t tid)
{
    struct procfs_status status;
    return procfs_read_status(tid, tid, &status) ? status.pid : 0;
}

int process_table_compare_pids(const void *first, const void *second)
{
    return COMPARE(*(const pid_t *)first, *(const pid_t *)second);
}
