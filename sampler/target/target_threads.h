// Lists the threads to attach to, when a target is sampled per thread.
#pragma once

#include "sampler/target/target.h"

struct target_thread {
    pid_t tid, pid;
    bool is_sampled;   // Otherwise only its sideband records are needed, for the shared mappings.
    bool is_required;  // The user named it, so a permission failure is an error.
    bool is_inherited; // The threads that it creates are sampled too.
};

// The zero value selects all of the target's threads.
struct target_thread_query {
    // For TARGET_OWN_PROCESSES: only those that inherited no events, as after a login, and that
    // started since target_threads_mark_attached.
    bool only_new;
    // A sorted stb_ds array of processes that count as descendants even if they were reparented.
    const pid_t *known_descendants;
};

// Returns an stb_ds array. May update target->processes.
struct target_thread *target_threads_list(struct resolved_target *target,
                                          struct target_thread_query query);
void target_threads_mark_attached(struct resolved_target *target);
