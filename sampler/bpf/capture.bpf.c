// The BPF program. Just before the kernel writes a sample of an interpreter's thread, this writes
// that thread's capture to the same ring buffer. It also writes the stack pages of threads that
// need them. One object serves every architecture.
#include "sampler/bpf/interface.h"
#include "sampler/capture/walker.h"

#include <linux/bpf.h>

// clang-format off
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_core_read.h>
// clang-format on

// NOLINTBEGIN(misc-use-internal-linkage): libbpf and the verifier need global symbols.

// The kernel requires a GPL-compatible licence for bpf_probe_read_user.
SEC("license") char program_license[] = "Dual MIT/GPL";

// The kernel's types, with only the members in use. libbpf finds their offsets in the kernel's BTF.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct mm_struct {
    unsigned long end_code, start_stack;
};

struct upid {
    int nr;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct thread_struct {
    unsigned long fsbase; // x86-64.
    struct {
        unsigned long tp_value; // aarch64.
    } uw;
};

struct task_struct {
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct robust_list_head *robust_list;
    struct {
        struct robust_list_head *robust_list; // In later kernels.
    } futex;
    struct thread_struct thread;
};
#pragma clang attribute pop

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, BPF_BINDINGS_MAX);
    __uint(key_size, sizeof(struct bpf_image_key));
    __uint(value_size, sizeof(struct capture_binding));
} bindings SEC(".maps");

// The kernel does not nest tracing programs on a CPU, so one walk for each is enough. It is too
// large for a per-CPU map.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct capture_walk));
} walks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} outputs SEC(".maps");

CAPTURE_INLINE bool read_user_memory(struct capture_walk *, uint64_t address, void *out,
                                     uint32_t size)
{
    return bpf_probe_read_user(out, size, (const void *)address) == 0;
}

CAPTURE_INLINE struct capture_walk *get_walk(void)
{
    return bpf_map_lookup_elem(&walks, &(uint32_t){bpf_get_smp_processor_id()});
}

CAPTURE_INLINE uint64_t read_inner_pid(struct task_struct *leader)
{
    struct pid *pid = BPF_CORE_READ(leader, thread_pid);
    uint64_t offset = (uint64_t)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);
    struct upid *number = (struct upid *)((char *)pid->numbers + offset);
    return (uint64_t)BPF_CORE_READ(number, nr);
}

CAPTURE_INLINE uint64_t read_robust_list(struct task_struct *task)
{
    if (bpf_core_field_exists(task->robust_list))
        return (uint64_t)BPF_CORE_READ(task, robust_list);
    if (bpf_core_field_exists(task->futex.robust_list))
        return (uint64_t)BPF_CORE_READ(task, futex.robust_list);
    return 0;
}

// The verifier checks a global function once, rather than at each call. It takes only integers.
uint64_t follow_list(uint64_t node, int64_t offset, uint8_t tag_bits, uint16_t test_mask,
                     uint16_t test_value);
// These return whether the walk continues.
int begin_walk(void);
int append_frame(void);
int append_frames(void);

constexpr unsigned FRAMES_PER_CALL = 32;

[[gnu::noinline]] uint64_t follow_list(uint64_t node, int64_t offset, uint8_t tag_bits,
                                       uint16_t test_mask, uint16_t test_value)
{
    struct capture_walk *walk = get_walk();
    struct capture_load load = {
        .offset = offset, .tag_bits = tag_bits, .test_mask = test_mask, .test_value = test_value};
    return walk ? capture_follow_list(walk, read_user_memory, &load, node) : 0;
}

CAPTURE_INLINE uint64_t call_follow_list(const struct capture_load *load, uint64_t node)
{
    return follow_list(node, load->offset, load->tag_bits, load->test_mask, load->test_value);
}

[[gnu::noinline]] int begin_walk(void)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct mm_struct *memory = BPF_CORE_READ(task, mm);
    if (!memory)
        return false;
    struct bpf_image_key key = {BPF_CORE_READ(memory, end_code), BPF_CORE_READ(memory, start_stack),
                                0};
    const struct capture_binding *shared = bpf_map_lookup_elem(&bindings, &key);
    struct capture_walk *walk = shared ? get_walk() : nullptr;
    if (!walk)
        return false;
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    key.inner_pid = read_inner_pid(leader);
    bpf_probe_read_kernel(&walk->binding, sizeof walk->binding,
                          bpf_map_lookup_elem(&bindings, &key) ?: shared);
    struct capture_thread thread = {
        .thread_pointer = bpf_core_field_exists(task->thread.fsbase)
                              ? BPF_CORE_READ(task, thread.fsbase)
                              : BPF_CORE_READ(task, thread.uw.tp_value),
        .robust_list = read_robust_list(task),
        .is_main = task == leader,
    };
    capture_walk_begin(walk, read_user_memory, call_follow_list, &thread);
    return true;
}

[[gnu::noinline]] int append_frame(void)
{
    struct capture_walk *walk = get_walk();
    return walk && capture_walk_step(walk, read_user_memory, call_follow_list);
}

[[gnu::noinline]] int append_frames(void)
{
    for (unsigned i = 0; i < FRAMES_PER_CALL; i++)
        if (!append_frame())
            return false;
    return true;
}

#include "sampler/bpf/goroutine.bpf.h"
#include "sampler/bpf/stack_pages.bpf.h"

CAPTURE_INLINE void write_stack(struct bpf_perf_event_data *context, enum bpf_output_kind kind)
{
    uint32_t output_index = bpf_get_smp_processor_id() * BPF_OUTPUT_COUNT + kind;
    struct stack_state *state =
        find_stack_range(output_index) ? get_stack_state(output_index) : nullptr;
    if (state && state->goroutine)
        write_goroutine(context, output_index);
    else if (state)
        write_stack_range(context, output_index, state);
}

// Returns 1, without which the kernel would drop the sample.
CAPTURE_INLINE int write_capture(void *context, enum bpf_output_kind kind)
{
    if (!begin_walk())
        return 1;
    for (unsigned i = 0; i <= CAPTURE_FRAMES_MAX / FRAMES_PER_CALL && append_frames(); i++)
        continue;
    struct capture_walk *walk = get_walk();
    if (walk)
        bpf_perf_event_output(context, &outputs,
                              bpf_get_smp_processor_id() * BPF_OUTPUT_COUNT + kind, &walk->header,
                              capture_walk_get_size(walk));
    return 1;
}

// The kernel lists a program by the first 15 bytes of its name.
#define DEFINE_ENTRY_POINT(type, name, kind, has_stack_pages)                                      \
    int name(void *context);                                                                       \
    SEC(type) int name(void *context)                                                              \
    {                                                                                              \
        if (has_stack_pages)                                                                       \
            write_stack(context, kind);                                                            \
        return write_capture(context, kind);                                                       \
    }

DEFINE_ENTRY_POINT("perf_event", stacktop_sample, BPF_OUTPUT_SAMPLES, true)
DEFINE_ENTRY_POINT("perf_event", stacktop_wait, BPF_OUTPUT_WAIT_STACKS, true)
DEFINE_ENTRY_POINT("perf_event", stacktop_event, BPF_OUTPUT_OCCURRENCES, true)
DEFINE_ENTRY_POINT("tracepoint", stacktop_trace, BPF_OUTPUT_SAMPLES, false)

// NOLINTEND(misc-use-internal-linkage)
