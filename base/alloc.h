// Allocation that cannot fail, growing arrays, and clean-up at the end of a scope.
//
// Every function exits when memory runs out or a size overflows, so check sizes from input first.
// From stb_ds: arrput, arrlenu, arrfree and the other array macros. Its maps race between threads.
#pragma once

#include "base/types.h"

#include <stdarg.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> // MIN, MAX
#include <unistd.h>

#define ALLOCATOR [[nodiscard, gnu::returns_nonnull]]

[[noreturn]] void alloc_abort(size_t size); // Reports that `size` bytes are unavailable.

static inline size_t alloc_get_size(size_t count, size_t element_size)
{
    size_t size;
    if (ckd_mul(&size, count, element_size))
        alloc_abort(SIZE_MAX);
    return size;
}

ALLOCATOR void *alloc_bytes(size_t size);
ALLOCATOR void *alloc_zeroed(size_t count, size_t element_size);
ALLOCATOR void *alloc_resize(void *block, size_t size);
ALLOCATOR void *alloc_copy(const void *data, size_t data_size, size_t size); // The rest is zero.
ALLOCATOR char *alloc_string(const char *text);
ALLOCATOR char *alloc_substring(const char *text, size_t max_length);
ALLOCATOR char *alloc_printf(const char *format, ...) PRINTF_LIKE(1, 2);
ALLOCATOR char *alloc_vprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

// Replaces the allocated string `*text` with a longer one.
void alloc_append(char **text, const char *format, ...) PRINTF_LIKE(2, 3);

// For tables that may get large. Those request huge pages, since page faults and TLB misses would
// otherwise be a third of the time of a large query.
ALLOCATOR void *alloc_resize_table(void *block, size_t size);
ALLOCATOR void *alloc_zeroed_table(size_t size);
void alloc_advise_huge_pages(char *table, size_t size);

// ALLOC_BUFFER and ALLOC_TABLE leave the memory uninitialized. The others zero it.
#define ALLOC(type) ALLOC_ARRAY(type, 1)
#define ALLOC_ARRAY(type, count) ((type *)alloc_zeroed(count, sizeof(type)))
#define ALLOC_BUFFER(type, count) ((type *)alloc_bytes(alloc_get_size(count, sizeof(type))))
#define ALLOC_TABLE(type, count)                                                                   \
    ((type *)alloc_resize_table(nullptr, alloc_get_size(count, sizeof(type))))
#define ALLOC_ZEROED_TABLE(type, count)                                                            \
    ((type *)alloc_zeroed_table(alloc_get_size(count, sizeof(type))))

#define STBDS_REALLOC(context, pointer, size) alloc_resize_table(pointer, size)
#define STBDS_FREE(context, pointer) free(pointer)
#include <stb/stb_ds.h>

// The variable may be a pointer of any type.
typedef void *__attribute__((may_alias)) any_pointer;

static inline void cleanup_free(void *variable)
{
    free(*(any_pointer *)variable);
}

static inline void cleanup_array(void *variable)
{
    arrfree(*(any_pointer *)variable);
}

static inline void cleanup_close(const int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
}

static inline void cleanup_fclose(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

#define AUTO_FREE __attribute__((cleanup(cleanup_free)))
#define AUTO_ARRAY __attribute__((cleanup(cleanup_array)))
#define AUTO_CLOSE __attribute__((cleanup(cleanup_close)))
#define AUTO_FCLOSE __attribute__((cleanup(cleanup_fclose)))

// Empties an stb_ds array and keeps its memory.
#define arrclear(array) ((array) ? (void)(stbds_header(array)->length = 0) : (void)0)

// Makes an stb_ds array at least `count` long. What is new is zero.
#define arrfit(array, count)                                                                       \
    do {                                                                                           \
        size_t old_ = arrlenu(array), new_ = (count);                                              \
        if (new_ > old_) {                                                                         \
            arrsetlen(array, new_);                                                                \
            memset((void *)((array) + old_), 0, (new_ - old_) * sizeof *(array));                  \
        }                                                                                          \
    } while (0)

// qsort, for an stb_ds array that may be nullptr.
#define arrsort(array, compare)                                                                    \
    ((array) ? qsort(array, arrlenu(array), sizeof *(array), compare) : (void)0)

// What a comparison function returns for rising order.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
