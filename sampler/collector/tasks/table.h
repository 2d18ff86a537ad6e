// Tracks the threads and processes that records mention. The process_info_provider is queried
// lazily, and a task is freed shortly after it exits.
#pragma once

#include "sampler/collector/tasks/labeler.h"

struct task_table {
    // The owner sets these, and zeroes the rest.
    const struct process_info_provider *process_info;
    struct maps_context *maps_context;
    struct task_filter filter;
    struct task_labeler labeler;
    size_t maps_memory_limit;                            // 0 for none.
    bool keeps_exited;                                   // Until their ids are reused.
    void (*release_waiters)(struct task_thread *thread); // Called before a thread is freed.

    struct task_thread *threads, *exited;
    struct task_process *processes;
    size_t running_count; // Of threads that match the filter and are on a CPU.
    nanos sweep_time;
};

void task_table_deinit(struct task_table *tasks);

// The first returns nullptr for an unknown thread, and the second creates it. A thread is valid
// until the next fork, exit or garbage collection.
struct task_thread *task_table_find_thread(const struct task_table *tasks, struct task_key key);
struct task_thread *task_table_get_thread(struct task_table *tasks, struct task_key key,
                                          nanos time);

bool task_table_evaluate_filter(struct task_table *tasks, struct task_thread *thread, nanos time);

// If this returns true, `thread->task` is current until the next record.
static inline bool task_table_matches_filter(struct task_table *tasks, struct task_thread *thread,
                                             nanos time)
{
    const struct task_process *process = thread->process;
    if (thread->version == process->version && time < process->check_time)
        return thread->matches_filter;
    return task_table_evaluate_filter(tasks, thread, time);
}

void task_table_handle_fork(struct task_table *tasks, struct task_key parent_key,
                            struct task_key key, nanos time);
void task_table_handle_comm(struct task_table *tasks, struct task_thread *thread, const char *name,
                            bool is_exec);
void task_table_handle_exit(struct task_table *tasks, struct task_key key, nanos time);
void task_table_set_running(struct task_table *tasks, struct task_thread *thread, bool is_running);

// After lost records: all that the provider can supply is reread on its next use.
void task_table_invalidate(struct task_table *tasks);

// Frees the tasks that have exited, and evicts maps above `maps_memory_limit`.
void task_table_collect_garbage(struct task_table *tasks, nanos time);
