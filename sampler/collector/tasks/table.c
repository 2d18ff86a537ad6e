#include "sampler/collector/tasks/table.h"

#include <utlist.h>

// A task is still sampled after its EXIT record, while it frees its resources.
static constexpr nanos EXIT_GRACE = SECOND;
static constexpr nanos SWEEP_INTERVAL = 10 * SECOND;
static constexpr int ANCESTRY_MAX = 4096;
static constexpr size_t REGION_BYTES = 256; // With its tree node and a share of its backing.

void task_table_set_running(struct task_table *tasks, struct task_thread *thread, bool is_running)
{
    is_running &= !thread->has_exited;
    tasks->running_count += (size_t)is_running - thread->is_running;
    thread->is_running = is_running;
}

static void set_exited(struct task_table *tasks, struct task_thread *thread, bool has_exited)
{
    if (thread->has_exited)
        DL_DELETE2(tasks->exited, thread, exit_prev, exit_next);
    thread->has_exited = has_exited;
    if (has_exited) {
        DL_APPEND2(tasks->exited, thread, exit_prev, exit_next);
        task_table_set_running(tasks, thread, false);
    }
}

static struct task_process *add_process(struct task_table *tasks, pid_t pid, struct maps *maps)
{
    struct task_process *process = ALLOC(struct task_process);
    process->pid = pid;
    process->version = 1;
    process->maps = maps;
    HASH_ADD_INT(tasks->processes, pid, process);
    return process;
}

static struct task_process *find_process(const struct task_table *tasks, pid_t pid)
{
    struct task_process *process;
    HASH_FIND_INT(tasks->processes, &pid, process);
    return process;
}

// Also removes the process with its last thread.
static void remove_thread(struct task_table *tasks, struct task_thread *thread)
{
    struct task_process *process = thread->process;
    if (thread->waiters)
        tasks->release_waiters(thread);
    task_table_set_running(tasks, thread, false);
    set_exited(tasks, thread, false);
    DL_DELETE(process->threads, thread);
    HASH_DEL(tasks->threads, thread);
    arrfree(thread->counters);
    free(thread);
    if (process->threads)
        return;
    HASH_DEL(tasks->processes, process);
    runtime_slot_reset(&process->runtime);
    maps_destroy(process->maps);
    free(process->cgroup);
    free(process->container);
    free(process);
}

void task_table_deinit(struct task_table *tasks)
{
    while (tasks->threads)
        remove_thread(tasks, tasks->threads);
    task_labeler_deinit(&tasks->labeler);
}

struct task_thread *task_table_find_thread(const struct task_table *tasks, struct task_key key)
{
    struct task_thread *thread;
    HASH_FIND(hh, tasks->threads, &key, sizeof key, thread);
    return thread;
}

static struct task_thread *add_thread(struct task_table *tasks, struct task_key key)
{
    struct task_thread *thread = ALLOC(struct task_thread);
    thread->key = key;
    thread->process = find_process(tasks, key.pid);
    if (!thread->process)
        thread->process = add_process(tasks, key.pid, maps_create(tasks->maps_context, key.pid));
    DL_APPEND(thread->process->threads, thread);
    HASH_ADD(hh, tasks->threads, key, sizeof key, thread);
    return thread;
}

struct task_thread *task_table_get_thread(struct task_table *tasks, struct task_key key, nanos time)
{
    struct task_thread *thread = task_table_find_thread(tasks, key);
    if (!thread)
        thread = add_thread(tasks, key);
    thread->last_seen = time;
    return thread;
}

static bool contains_id(const pid_t *ids, pid_t id)
{
    for (size_t i = 0; i < arrlenu(ids); i++) {
        if (ids[i] == id)
            return true;
    }
    return false;
}

static enum task_relation find_relation(const struct task_table *tasks, pid_t pid)
{
    const struct task_filter *filter = &tasks->filter;
    for (int depth = 0; depth < ANCESTRY_MAX && pid > 0 && arrlenu(filter->pids); depth++) {
        if (contains_id(filter->pids, pid))
            return TASK_RELATION_TARGET;
        const struct task_process *process = find_process(tasks, pid);
        if (process && process->relation != TASK_RELATION_UNKNOWN)
            return process->relation;
        struct procfs_status status;
        if (!filter->descendants || !tasks->process_info->read_status ||
            !tasks->process_info->read_status(pid, pid, &status))
            break;
        pid = status.parent;
    }
    return TASK_RELATION_UNRELATED;
}

static bool matches_ids(const struct task_table *tasks, struct task_thread *thread)
{
    const struct task_filter *filter = &tasks->filter;
    struct task_process *process = thread->process;
    if (!arrlenu(filter->pids) && !arrlenu(filter->tids))
        return true;
    if (process->relation == TASK_RELATION_UNKNOWN)
        process->relation = find_relation(tasks, process->pid);
    return process->relation == TASK_RELATION_TARGET || contains_id(filter->tids, thread->key.tid);
}

bool task_table_evaluate_filter(struct task_table *tasks, struct task_thread *thread, nanos time)
{
    struct task_process *process = thread->process;
    const struct task_filter *filter = &tasks->filter;
    bool has_matching_id = matches_ids(tasks, thread);
    if (has_matching_id && time >= process->check_time)
        task_labeler_check_process(&tasks->labeler, thread, time);
    else if (!has_matching_id && !arrlenu(filter->tids))
        process->check_time = INT64_MAX;

    thread->matches_filter =
        has_matching_id && (!filter->by_user || (process->user && process->uid == filter->user)) &&
        (!filter->cgroup || process->is_in_cgroup);
    if (!thread->matches_filter) {
        task_table_set_running(tasks, thread, false);
    } else if (thread->version != process->version) {
        task_labeler_set_labels(&tasks->labeler, thread);
        maps_mark_used(process->maps, thread->key.tid);
    }
    thread->version = process->version;
    return thread->matches_filter;
}

// Removes the earlier tasks whose ids `key` reuses.
static void remove_reused_ids(struct task_table *tasks, struct task_key key)
{
    struct task_thread *thread = task_table_find_thread(tasks, key);
    if (thread)
        remove_thread(tasks, thread);
    while (key.pid == key.tid && find_process(tasks, key.pid))
        remove_thread(tasks, find_process(tasks, key.pid)->threads);
}

void task_table_handle_fork(struct task_table *tasks, struct task_key parent_key,
                            struct task_key key, nanos time)
{
    bool is_process = key.pid != parent_key.pid;
    if (!is_process && (key.tid == key.pid || key.tid == parent_key.tid))
        return;
    remove_reused_ids(tasks, key);
    if (parent_key.pid <= 0)
        return;

    struct task_thread *parent = task_table_get_thread(tasks, parent_key, time);
    bool matches_filter = task_table_matches_filter(tasks, parent, time);
    if (is_process && !find_process(tasks, key.pid)) {
        // The maps of a parent that the filter rejects are not worth reading.
        struct maps *maps = matches_filter ? maps_fork(parent->process->maps, key.pid, time)
                                           : maps_create(tasks->maps_context, key.pid);
        struct task_process *process = add_process(tasks, key.pid, maps);
        task_inherit_labels(process, parent->process);
        runtime_slot_fork(&process->runtime, &parent->process->runtime, parent_key.pid);
        if (tasks->filter.descendants && !contains_id(tasks->filter.pids, key.pid))
            process->relation = parent->process->relation;
    }
    struct task_thread *child = task_table_get_thread(tasks, key, time);
    if (parent->has_name)
        task_rename_thread(child, parent->comm);
}

// The thread that calls exec takes over the main thread's id, with no EXIT for its own.
static void handle_exec(struct task_table *tasks, struct task_thread *thread)
{
    struct task_process *process = thread->process;
    for (struct task_thread *other = process->threads; other; other = other->next) {
        if (other != thread)
            set_exited(tasks, other, true);
    }
    thread->is_in_exec = true;
    runtime_slot_reset(&process->runtime);
    maps_exec(process->maps);
    task_expire_labels(process);
}

// The exec of a set-user-id program makes an EXIT record, and then this one.
void task_table_handle_comm(struct task_table *tasks, struct task_thread *thread, const char *name,
                            bool is_exec)
{
    set_exited(tasks, thread, false);
    if (is_exec)
        handle_exec(tasks, thread);
    task_rename_thread(thread, name);
}

static void reap_exited(struct task_table *tasks, nanos time)
{
    while (tasks->exited && !tasks->keeps_exited && time - tasks->exited->last_seen >= EXIT_GRACE)
        remove_thread(tasks, tasks->exited);
    // A thread that is still being sampled must not block the queue.
    struct task_thread *oldest = tasks->exited;
    if (oldest && oldest->exit_next && oldest->last_seen > oldest->exit_next->last_seen)
        set_exited(tasks, oldest, true);
}

void task_table_handle_exit(struct task_table *tasks, struct task_key key, nanos time)
{
    set_exited(tasks, task_table_get_thread(tasks, key, time), true);
    reap_exited(tasks, time);
}

void task_table_invalidate(struct task_table *tasks)
{
    for (struct task_thread *thread = tasks->threads; thread; thread = thread->hh.next) {
        task_table_set_running(tasks, thread, false);
        thread->has_name &= !tasks->process_info->read_comm;
        thread->version = 0;
    }
    for (struct task_process *process = tasks->processes; process; process = process->hh.next) {
        runtime_slot_evict(&process->runtime); // The record of an exec may be among those lost.
        maps_invalidate(process->maps);
        task_expire_labels(process);
    }
    tasks->sweep_time = 0;
}

// An EXIT record can be lost, or come before the task is first seen.
static void detect_exits(struct task_table *tasks, nanos time)
{
    for (struct task_thread *thread = tasks->threads; thread; thread = thread->hh.next) {
        if (!thread->has_exited && thread->key.pid > 0 && time - thread->last_seen >= EXIT_GRACE &&
            !tasks->process_info->thread_exists(thread->key.pid, thread->key.tid)) {
            // Its last records may still be in the ring buffers.
            thread->last_seen = time;
            set_exited(tasks, thread, true);
        }
    }
    tasks->sweep_time = time + SWEEP_INTERVAL;
}

static bool is_inactive(const struct task_process *process, nanos time)
{
    const struct task_thread *thread = process->threads;
    while (thread && time - thread->last_seen >= SECOND)
        thread = thread->next;
    return !thread;
}

// The maps of an active process would be reread immediately.
static void evict_maps(struct task_table *tasks, nanos time)
{
    size_t limit = tasks->maps_memory_limit;
    for (struct task_process *process = tasks->processes;
         process && limit && tasks->maps_context->region_count * REGION_BYTES > limit;
         process = process->hh.next) {
        if (is_inactive(process, time))
            maps_evict(process->maps);
    }
}

void task_table_collect_garbage(struct task_table *tasks, nanos time)
{
    reap_exited(tasks, time);
    if (tasks->process_info->thread_exists && time >= tasks->sweep_time)
        detect_exits(tasks, time);
    if (tasks->process_info->open_maps)
        evict_maps(tasks, time);
}
