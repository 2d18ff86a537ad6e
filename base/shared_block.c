#include "base/shared_block.h"

#include "base/alloc.h"

#include <stdatomic.h>

struct shared_block_header {
    alignas(max_align_t) atomic_uint references;
};

static struct shared_block_header *get_header(const void *block)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the count is mutable even if the block is const.
    return (struct shared_block_header *)(uintptr_t)block - 1;
}

void *shared_block_create(size_t size)
{
    struct shared_block_header *header = alloc_resize_table(nullptr, sizeof *header + size);
    atomic_init(&header->references, 1);
    return header + 1;
}

const void *shared_block_ref(const void *block)
{
    if (block)
        atomic_fetch_add(&get_header(block)->references, 1);
    return block;
}

void shared_block_unref(const void *block)
{
    if (block && atomic_fetch_sub(&get_header(block)->references, 1) == 1)
        free(get_header(block));
}

void *shared_block_grow(void *block, size_t used, size_t size)
{
    if (block && atomic_load(&get_header(block)->references) == 1) {
        struct shared_block_header *header = get_header(block);
        header = alloc_resize_table(header, sizeof *header + size);
        return header + 1;
    }
    void *grown = shared_block_create(size);
    if (block)
        memcpy(grown, block, used);
    shared_block_unref(block);
    return grown;
}
