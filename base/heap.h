// Controls when glibc's allocator returns memory to the kernel. Page faults dominate a large query.
#pragma once

#include "base/types.h"

// The most that a thread's own arena can reserve: glibc grows one in heaps of 64 MiB.
constexpr size_t HEAP_THREAD_RESERVE_MAX = 60 * MIB;

// Makes free() unmap large blocks at once. Call it before any thread starts. With `is_shared`, all
// threads use the main arena, whose reserve has no limit but retains the blocks of every thread.
void heap_init(bool is_shared);

// Reserves `size` bytes in the calling thread's malloc arena, which its large blocks then reuse.
// Only the first `prefault_size` bytes and those used are resident, until a malloc_trim.
void heap_reserve(size_t size, size_t prefault_size);
