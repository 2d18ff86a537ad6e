#include "sampler/off_cpu/blocked.h"

#include "base/clock.h"
#include "base/procfs/memory.h"

#include <errno.h>

static constexpr size_t SYSCALL_TEXT_SIZE = 256;
static constexpr size_t FIRST_STACK_SIZE = 64 * KIB;
static constexpr unwind_register FIRST_ARGUMENT_REGISTER = MACHINE_NATIVE == MACHINE_X86_64 ? 5 : 0;

struct blocked_state {
    char syscall_text[SYSCALL_TEXT_SIZE];
    uint64_t switch_count;
    // The system call's first argument or 0, the stack pointer, and the instruction pointer.
    uint64_t registers[3];
    char kernel_text[8 * KIB];
    const char *kernel_names[64];
    size_t kernel_depth;
};

static uint64_t read_switch_count(const struct process_info_provider *provider, struct task_key key)
{
    struct procfs_status status;
    return provider->read_status(key.pid, key.tid, &status) ? status.switch_count : 0;
}

// Two waits can have the same registers, but the thread leaves a CPU between them.
static bool is_in_same_wait(const struct process_info_provider *provider, struct task_key key,
                            const struct blocked_state *state)
{
    char text[SYSCALL_TEXT_SIZE];
    return provider->read_file(key.pid, key.tid, "syscall", text, sizeof text) &&
           strcmp(text, state->syscall_text) == 0 &&
           read_switch_count(provider, key) == state->switch_count;
}

static enum blocked_result read_state(const struct process_info_provider *provider,
                                      struct task_key key, struct blocked_state *state, nanos *time)
{
    char *text = state->syscall_text;
    state->switch_count = read_switch_count(provider, key);
    errno = 0;
    if (!provider->read_file(key.pid, key.tid, "syscall", text, SYSCALL_TEXT_SIZE))
        return errno == EACCES || errno == EPERM ? BLOCKED_ACCESS_DENIED : BLOCKED_UNAVAILABLE;
    *time = clock_now();
    if (!procfs_parse_syscall(text, &state->registers[1], &state->registers[2]))
        return BLOCKED_UNAVAILABLE;
    if (text[0] != '-') // The number is -1 outside a system call.
        state->registers[0] = strtoull(strchr(text, ' '), nullptr, 16);
    // Only root may read the kernel stack.
    if (provider->read_file(key.pid, key.tid, "stack", state->kernel_text,
                            sizeof state->kernel_text))
        state->kernel_depth = procfs_parse_kernel_stack(state->kernel_text, state->kernel_names,
                                                        countof(state->kernel_names));
    return BLOCKED_OK;
}

enum blocked_result blocked_read_stack(const struct process_info_provider *provider,
                                       struct stack_builder *builder,
                                       const struct task_thread *thread, struct stack_view *stack,
                                       nanos *time)
{
    AUTO_FREE struct blocked_state *state = ALLOC(struct blocked_state);
    enum blocked_result result = read_state(provider, thread->key, state, time);
    if (result != BLOCKED_OK)
        return result;
    const struct unwind_abi *abi = abi_find(MACHINE_NATIVE, false);
    struct unwind_input user = {
        .maps = thread->process->maps,
        .machine = MACHINE_NATIVE,
        .time = *time,
        .pid = thread->key.pid,
        .tid = thread->key.tid,
        .register_mask = abi_get_perf_bit(abi, FIRST_ARGUMENT_REGISTER) |
                         abi_get_perf_bit(abi, abi->sp) | abi_get_perf_bit(abi, abi->pc),
        .registers = state->registers,
        .usage = &(struct unwind_stack_usage){},
        .is_blocked = true,
    };
    bool is_kernel_thread = !state->registers[1] || !state->registers[2];
    AUTO_CLOSE int memory = provider->open_memory(thread->key.pid, thread->key.tid);
    for (size_t size = FIRST_STACK_SIZE;; size *= 4) {
        AUTO_FREE uint8_t *copy = alloc_bytes(size);
        user.stack = bytes_of(copy, procfs_read_memory(memory, state->registers[1], copy, size));
        *stack = stack_builder_build_blocked(builder, state->kernel_names, state->kernel_depth,
                                             thread->process, is_kernel_thread ? nullptr : &user);
        if (!user.usage->is_truncated || user.stack.size < size || size >= UNWIND_STACK_SIZE_MAX)
            break;
    }
    // Last, because building the stack reads a runtime's frames from the process.
    return stack->depth && is_in_same_wait(provider, thread->key, state) ? BLOCKED_OK
                                                                         : BLOCKED_UNAVAILABLE;
}
