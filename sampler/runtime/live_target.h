// The runtime_target of a running process.
#pragma once

#include "sampler/collector/maps/maps.h"
#include "sampler/runtime/ops.h"

// What all live targets share. Set the first two members, and leave the rest zero.
struct live_target_pool {
    const struct process_info_provider *process_info;
    struct notices *notices;
    struct symbol_index *symbol_indexes; // An stb_ds array, least recently loaded first.
    struct live_target *open_targets;    // A list of those with a descriptor, oldest first.
    size_t open_count;
};

void live_target_pool_deinit(struct live_target_pool *pool); // After all its targets.

struct live_target {
    struct runtime_target base;
    struct live_target_pool *pool;
    const struct runtime_ops *runtime;
    uint64_t load_bias; // A run_address less its elf_address.
    pid_t tid;          // A live thread: after the main one exits, its memory cannot be opened.
    pid_t parent_pid;   // Whose memory is read after the process has exited, or 0.
    bool reads_parent;
    int memory; // A descriptor, or -1.
    struct live_target *prev, *next;
};

// False if `file` is no longer mapped in `input`'s process, or cannot be read. `parent_pid` is 0
// unless the process is a fork with no exec since.
[[nodiscard]] bool live_target_init(struct live_target *target, struct live_target_pool *pool,
                                    const struct runtime_ops *runtime,
                                    const struct unwind_input *input,
                                    const struct mapping_event *file, pid_t parent_pid);
void live_target_deinit(struct live_target *target);
