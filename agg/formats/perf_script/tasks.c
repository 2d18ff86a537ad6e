#include "agg/formats/perf_script/tasks.h"

void perf_script_tasks_deinit(struct perf_script_tasks *tasks)
{
    string_pool_deinit(&tasks->commands);
    identity_table_deinit(&tasks->pids);
    arrfree(tasks->process_names);
}

void perf_script_tasks_select(struct perf_script_tasks *tasks,
                              const struct perf_script_header *header)
{
    struct text_span name = header->command;
    identity hash =
        identity_join(identity_join(XXH3_64bits(name.text, name.length), header->pid), header->tid);
    if (tasks->current.labels.mask && hash == tasks->current_hash)
        return;
    AUTO_FREE char *copy = name.length ? alloc_substring(name.text, name.length) : nullptr;
    const char *command = string_pool_intern_text(&tasks->commands, copy ?: IMPORT_NO_COMMAND);
    tasks->current_hash = hash;
    tasks->current = import_make_task(command);
    struct label_values *labels = &tasks->current.labels;
    label_values_set_number(labels, LABEL_PID, header->pid);
    label_values_set_number(labels, LABEL_TID, header->tid);
    if (header->pid == PERF_SCRIPT_ABSENT)
        return;
    uint32_t id = identity_table_intern(&tasks->pids, identity_join(0, header->pid));
    arrfit(tasks->process_names, id + 1);
    if (header->pid == header->tid)
        tasks->process_names[id] = command;
    label_values_set_text(labels, LABEL_PROCESS, tasks->process_names[id] ?: command);
}
