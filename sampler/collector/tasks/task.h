// The state of one thread and of one process, and the filter that selects them.
#pragma once

#include "agg/sample.h"
#include "base/hash.h"
#include "sampler/runtime/runtime.h"

// Selects tasks when the events observe more than the target. {0} matches all.
// A task must be in `pids` or `tids`, unless both are empty, and also match the user and cgroup.
struct task_filter {
    const pid_t *pids; // stb_ds arrays.
    const pid_t *tids;
    bool descendants; // Present and future descendants of `pids` match too.
    bool by_user;
    uid_t user;
    const char *cgroup; // A path from the cgroup root. Its whole subtree matches.
};

enum task_relation : uint8_t {
    TASK_RELATION_UNKNOWN,
    TASK_RELATION_TARGET,
    TASK_RELATION_UNRELATED
};

struct task_process {
    pid_t pid;
    uint32_t version; // Incremented when a string that its threads' labels point to changes.
    nanos check_time; // When to reread its user and cgroup, whose changes generate no record.
    nanos check_interval;
    nanos rescan_time; // The earliest time at which an unmapped address may invalidate `maps`.
    struct maps *maps;
    struct runtime_slot runtime;
    enum task_relation relation; // To the filter's pids.
    bool is_in_cgroup;           // That of the filter.
    uid_t uid;                   // Valid if there is a `user`.
    const char *user;
    char *cgroup, *container;
    char name[PROCFS_COMM_SIZE]; // Empty if unknown.
    struct task_thread *threads;
    UT_hash_handle hh;
};

struct task_key {
    pid_t pid, tid;
};

// Represents all tasks outside our pid namespace, which share pid 0 with the idle task.
#define TASK_KEY_OUTSIDE ((struct task_key){0, -1})

struct task_thread {
    struct task_key key;
    struct task_process *process;
    nanos last_seen;
    uint32_t version; // The process's version when `task` and `matches_filter` were set, or 0.
    bool matches_filter;
    bool is_running; // Set with task_table_set_running.
    bool is_in_exec; // Until a sample shows it in the new program.
    bool has_name;
    bool has_exited;
    uint64_t cgroup_id;
    struct sample_task task;
    struct stream_thread_counter *counters; // stb_ds array, for records/stream.h.
    struct off_cpu_waiter *waiters;         // A list, for off_cpu/.
    char comm[PROCFS_COMM_SIZE];
    struct task_thread *prev, *next;           // In its process.
    struct task_thread *exit_prev, *exit_next; // In the queue of exited threads.
    UT_hash_handle hh;
};
