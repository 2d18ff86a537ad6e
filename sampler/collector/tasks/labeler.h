// Finds the labels of tasks: their names, user, cgroup and container.
#pragma once

#include "sampler/collector/tasks/task.h"

struct task_name_key {
    uint64_t label; // LABEL_USER or LABEL_CGROUP.
    uint64_t id;
};

ID_TABLE(task_name_keys, struct task_name_key)

struct task_labeler {
    // The owner sets these two, and zeroes the rest.
    const struct process_info_provider *process_info;
    const char *filter_cgroup; // Determines `is_in_cgroup`. May be nullptr.

    struct task_name_keys name_keys;
    char **names; // stb_ds array, by key id: user names, and cgroup paths from records.
};

void task_labeler_deinit(struct task_labeler *labeler);

// Rereads the user and cgroup of the thread's process, and schedules the next check.
void task_labeler_check_process(struct task_labeler *labeler, struct task_thread *thread,
                                nanos time);

// Sets `thread->task`, reading the names if they are unknown.
void task_labeler_set_labels(const struct task_labeler *labeler, struct task_thread *thread);

// For a CGROUP record, and for a sample with PERF_SAMPLE_CGROUP.
void task_labeler_add_cgroup(struct task_labeler *labeler, uint64_t id, const char *path);
void task_labeler_set_cgroup(const struct task_labeler *labeler, struct task_thread *thread,
                             uint64_t id);

void task_rename_thread(struct task_thread *thread, const char *name);
void task_inherit_labels(struct task_process *child, const struct task_process *parent);
void task_expire_labels(struct task_process *process); // Its user or cgroup may have changed.
