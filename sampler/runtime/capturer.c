#include "sampler/runtime/capturer.h"

#include "base/procfs/task.h"

bool capturer_prepare(struct capturer *capturer, struct capturer_process *process,
                      const struct runtime_ops *ops, struct runtime_state *state,
                      struct bpf_registration *registration, pid_t tid)
{
    if (process->is_prepared || capturer->drain_count < process->next_attempt_drain)
        return process->is_prepared;
    process->next_attempt_drain = capturer->drain_count + 1;
    if (capturer->bpf)
        bpf_session_load(capturer->bpf); // Meanwhile, a new process initializes its runtime.
    if (!process->is_bound) {
        process->binding = (struct capture_binding){};
        process->is_bound = ops->describe_capture(state, &process->binding.descriptor) &&
                            thread_storage_bind(state->target, &process->binding);
    }
    process->is_prepared =
        process->is_bound && (!capturer->bpf || bpf_session_add_process(capturer->bpf, registration,
                                                                        tid, &process->binding));
    return process->is_prepared;
}

static struct bytes capture_blocked_thread(struct capturer *capturer,
                                           const struct capturer_process *process,
                                           struct runtime_target *target, pid_t tid)
{
    struct bytes capture = thread_storage_capture(&capturer->walk, target, &process->binding, tid);
    if (capturer->walk.walk.header.status == CAPTURE_STATUS_ABSENT && procfs_has_root(tid))
        notices_post(target->notices, "blocked interpreter",
                     "Threads of pid %d that were already blocked have only native frames: finding "
                     "their thread-local storage needs glibc.",
                     target->pid);
    return capture;
}

struct bytes capturer_get_capture(struct capturer *capturer, const struct capturer_process *process,
                                  struct runtime_target *target, const struct unwind_input *input)
{
    if (!process->is_bound)
        return (struct bytes){};
    if (input->is_blocked)
        return capture_blocked_thread(capturer, process, target, input->tid);
    // The program may have used the binding of another process with the same image.
    struct bytes header = input->capture;
    static_assert(offsetof(struct capture_header, descriptor_hash) == 0);
    return bytes_u32(&header) == process->binding.hash ? input->capture : (struct bytes){};
}
