// A bump allocator: blocks keep their address, and are freed together. Not thread-safe.
#pragma once

#include "base/alloc.h"

// The zero value is empty.
struct arena {
    struct arena_chunk *chunk; // The newest one.
    size_t used;               // Bytes of that chunk.
};

ALLOCATOR void *arena_allocate(struct arena *arena, size_t size); // Aligned for any type.
ALLOCATOR char *arena_copy_string(struct arena *arena, const char *text,
                                  size_t length); // Adds NUL.

void arena_reset(struct arena *arena); // Frees all blocks, and keeps one chunk for reuse.
void arena_deinit(struct arena *arena);
#define AUTO_ARENA [[gnu::cleanup(arena_deinit)]]
