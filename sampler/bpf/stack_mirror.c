#include "sampler/bpf/stack_mirror.h"

#include "base/alloc.h"

// An absent page may be swapped out, so it must not read as zeros, which mark a stack's root.
static constexpr int ABSENT_BYTE = 0xff;

void stack_mirror_deinit(struct stack_mirror *mirror)
{
    free(mirror->pages);
    arrfree(mirror->goroutine_callers);
}

bool stack_mirror_apply_record(struct stack_mirror *mirror, struct bytes record)
{
    struct bytes fields = record;
    uint64_t type = bytes_u64(&fields);
    if (type == BPF_STACK_RECORD_GOROUTINE) {
        arrclear(mirror->goroutine_callers);
        for (uint64_t count = bytes_u64(&fields); count && fields.size >= sizeof count; count--)
            arrput(mirror->goroutine_callers, bytes_u64(&fields));
        return true;
    }
    if (type != BPF_STACK_RECORD_PAGE && type != BPF_STACK_RECORD_RANGE)
        return false;
    // The second half is for making a range that wraps around contiguous.
    if (!mirror->pages)
        mirror->pages = ALLOC_ARRAY(uint8_t, 2 * BPF_STACK_SIZE_MAX);
    if (type == BPF_STACK_RECORD_RANGE) {
        bytes_copy(&record, &mirror->range, sizeof mirror->range);
        return true;
    }
    uint8_t *page = mirror->pages + bytes_u64(&fields) % BPF_STACK_PAGE_COUNT * BPF_STACK_PAGE_SIZE;
    if (fields.size >= BPF_STACK_PAGE_SIZE)
        memcpy(page, fields.data, BPF_STACK_PAGE_SIZE);
    else
        memset(page, ABSENT_BYTE, BPF_STACK_PAGE_SIZE);
    return true;
}

struct unwind_stack_pages stack_mirror_take_pages(struct stack_mirror *mirror)
{
    struct bpf_stack_range_record range = mirror->range;
    struct bytes callers =
        bytes_of(mirror->goroutine_callers, arrlenu(mirror->goroutine_callers) * sizeof(uint64_t));
    arrclear(mirror->goroutine_callers);
    if (!range.page_count)
        return (struct unwind_stack_pages){.goroutine_callers = callers};
    mirror->range.page_count = 0;
    size_t offset = range.first_slot % BPF_STACK_PAGE_COUNT * BPF_STACK_PAGE_SIZE;
    size_t size = MIN(range.page_count, BPF_STACK_PAGE_COUNT) * BPF_STACK_PAGE_SIZE;
    if (offset + size > BPF_STACK_SIZE_MAX)
        memcpy(mirror->pages + BPF_STACK_SIZE_MAX, mirror->pages,
               offset + size - BPF_STACK_SIZE_MAX);
    return (struct unwind_stack_pages){range.start,
                                       .bytes = bytes_of(mirror->pages + offset, size)};
}
