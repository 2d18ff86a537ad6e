#include "sampler/collector/interpreter_queue.h"

static constexpr nanos PREPARE_TIMEOUT = SECOND; // After that, only a sample causes a retry.

struct interpreter_queue_entry {
    struct task_key key;
    nanos deadline;
};

void interpreter_queue_add(struct interpreter_queue *queue, struct task_key key, nanos time)
{
    arrput(queue->entries, ((struct interpreter_queue_entry){key, time + PREPARE_TIMEOUT}));
}

bool interpreter_queue_process(struct interpreter_queue *queue, struct task_table *tasks,
                               struct runtime_unwinder *unwinder, nanos time)
{
    for (size_t i = arrlenu(queue->entries); i-- > 0;) {
        struct task_key key = queue->entries[i].key;
        struct task_thread *thread = task_table_find_thread(tasks, key);
        if (!thread || thread->has_exited || !task_table_matches_filter(tasks, thread, time) ||
            runtime_unwinder_prepare(unwinder, &thread->process->runtime,
                                     &(struct unwind_input){.maps = thread->process->maps,
                                                            .pid = key.pid,
                                                            .tid = key.tid}) ||
            time >= queue->entries[i].deadline)
            arrdelswap(queue->entries, i);
    }
    return arrlenu(queue->entries);
}

void interpreter_queue_deinit(struct interpreter_queue *queue)
{
    arrfree(queue->entries);
}
