#include "base/heap.h"

#include "base/alloc.h"

#include <malloc.h>

static constexpr int MAPPINGS_MAX = 65536;            // glibc's default.
static constexpr size_t SMALL_PAGE_RESERVE = 8 * MIB; // All that a typical profile uses.
static constexpr size_t FENCE_SIZE = 3 * MIB; // Too large for any earlier hole, and then shrunk.

void heap_init(bool is_shared)
{
    // By default glibc raises this after a large free, and then retains the loader's buffers.
    mallopt(M_MMAP_THRESHOLD, 256 * KIB);
    // That call also freezes this threshold, so low that each refresh would shrink and regrow the
    // heap.
    mallopt(M_TRIM_THRESHOLD, 2 * MIB);
    if (is_shared)
        mallopt(M_ARENA_MAX, 1);
}

// Both thresholds are for all threads. But a free block in the middle of a heap is never trimmed,
// and is used before anything is mapped. A fence after the block keeps it in the middle.
void heap_reserve(size_t size, size_t prefault_size)
{
    static char *volatile fence;
    mallopt(M_MMAP_MAX, 0);
    char *volatile block = alloc_bytes(size);
    free(fence);
    fence = alloc_resize(alloc_bytes(FENCE_SIZE), 1);
    mallopt(M_MMAP_MAX, MAPPINGS_MAX);
    size_t small_size = MIN(SMALL_PAGE_RESERVE, size);
    alloc_advise_huge_pages(block + small_size, size - small_size);
    for (size_t offset = 0; offset < MIN(size, prefault_size); offset += 4 * KIB)
        block[offset] = 0;
    free(block);
}
