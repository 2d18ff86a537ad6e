#include "base/arena.h"

// Chunks double in size between these limits, since there can be thousands of small arenas.
static constexpr size_t CHUNK_SIZE_MIN = 1 * KIB;
static constexpr size_t CHUNK_SIZE_MAX = 64 * KIB;

struct arena_chunk {
    struct arena_chunk *previous;
    size_t size;
    alignas(max_align_t) char data[] COUNTED_BY(size);
};

static void *allocate_aligned(struct arena *arena, size_t size, size_t alignment)
{
    struct arena_chunk *previous = arena->chunk;
    size_t offset = (arena->used + alignment - 1) & -alignment;
    if (!previous || offset > previous->size || size > previous->size - offset) {
        size_t chunk_size = previous ? MIN(2 * previous->size, CHUNK_SIZE_MAX) : CHUNK_SIZE_MIN;
        size_t total_size;
        chunk_size = MAX(chunk_size, size);
        if (ckd_add(&total_size, sizeof *previous, chunk_size))
            alloc_abort(size);
        arena->chunk = alloc_bytes(total_size);
        *arena->chunk = (struct arena_chunk){previous, chunk_size};
        offset = 0;
    }
    arena->used = offset + size;
    return arena->chunk->data + offset;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    return allocate_aligned(arena, size, alignof(max_align_t));
}

char *arena_copy_string(struct arena *arena, const char *text, size_t length)
{
    char *copy = allocate_aligned(arena, length + 1, 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = 0;
    return copy;
}

void arena_reset(struct arena *arena)
{
    while (arena->chunk && arena->chunk->previous) {
        struct arena_chunk *previous = arena->chunk->previous;
        arena->chunk->previous = previous->previous;
        free(previous);
    }
    arena->used = 0;
}

void arena_deinit(struct arena *arena)
{
    arena_reset(arena);
    free(arena->chunk);
    arena->chunk = nullptr;
}
