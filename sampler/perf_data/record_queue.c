#include "sampler/perf_data/record_queue.h"

#include "base/alloc.h"

void record_queue_deinit(struct record_queue *queue)
{
    for (size_t i = queue->next; i < arrlenu(queue->records); i++)
        free(queue->records[i].record);
    arrfree(queue->records);
}

static int compare_records(const void *first, const void *second)
{
    const struct record_queue_entry *a = first, *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->serial, b->serial);
}

// Marks as ready the records up to time `until`, and at least the oldest `minimum_count`.
static void mark_ready(struct record_queue *queue, nanos until, size_t minimum_count)
{
    if (queue->next)
        arrdeln(queue->records, 0, queue->next);
    size_t count = arrlenu(queue->records);
    arrsort(queue->records, compare_records);
    queue->next = 0;
    queue->ready = minimum_count;
    while (queue->ready < count && queue->records[queue->ready].time <= until)
        queue->ready++;
}

static size_t get_memory_cost(const struct perf_event_header *record)
{
    return record->size + 2 * sizeof(struct record_queue_entry);
}

void record_queue_push(struct record_queue *queue, struct perf_event_header *record, nanos time)
{
    arrput(queue->records, ((struct record_queue_entry){time, queue->serial++, record}));
    queue->newest = MAX(queue->newest, time);
    queue->bytes += get_memory_cost(record);
    if (queue->bytes > RECORD_QUEUE_BYTES_MAX) {
        queue->has_overflowed = true;
        mark_ready(queue, 0, (arrlenu(queue->records) - queue->next) / 2);
    }
}

void record_queue_end_round(struct record_queue *queue)
{
    mark_ready(queue, queue->previous_round_newest, 0);
    queue->previous_round_newest = queue->newest;
}

void record_queue_release(struct record_queue *queue, nanos watermark)
{
    mark_ready(queue, watermark, 0);
}

void record_queue_flush(struct record_queue *queue)
{
    mark_ready(queue, INT64_MAX, 0);
}

bool record_queue_pop(struct record_queue *queue, struct record_queue_entry *out)
{
    if (queue->next == queue->ready)
        return false;
    *out = queue->records[queue->next++];
    queue->bytes -= get_memory_cost(out->record);
    return true;
}
