// The tasks that the headers of `perf script` name.
#pragma once

#include "agg/formats/perf_script/syntax.h"
#include "base/string_pool.h"

// The zero value is empty.
struct perf_script_tasks {
    struct string_pool commands;
    struct identity_table pids;
    const char **process_names; // By id in `pids`: the main thread's command, once it was seen.
    struct sample_task current;
    identity current_hash;
};

void perf_script_tasks_deinit(struct perf_script_tasks *tasks);

// Sets `tasks->current`.
void perf_script_tasks_select(struct perf_script_tasks *tasks,
                              const struct perf_script_header *header);
