#include "sampler/ring/ring_merge.h"

static constexpr size_t RECORD_SIZE_MAX = UINT16_MAX + 1;
static constexpr size_t PREFETCH_DISTANCE = 512; // Covers several small records.
static constexpr size_t SAMPLE_TIME_OFFSET =
    32; // After the header, the id, the address and the task.
static constexpr size_t TRAILER_TIME_OFFSET = 24; // From the end: before the CPU and the id.

// A ring buffer, and the time of its oldest unread record.
struct ring_merge_entry {
    nanos time;
    struct ring *ring;
};

// Records are aligned to 8 bytes, so no header or word wraps around the end of the buffer.
static const void *get_pointer(const struct ring *ring, size_t offset)
{
    return ring->data + ((ring->tail + offset) & (ring->size - 1));
}

static void release_bytes(struct ring *ring, uint64_t size)
{
    ring->tail += size;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

// Another profiler can make the kernel leave stale bytes in place of a trailer. An implausible time
// is returned as 0, since it would otherwise block its ring buffer permanently.
static nanos get_record_time(const struct ring *ring, const struct perf_event_header *record,
                             nanos now)
{
    if (record->size < SAMPLE_TIME_OFFSET + sizeof(nanos))
        return 0;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    nanos time = *(const nanos *)get_pointer(ring, is_sample ? SAMPLE_TIME_OFFSET
                                                             : record->size - TRAILER_TIME_OFFSET);
    return time < 0 || time > now + SECOND ? 0 : time;
}

static bool peek_record(struct ring *ring, nanos now, struct ring_merge_entry *entry)
{
    uint64_t unread = ring->head - ring->tail;
    if (!unread)
        return false;
    const struct perf_event_header *record = get_pointer(ring, 0);
    if (!record->size || record->size % 8 || record->size > MIN(unread, ring->size)) {
        release_bytes(ring, unread);
        return false;
    }
    __builtin_prefetch(get_pointer(ring, record->size));
    if (unread > PREFETCH_DISTANCE)
        __builtin_prefetch(get_pointer(ring, PREFETCH_DISTANCE));
    *entry = (struct ring_merge_entry){get_record_time(ring, record, now), ring};
    return true;
}

static void sift_down(struct ring_merge_entry *heap, size_t index)
{
    size_t count = arrlenu(heap);
    for (size_t child; (child = 2 * index + 1) < count; index = child) {
        child += child + 1 < count && heap[child + 1].time < heap[child].time;
        if (heap[index].time <= heap[child].time)
            break;
        struct ring_merge_entry later = heap[index];
        heap[index] = heap[child];
        heap[child] = later;
    }
}

// Whether another record of the first one's size, or one with a long path, might not fit.
static bool is_full(const struct ring *ring)
{
    const struct perf_event_header *first = get_pointer(ring, 0);
    return ring->head - ring->tail + first->size + PATH_MAX > ring->size;
}

void ring_merge_begin(struct ring_merge *merge, struct ring *rings, size_t count, nanos now)
{
    merge->now = now;
    arrclear(merge->heap);
    for (struct ring *ring = rings; ring < rings + count; ring++) {
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
        struct ring_merge_entry entry;
        if (!peek_record(ring, now, &entry))
            continue;
        arrput(merge->heap, entry);
        merge->saw_full_ring |= is_full(ring);
    }
    for (size_t index = arrlenu(merge->heap) / 2; index-- > 0;)
        sift_down(merge->heap, index);
}

// Releases space after each record, so that a long merge does not cause loss.
static void release_current_record(struct ring_merge *merge)
{
    struct ring *ring = merge->heap[0].ring;
    release_bytes(ring, ((const struct perf_event_header *)get_pointer(ring, 0))->size);
    ring->record_count++;
    if (!peek_record(ring, merge->now, &merge->heap[0]))
        arrdelswap(merge->heap, 0);
    sift_down(merge->heap, 0);
}

static const struct perf_event_header *get_current_record(struct ring_merge *merge)
{
    const struct ring *ring = merge->heap[0].ring;
    const struct perf_event_header *record = get_pointer(ring, 0);
    size_t before_end = ring->size - (ring->tail & (ring->size - 1));
    if (record->size <= before_end)
        return record;
    if (!merge->wrapped)
        merge->wrapped = alloc_bytes(RECORD_SIZE_MAX);
    memcpy(mempcpy(merge->wrapped, record, before_end), ring->data, record->size - before_end);
    return (const struct perf_event_header *)merge->wrapped;
}

const struct perf_event_header *ring_merge_next_record(struct ring_merge *merge, nanos watermark,
                                                       nanos *time)
{
    if (merge->has_current_record)
        release_current_record(merge);
    merge->has_current_record = arrlenu(merge->heap) && merge->heap[0].time <= watermark;
    if (!merge->has_current_record)
        return nullptr;
    *time = merge->heap[0].time;
    return get_current_record(merge);
}

struct ring *ring_merge_get_current_ring(const struct ring_merge *merge)
{
    return merge->heap[0].ring;
}

void ring_merge_deinit(struct ring_merge *merge)
{
    arrfree(merge->heap);
    free(merge->wrapped);
}
