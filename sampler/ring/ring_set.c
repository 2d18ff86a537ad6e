#include "sampler/ring/ring_set.h"

#include "sampler/kernel/access.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>

static constexpr uint32_t EXEC_BYTES_MIN = 384; // Every exec writes more sideband data than this.

bool ring_set_init(struct ring_set *set, const struct kernel_ops *kernel, pid_t owner_task,
                   struct error *error)
{
    *set = (struct ring_set){
        .kernel = kernel,
        .owner_task = owner_task,
        .watermark_epoll = epoll_create1(EPOLL_CLOEXEC),
        .sideband_epoll = epoll_create1(EPOLL_CLOEXEC),
    };
    return (set->watermark_epoll >= 0 && set->sideband_epoll >= 0) ||
           access_fail_open(kernel, errno, "the ring buffers", error);
}

static void unmap_from(struct ring_set *set, size_t first_index)
{
    while (arrlenu(set->rings) > first_index) {
        struct ring ring = arrpop(set->rings);
        munmap(ring.control, getpagesize() + ring.size);
        close(ring.descriptor);
    }
}

void ring_set_deinit(struct ring_set *set)
{
    if (!set->kernel)
        return;
    unmap_from(set, 0);
    arrfree(set->rings);
    cleanup_close(&set->watermark_epoll);
    cleanup_close(&set->sideband_epoll);
    *set = (struct ring_set){};
}

static uint32_t get_wakeup_watermark(enum ring_kind kind, size_t bytes)
{
    if (kind == RING_SIDEBAND)
        return EXEC_BYTES_MIN;
    return kind >= RING_WAIT_STACKS ? bytes / 8 : bytes / 2; // These come in bursts.
}

enum ring_map_result { MAP_RESULT_OK, MAP_RESULT_TOO_LARGE, MAP_RESULT_ERROR };

static enum ring_map_result map_ring(struct ring_set *set, enum ring_kind kind, int cpu,
                                     size_t bytes)
{
    const struct kernel_ops *kernel = set->kernel;
    struct perf_event_attr attr = kernel_get_dummy_attr();
    attr.disabled = attr.watermark = 1;
    attr.wakeup_watermark = get_wakeup_watermark(kind, bytes);
    struct perf_target perf_target = {.task = set->owner_task, .cpu = cpu};
    AUTO_CLOSE int event = kernel->open_event(kernel, &attr, perf_target, -1);
    if (event < 0) // ENODEV: the CPU has just gone offline, and needs no buffer.
        return errno == ENODEV ? MAP_RESULT_OK : MAP_RESULT_ERROR;
    struct perf_event_mmap_page *page = kernel->map_ring(kernel, event, getpagesize() + bytes);
    if (page == MAP_FAILED)
        return errno == EPERM || errno == ENOMEM ? MAP_RESULT_TOO_LARGE : MAP_RESULT_ERROR;

    struct ring ring = {.control = page,
                        .data = (uint8_t *)page + getpagesize(),
                        .size = bytes,
                        .descriptor = event,
                        .cpu = cpu,
                        .kind = kind};
    arrput(set->rings, ring);
    event = -1; // NOLINT(clang-analyzer-deadcode.DeadStores): disarms AUTO_CLOSE.
    int epoll = kind == RING_SIDEBAND ? set->sideband_epoll : set->watermark_epoll;
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    return epoll_ctl(epoll, EPOLL_CTL_ADD, ring.descriptor, &interest) == 0 ? MAP_RESULT_OK
                                                                            : MAP_RESULT_ERROR;
}

static enum ring_map_result map_missing(struct ring_set *set, const struct ring_request *requests,
                                        unsigned size_shift)
{
    for (enum ring_kind kind = 0; kind < RING_KIND_COUNT; kind++) {
        size_t bytes = MAX(requests[kind].bytes >> size_shift, requests[kind].minimum_bytes);
        for (int cpu = -1; cpu_set_iterate(&requests[kind].cpus, &cpu);) {
            if (ring_set_find_descriptor(set, kind, cpu) >= 0)
                continue;
            enum ring_map_result result = map_ring(set, kind, cpu, bytes);
            if (result != MAP_RESULT_OK)
                return result;
        }
    }
    return MAP_RESULT_OK;
}

static bool can_shrink(const struct ring_request *requests, unsigned size_shift)
{
    for (enum ring_kind kind = 0; kind < RING_KIND_COUNT; kind++)
        if (requests[kind].bytes >> size_shift > requests[kind].minimum_bytes)
            return true;
    return false;
}

bool ring_set_map(struct ring_set *set, const struct ring_request requests[RING_KIND_COUNT],
                  struct error *error)
{
    size_t previous_count = arrlenu(set->rings);
    for (unsigned size_shift = 0;; size_shift++) {
        enum ring_map_result result = map_missing(set, requests, size_shift);
        if (result == MAP_RESULT_OK) {
            set->has_reduced_size |= size_shift > 0;
            return true;
        }
        int open_errno = errno;
        unmap_from(set, previous_count);
        if (result == MAP_RESULT_ERROR)
            return access_fail_open(set->kernel, open_errno, "the ring buffers", error);
        if (!can_shrink(requests, size_shift))
            return error_fail(
                error, "not enough locked memory for ring buffers of the minimum size: raise "
                       "`ulimit -l`, or stop this user's other profilers");
    }
}

int ring_set_find_descriptor(const struct ring_set *set, enum ring_kind kind, int cpu)
{
    for (size_t i = 0; i < arrlenu(set->rings); i++)
        if (set->rings[i].cpu == cpu && set->rings[i].kind == kind)
            return set->rings[i].descriptor;
    return -1;
}

uint64_t ring_set_count_records(const struct ring_set *set, enum ring_kind kind)
{
    uint64_t count = 0;
    for (size_t i = 0; i < arrlenu(set->rings); i++)
        if (set->rings[i].kind == kind)
            count += set->rings[i].record_count;
    return count;
}

size_t ring_set_count_bytes(const struct ring_set *set)
{
    size_t bytes = 0;
    for (size_t i = 0; i < arrlenu(set->rings); i++)
        bytes += set->rings[i].size;
    return bytes;
}

bool ring_set_is_cpu_active(const struct ring_set *set, int cpu)
{
    for (size_t i = 0; i < arrlenu(set->rings); i++)
        if (set->rings[i].cpu == cpu && set->rings[i].head != set->rings[i].marked_head)
            return true;
    return false;
}

void ring_set_reset_activity(struct ring_set *set)
{
    for (size_t i = 0; i < arrlenu(set->rings); i++)
        set->rings[i].marked_head = set->rings[i].head;
}

void ring_set_clear_wakeup(int epoll)
{
    struct epoll_event ready[64];
    epoll_wait(epoll, ready, countof(ready), 0);
}
