// The state that the maps of all processes and of the kernel share.
#pragma once

#include "base/string_pool.h"
#include "sampler/collector/process_info/provider.h"

struct maps_context {
    // The owner sets these three, and zeroes the rest.
    struct objects *objects;
    const struct process_info_provider *process_info;
    const pid_t *target_pids; // stb_ds array: the processes whose executable --syms FILE names.

    struct string_pool recorded_paths;
    struct build_id *recorded_build_ids; // stb_ds array, by path id.
    struct maps *pending_maps;           // A list of those with files to open at the next drain.
    struct jit_source *jit_sources;      // A uthash table, by pid.
    uint64_t last_version;
    uint64_t drain_count;
    size_t region_count;
};

void maps_context_deinit(struct maps_context *context); // After all its maps are destroyed.
void maps_context_add_build_id(struct maps_context *context, const char *path,
                               const struct build_id *build_id);

// Returns `mapped` unless it is empty and a build id was added for `path`.
struct build_id maps_context_get_build_id(const struct maps_context *context, const char *path,
                                          struct build_id mapped);
