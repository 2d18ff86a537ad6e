#include "sampler/bpf/stack_requests.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/procfs/task.h"
#include "sampler/bpf/stack_interface.h"

#include <bpf/bpf.h>

static constexpr uint64_t TRUNCATED_COUNT_MIN = 3;
static constexpr uint64_t SAMPLES_PER_TRUNCATION_MAX = 2000;
static constexpr uint64_t FIRST_RANGE_SIZE = 256 * KIB; // Until the end of the stack is known.
static constexpr uint64_t INTERRUPTED_MARGIN = 16 * KIB;
// After this many consecutive requests that gave no complete stack, a thread's pages are suspended.
static constexpr unsigned FAILURE_COUNT_MAX = 4;
static constexpr nanos SUSPENSION = 5 * SECOND;
static constexpr unsigned UNUSED_COUNT_MAX = 2000; // Consecutive samples that did not need pages.

struct stack_request {
    pid_t tid;
    struct bpf_image_key key;
    struct bpf_stack_request range;
    nanos effective_time; // Earlier samples say nothing about `range`.
    unsigned failure_count, unused_count;
    UT_hash_handle hh;
};

static uint64_t round_down_to_page(uint64_t address)
{
    return address - address % BPF_STACK_PAGE_SIZE;
}

static void forget_request(struct stack_requests *requests, struct stack_request *request)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it loses track of uthash's head.
    HASH_DEL(requests->threads, request);
    free(request);
}

static void delete_request(struct stack_requests *requests,
                           const struct bpf_capture_program *program, struct stack_request *request)
{
    bpf_map_delete_elem(program->stack_requests, &request->key);
    forget_request(requests, request);
}

void stack_requests_deinit(struct stack_requests *requests)
{
    while (requests->threads)
        forget_request(requests, requests->threads); // NOLINT(clang-analyzer-unix.Malloc)
}

bool stack_requests_count_sample(struct stack_requests *requests,
                                 const struct unwind_stack_usage *usage)
{
    requests->sample_count++;
    requests->truncated_count += usage->is_truncated;
    return usage->is_truncated && requests->truncated_count >= TRUNCATED_COUNT_MIN &&
           requests->truncated_count * SAMPLES_PER_TRUNCATION_MAX >= requests->sample_count;
}

// A tid can be reused and can exec, so the key is read again for each change of range.
static bool read_key(pid_t tid, struct bpf_image_key *key)
{
    struct procfs_stat stat;
    struct procfs_status status;
    if (!procfs_read_stat(tid, &stat) || !procfs_read_status(tid, PROCFS_PROCESS, &status))
        return false;
    *key = (struct bpf_image_key){stat.code_end, stat.stack_start, (uint64_t)status.inner_tid};
    return true;
}

static void store_request(const struct bpf_capture_program *program, struct stack_request *request)
{
    bpf_map_update_elem(program->stack_requests, &request->key, &request->range, BPF_ANY);
    request->effective_time = clock_now();
}

static void extend_request(const struct bpf_capture_program *program, struct stack_request *request,
                           const struct unwind_input *input)
{
    const struct unwind_stack_usage *usage = input->usage;
    struct bpf_image_key key;
    if (!read_key(input->tid, &key)) {
        request->effective_time = clock_now();
        return;
    }
    if (memcmp(&key, &request->key, sizeof key) != 0)
        bpf_map_delete_elem(program->stack_requests, &request->key);
    request->key = key;
    if (++request->failure_count > FAILURE_COUNT_MAX) {
        request->range = (struct bpf_stack_request){};
        request->failure_count = FAILURE_COUNT_MAX - 1;
        store_request(program, request);
        request->effective_time += SUSPENSION;
        return;
    }
    request->range.needs_goroutine = usage->needs_goroutine;
    uint64_t start = round_down_to_page(usage->start);
    if (usage->has_switched_stacks)
        start -= INTERRUPTED_MARGIN;
    if (usage->has_switched_stacks || request->range.interrupted_start - start > BPF_STACK_SIZE_MAX)
        request->range.interrupted_start = usage->has_switched_stacks ? start : 0;
    uint64_t main_stack_end = round_down_to_page(key.stack_start) + BPF_STACK_PAGE_SIZE;
    if (main_stack_end - start <= BPF_STACK_SIZE_MAX)
        request->range.end = main_stack_end;
    else
        request->range.end = start + (usage->needs_pages ? BPF_STACK_SIZE_MAX : FIRST_RANGE_SIZE);
    store_request(program, request);
}

// A complete stack shows where the range can end.
static void trim_request(const struct bpf_capture_program *program, struct stack_request *request,
                         run_address root)
{
    uint64_t end = round_down_to_page(root) + 2 * BPF_STACK_PAGE_SIZE;
    request->failure_count = request->unused_count = 0;
    if (end < request->range.end && request->range.end - end < BPF_STACK_SIZE_MAX) {
        request->range.end = end;
        store_request(program, request);
    }
}

void stack_requests_update(struct stack_requests *requests,
                           const struct bpf_capture_program *program,
                           const struct unwind_input *input, uint32_t copy_size)
{
    const struct unwind_stack_usage *usage = input->usage;
    if (usage->is_truncated && !requests->is_enabled)
        requests->is_enabled =
            bpf_map_update_elem(program->stack_copy_size, &(uint32_t){0}, &copy_size, BPF_ANY) == 0;
    struct stack_request *request;
    HASH_FIND_INT(requests->threads, &input->tid, request);
    if (!request && usage->is_truncated) {
        if (HASH_COUNT(requests->threads) == BPF_STACK_REQUESTS_MAX)
            delete_request(requests, program, requests->threads);
        request = ALLOC(struct stack_request);
        request->tid = input->tid;
        HASH_ADD_INT(requests->threads, tid, request);
    }
    if (!request || input->time < request->effective_time)
        return;
    if (usage->is_truncated)
        extend_request(program, request, input);
    else if (usage->needs_goroutine)
        request->failure_count = request->unused_count = 0;
    else if (usage->needs_pages && usage->root)
        trim_request(program, request, usage->root);
    else if (++request->unused_count == UNUSED_COUNT_MAX)
        delete_request(requests, program, request);
}
