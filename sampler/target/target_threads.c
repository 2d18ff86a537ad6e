#include "sampler/target/target_threads.h"

// A process that changes its user to ours does so soon after it starts.
static constexpr uint8_t OWNER_CHECKS_MAX = 3;

static bool contains_pid(const pid_t *sorted, pid_t pid)
{
    return sorted && bsearch(&pid, sorted, arrlenu(sorted), sizeof pid, process_table_compare_pids);
}

static bool is_descendant(const struct resolved_target *target,
                          const struct process_table_entry *entry, const pid_t *known_descendants)
{
    // The scan is not atomic, so reused pids can form a cycle.
    for (size_t steps = arrlenu(target->processes); entry && steps; steps--) {
        if (contains_pid(target->pids, entry->stat.parent) ||
            contains_pid(known_descendants, entry->pid))
            return true;
        entry = process_table_find(target->processes, entry->stat.parent);
    }
    return false;
}

// `thread` supplies the pid and the flags.
static void add_threads(const struct resolved_target *target, struct target_thread thread,
                        struct target_thread **threads)
{
    AUTO_ARRAY pid_t *tids = procfs_list_threads(thread.pid);
    for (size_t i = 0; i < arrlenu(tids); i++) {
        thread.tid = tids[i];
        thread.is_sampled = thread.is_inherited || contains_pid(target->tids, tids[i]);
        arrput(*threads, thread);
    }
}

// Adds the descendants of the named processes, or all of the user's processes.
static void add_implied_processes(struct resolved_target *target, const pid_t *known_descendants,
                                  struct target_thread **threads)
{
    bool is_own = target->kind == TARGET_OWN_PROCESSES;
    if (!is_own && !(target->kind == TARGET_TASKS && target->pids && target->descendants))
        return;
    process_table_update(&target->processes);
    for (size_t i = 0; i < arrlenu(target->processes); i++) {
        const struct process_table_entry *entry = &target->processes[i];
        if (is_own ? procfs_is_own_process(entry->pid)
                   : is_descendant(target, entry, known_descendants) &&
                         !contains_pid(target->pids, entry->pid))
            add_threads(target, (struct target_thread){.pid = entry->pid, .is_inherited = true},
                        threads);
    }
}

static bool has_process(const struct target_thread *threads, pid_t pid)
{
    for (size_t i = 0; i < arrlenu(threads); i++)
        if (threads[i].pid == pid)
            return true;
    return false;
}

static bool needs_owner_check(const struct process_table_entry *entry)
{
    return !entry->is_attached && entry->owner_check_count < OWNER_CHECKS_MAX;
}

static struct target_thread *list_new_threads(struct resolved_target *target)
{
    struct target_thread *threads = nullptr;
    process_table_update(&target->processes);
    for (size_t i = 0; i < arrlenu(target->processes); i++) {
        struct process_table_entry *entry = &target->processes[i];
        if (!needs_owner_check(entry) || !procfs_is_own_process(entry->pid))
            continue;
        const struct process_table_entry *parent =
            process_table_find(target->processes, entry->stat.parent);
        entry->is_attached = parent && parent->is_attached;
        if (!entry->is_attached)
            add_threads(target, (struct target_thread){.pid = entry->pid, .is_inherited = true},
                        &threads);
    }
    return threads;
}

struct target_thread *target_threads_list(struct resolved_target *target,
                                          struct target_thread_query query)
{
    if (query.only_new)
        return list_new_threads(target);
    struct target_thread *threads = nullptr;
    struct target_thread named = {.is_inherited = true, .is_required = true};
    for (size_t i = 0; i < arrlenu(target->pids); i++) {
        named.pid = target->pids[i];
        add_threads(target, named, &threads);
    }
    add_implied_processes(target, query.known_descendants, &threads);
    for (size_t i = 0; i < arrlenu(target->tids); i++) {
        pid_t pid = process_table_read_thread_pid(target->tids[i]);
        if (pid && !has_process(threads, pid))
            add_threads(target, (struct target_thread){.pid = pid, .is_required = true}, &threads);
    }
    return threads;
}

void target_threads_mark_attached(struct resolved_target *target)
{
    for (size_t i = 0; i < arrlenu(target->processes); i++) {
        struct process_table_entry *entry = &target->processes[i];
        if (!needs_owner_check(entry))
            continue;
        entry->is_attached = procfs_is_own_process(entry->pid);
        entry->owner_check_count++;
    }
}
