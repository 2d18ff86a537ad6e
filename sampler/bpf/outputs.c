#include "sampler/bpf/outputs.h"

#include "sampler/bpf/stack_mirror.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>

struct bpf_output {
    int event;               // Valid if there is an `id`.
    uint64_t id, earlier_id; // Records of the event that this one replaced may still be unread.
    uint64_t lost_count;     // Of `event`, already deducted from the ring buffer's losses.
    uint64_t task;           // The pid and tid of `capture`.
    uint64_t *capture;       // An stb_ds array, so that it is aligned. Empty once it is paired.
    struct stack_mirror stack;
};

// The fields of KERNEL_COMMON_SAMPLE_FIELDS, with which every live sample starts.
struct bpf_sample_prefix {
    struct perf_event_header header;
    uint64_t id, address, task, time, cpu;
};

void bpf_outputs_deinit(struct bpf_outputs *outputs)
{
    for (size_t i = 0; i < arrlenu(outputs->outputs); i++) {
        if (outputs->outputs[i].id)
            close(outputs->outputs[i].event);
        arrfree(outputs->outputs[i].capture);
        stack_mirror_deinit(&outputs->outputs[i].stack);
    }
    arrfree(outputs->outputs);
}

enum bpf_output_kind bpf_outputs_get_kind(enum ring_kind kind)
{
    return kind == RING_SAMPLES       ? BPF_OUTPUT_SAMPLES
           : kind == RING_WAIT_STACKS ? BPF_OUTPUT_WAIT_STACKS
           : kind == RING_OCCURRENCES ? BPF_OUTPUT_OCCURRENCES
                                      : BPF_OUTPUT_COUNT;
}

static bool open_output(const struct bpf_outputs *outputs, const struct ring *ring,
                        struct bpf_output *output)
{
    const struct kernel_ops *kernel = outputs->access->kernel;
    struct perf_event_attr attr = kernel_get_dummy_attr();
    attr.config = PERF_COUNT_SW_BPF_OUTPUT;
    attr.sample_period = 1;
    attr.sample_type = KERNEL_COMMON_SAMPLE_FIELDS | PERF_SAMPLE_RAW;
    attr.sample_id_all = 1; // For the LOST records that it writes.
    attr.read_format =
        KERNEL_READ_TIMES | (outputs->access->has_lost_counts ? PERF_FORMAT_LOST : 0);
    int event = kernel->open_event(
        kernel, &attr, (struct perf_target){.task = KERNEL_ALL_TASKS, .cpu = ring->cpu}, -1);
    if (event < 0)
        return errno == ENODEV; // The CPU is offline.
    uint64_t id;
    uint32_t index = ring->cpu * BPF_OUTPUT_COUNT + bpf_outputs_get_kind(ring->kind);
    if (!kernel_control_event(kernel, event, PERF_EVENT_IOC_ID, (uintptr_t)&id) ||
        !kernel_control_event(kernel, event, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor) ||
        bpf_map_update_elem(outputs->program->outputs, &index, &event, BPF_ANY)) {
        close(event);
        return false;
    }
    if (output->id)
        close(output->event);
    *output =
        (struct bpf_output){event, id, output->id, 0, output->task, output->capture, output->stack};
    return true;
}

bool bpf_outputs_open(struct bpf_outputs *outputs, bool replaces_all, struct error *error)
{
    const struct ring *rings = outputs->rings->rings;
    size_t first_index = replaces_all ? 0 : arrlenu(outputs->outputs);
    arrfit(outputs->outputs, arrlenu(rings));
    for (size_t i = first_index; i < arrlenu(rings); i++)
        if (bpf_outputs_get_kind(rings[i].kind) != BPF_OUTPUT_COUNT &&
            !open_output(outputs, &rings[i], &outputs->outputs[i]))
            return error_fail(error, "cannot open a bpf-output event on CPU %d: %m", rings[i].cpu);
    return true;
}

static struct bpf_output *find_output(const struct bpf_outputs *outputs, const struct ring *ring)
{
    size_t index = ring - outputs->rings->rings;
    return index < arrlenu(outputs->outputs) && outputs->outputs[index].id
               ? &outputs->outputs[index]
               : nullptr;
}

bool bpf_outputs_pair_sample(struct bpf_outputs *outputs, struct ring *ring,
                             const struct perf_event_header *record, struct bytes *capture)
{
    struct bpf_output *output = find_output(outputs, ring);
    *capture = (struct bytes){};
    outputs->stack_pages = (struct unwind_stack_pages){};
    if (!output)
        return true;
    struct bytes bytes = bytes_of(record, record->size);
    struct bpf_sample_prefix prefix;
    bytes_copy(&bytes, &prefix, sizeof prefix);
    if (prefix.id != output->id && prefix.id != output->earlier_id) {
        struct unwind_stack_pages stack_pages = stack_mirror_take_pages(&output->stack);
        if (prefix.task == output->task) {
            *capture = bytes_of(output->capture, arrlenu(output->capture) * sizeof(uint64_t));
            outputs->stack_pages = stack_pages;
        }
        arrclear(output->capture);
        return true;
    }
    struct bytes data = bytes_split(&bytes, bytes_u32(&bytes));
    ring->record_count--;
    if (prefix.task != output->task) {
        arrclear(output->capture);
        stack_mirror_take_pages(&output->stack);
    }
    output->task = prefix.task;
    if (stack_mirror_apply_record(&output->stack, data))
        return false;
    arrsetlen(output->capture, data.size / sizeof(uint64_t)); // The rest is padding.
    if (data.size >= sizeof(uint64_t))
        memcpy(output->capture, data.data, arrlenu(output->capture) * sizeof(uint64_t));
    return false;
}

uint64_t bpf_outputs_handle_loss(struct bpf_outputs *outputs, const struct ring *ring,
                                 uint64_t count)
{
    struct bpf_output *output = find_output(outputs, ring);
    if (!output)
        return count;
    arrclear(output->capture);
    stack_mirror_take_pages(&output->stack);
    uint64_t total = kernel_read_event(outputs->access->kernel, output->event).lost;
    uint64_t capture_count = MIN(count, total - MIN(total, output->lost_count));
    output->lost_count += capture_count;
    return count - capture_count;
}
